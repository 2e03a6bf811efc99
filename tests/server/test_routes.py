import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.server.serving import TIMEOUT, scene
from tests.support import PORTRAIT, assert_finds
from trtface.media.hiding import BLUR_STYLES
from trtface.server import pictures
from trtface.server.monitor import MOST_SHOTS, Hiding


def test_health_fails_while_any_source_has_stalled(detector):
    def states():
        health = server.ask("/healthz")
        return health.status, *(source["state"] for source in health.json["sources"])

    with scene(detector, ["front", "back"]) as server:
        server.now += 600
        server.monitor.start()
        server.show(0)
        assert states() == (200, "live", "starting")
        server.now += TIMEOUT + 1
        server.show(0)
        assert states() == (503, "live", "stalled")
        assert server.ask("/sources/1/frame.jpg").status == 503
        server.show(1)
        assert states() == (200, "live", "live")


def test_prometheus_reads_the_metrics_whatever_a_source_is_called(detector):
    with scene(detector, ['a "door"\\\n\udcff']) as server:
        for dropped in range(5):
            server.now += 0.25
            server.show(delay=0.02, dropped=dropped)
        server.visit(0)
        assert [server.ask("/detect", body).status for body in (PORTRAIT.read_bytes(), b"junk")] == [200, 400]
        families = text_string_to_metric_families(server.ask("/metrics").body.decode())
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    expected = {"source_up": 1, "frames_per_second": 4, "delay_seconds": 0.02, "faces": 1}
    expected |= {"frames_total": 5, "dropped_frames_total": 4, "tracks_total": 1}
    assert {name: values[f"trtface_{name}", 'a "door"\\\n?'] for name in expected} == expected
    assert values["trtface_detect_requests_total", "200"] == values["trtface_detect_requests_total", "400"] == 1


def test_only_the_latest_shots_are_kept(detector):
    with scene(detector) as server:
        for track in range(MOST_SHOTS + 1):
            server.visit(track)
        shots = server.ask("/status").json["shots"]
        assert [shot["id"] for shot in shots] == list(range(MOST_SHOTS, 0, -1))
        assert len(detector(server.picture(f"/{shots[0]['url']}"))) == 1
        assert server.ask("/shots/0.jpg").status == 404


@pytest.mark.parametrize("style", BLUR_STYLES)
def test_hiding_covers_the_picture_and_keeps_no_shot(detector, style):
    with scene(detector, hiding=Hiding(style, 0.5)) as server:
        original = server.image.copy()
        x1, y1, x2, y2 = server.show().boxes[0].astype(int)
        server.visit(0)
        change = abs(server.picture("/sources/0/frame.jpg").astype(int) - original)
        assert change[y1:y2, x1:x2].mean() > 5 * change[300:].mean()
        assert (server.image == original).all()
        assert server.ask("/status").json["shots"] == []
        assert server.ask("/shots/0.jpg").status == 404


def test_a_picture_is_made_only_when_asked_for_and_once_for_all_viewers(detector, monkeypatch):
    made, as_jpeg = [], pictures.as_jpeg
    monkeypatch.setattr(pictures, "as_jpeg", lambda image: made.append(1) or as_jpeg(image))

    async def many_viewers(feed):
        shared = pictures.Pictures(None)
        return await asyncio.gather(*(shared.next_of(feed) for _ in range(16)))

    with scene(detector) as server:
        faces = server.show()
        assert [server.ask(path).status for path in ("/", "/status", "/metrics")] == [200] * 3
        assert not made
        assert len(set(asyncio.run(many_viewers(server.monitor.feeds[server.sources[0]])))) == len(made) == 1
        assert_finds(detector(server.picture("/sources/0/frame.jpg")), faces.boxes)


@pytest.mark.parametrize("path", ["/sources/1/view", "/sources/-1/view", "/../app.py", "/page/page.js", str(PORTRAIT)])
def test_no_other_path_is_served(detector, path):
    with scene(detector) as server:
        assert server.ask(path).status == 404
