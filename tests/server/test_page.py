"""The live page, in Chromium."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from tests.server.serving import TIMEOUT, TOKEN, scene
from trtface.cli.parser import parse
from trtface.server.monitor import Hiding

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PATIENCE = 60_000  # milliseconds; only a test that fails waits for this long

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright, to drive a browser")
expect = playwright.expect
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("TRTFACE_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium or Chrome, on PATH or named by TRTFACE_BROWSER")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def opened(browser, server, device=DESKTOP):
    """The page must raise no error, break no rule of its own policy, and ask no other server for anything."""
    with browser.new_context(**device, permissions=["clipboard-read"]) as context:
        page, asked, errors = context.new_page(), [], []
        page.set_default_timeout(PATIENCE)
        page.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and errors.append(message.text))
        page.goto(server.address)
        yield page
    assert not errors
    assert {url[: len(server.address)] for url in asked} == {server.address}


def on_screen(page, server, x, y):
    area = page.locator(".picture").bounding_box()
    scale = area["width"] / server.image.shape[1]
    return area["x"] + x * scale, area["y"] + y * scale


def drawn_zone(page):
    page.get_by_role("button", name="Copy").click()
    return np.array(parse(["serve", *page.evaluate("navigator.clipboard.readText()").split()]).zones[0])


@pytest.mark.parametrize("device", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_it_shows_a_source_its_face_and_its_numbers(browser, detector, device):
    name = "<img src=x onerror=alert(1)>" + "long" * 40
    with scene(detector, [name]) as server, opened(browser, server, device) as page:
        expect(page.locator(".waiting")).to_have_text("Waiting for the first frame")
        for _ in range(3):
            server.now += 0.5
            faces = server.show(delay=0.012, dropped=4)
        server.visit(3)
        expect(page.locator(".source h2")).to_have_text(name)
        expect(page.locator("#backend")).to_contain_text(f"cpu backend, {detector.precision.upper()} Why: it was asked")
        expect(page.locator("dd")).to_have_text(["2.0", "12 ms", "4", "1", "1"])
        expect(page.locator(".face")).to_have_text("7")
        expect(page.locator("figure")).to_contain_text(name)
        expect(page.locator("figure img")).to_have_js_property("naturalWidth", 150)
        expect(page.locator(".picture img")).to_have_js_property("naturalHeight", 384)
        box = page.evaluate("document.querySelector('.face').getBoundingClientRect().toJSON()")
        corners = [on_screen(page, server, *corner) for corner in faces.boxes[0].reshape(2, 2)]
        assert np.allclose([[box["left"], box["top"]], [box["right"], box["bottom"]]], corners, atol=2)
        assert page.evaluate("document.documentElement.scrollWidth") <= device["viewport"]["width"]

        server.now += TIMEOUT + 1
        expect(page.locator(".state")).to_have_text("stalled")
        expect(page.locator(".face")).to_be_hidden()


def test_a_dragged_rectangle_is_copied_as_a_flag(browser, detector):
    with scene(detector, zones=[[(1, 2), (30, 40)]]) as server, opened(browser, server) as page:
        server.show()
        page.get_by_role("button", name="Draw a zone").click()
        expect(page.locator(".zones g polygon")).to_have_attribute("points", "1,2 30,2 30,40 1,40")
        page.mouse.move(*on_screen(page, server, 400, 300))
        page.mouse.down()
        page.mouse.move(*on_screen(page, server, 100, -20))
        page.mouse.up()
        assert np.allclose(drawn_zone(page), [(100, 0), (400, 300)], atol=1)


def test_a_polygon_is_tapped_on_a_phone_and_crossed_edges_cannot_be_copied(browser, detector):
    corners = [(50, 50), (450, 60), (250, 350)]
    with scene(detector) as server, opened(browser, server, PHONE) as page:
        server.show()
        page.get_by_role("button", name="Draw a zone").tap()
        for corner in [*corners, (250, 10)]:
            page.touchscreen.tap(*on_screen(page, server, *corner))
        expect(page.locator(".hint")).to_contain_text("Two edges cross")
        expect(page.get_by_role("button", name="Copy")).to_be_disabled()
        page.get_by_role("button", name="Undo").tap()
        assert np.allclose(drawn_zone(page), corners, atol=2)


def test_it_asks_for_the_token_and_says_when_the_server_is_gone(browser, detector):
    with scene(detector, token=TOKEN, hiding=Hiding("blur", 0.5)) as server, opened(browser, server) as page:
        server.show()
        for token, then in (("wrong", "#refused"), (TOKEN, ".face")):
            page.get_by_label("needs its token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(then)).to_be_visible()
        expect(page.locator("#no-shots")).to_contain_text("Faces are hidden")
        page.context.set_offline(True)
        expect(page.locator("#offline")).to_be_visible()
        page.context.set_offline(False)
        expect(page.locator(".state")).to_have_text("live")
