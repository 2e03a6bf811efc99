import queue
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import trustme

import trtface
from tests.media.broker import Mosquitto
from tests.media.clips import Replay, walking
from trtface import Event, TrtfaceError
from trtface.media.outputs import mqtt
from trtface.media.outputs.mqtt import Broker

PASSWORD = "hunter2secret"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(mqtt, "_RETRY_SECONDS", (0.05, 0.05))
    monkeypatch.setattr(mqtt, "_PARTING_SECONDS", 60)


@pytest.fixture
def impatient(monkeypatch, _short_pauses):
    monkeypatch.setattr(mqtt, "_PARTING_SECONDS", 0.05)


def event(number):
    return Event("begin", Replay([]), number, 0, 0, 0, 1, (0, 0, 9, 9), 0.9)


def test_events_and_the_shot_arrive_between_online_and_offline(cli, clip, tmp_path):
    with (broker := Mosquitto(tmp_path)).heard() as listener:
        assert cli("detect", clip, "--best-shots", tmp_path, "--mqtt", f"{broker.url}/home/door").status == 0
        assert listener.until(b"offline") == "home/door/status"
    begin, end = listener.events
    assert (begin["event"], end["event"], end["dropped_events"]) == ("begin", "end", 0)
    assert dict(listener.messages)[end["best_shot_topic"]] == Path(end["best_shot"]).read_bytes()
    assert ("home/door/status", b"online") in listener.messages


def test_a_restart_in_the_middle_of_a_run_loses_no_event(tmp_path):
    visit = walking(2) + [walking(1)[0] * 0] * 22
    with (broker := Mosquitto(tmp_path)).heard() as listener:

        def on_frame(frame, _):
            if frame.index == 2:
                listener.until(b"begin")
                broker.stop()
            elif frame.index == 2 * len(visit):
                broker.start()

        summary = trtface.process(Replay(visit * 2 + walking(2)), mqtt=broker.url, on_frame=on_frame)
        listener.until(b'"end", "source": "camera", "id": 2')
    assert summary.dropped_events == 0
    assert [(each["id"], each["event"]) for each in listener.events] == [
        (number, kind) for number in range(3) for kind in ("begin", "end")
    ]


def test_an_event_does_not_overtake_those_that_wait_for_the_connection(tmp_path, monkeypatch):
    def publish_as_it_connects(publisher, *arguments, on_connect=mqtt.Publisher._on_connect):
        publisher.publish(event(1))
        on_connect(publisher, *arguments)

    monkeypatch.setattr(mqtt.Publisher, "_on_connect", publish_as_it_connects)
    with (broker := Mosquitto(tmp_path)).heard() as listener:
        broker.stop()
        with closing(Broker.at(broker.url).publisher()) as publisher:
            publisher.publish(event(0))
            broker.start()
            listener.until(b'"id": 1,')
    assert [each["id"] for each in listener.events] == [0, 1]


def test_a_full_queue_drops_events_and_says_how_many(tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "MOST_WAITING", 30)
    broker = Mosquitto(tmp_path)
    with broker.heard() as listener:
        broker.stop()
        publisher = Broker.at(broker.url).publisher()
        for number in range(50):
            publisher.publish(event(number))
        broker.start()
        listener.until(b'"id": 29,')
        publisher.publish(event(50))
        publisher.close()
        listener.until(b"offline")
    assert [each["id"] for each in listener.events] == [*range(30), 50]
    assert listener.events[-1]["dropped_events"] == publisher.dropped == 20


def test_a_broker_that_never_answers_stalls_nothing(cli, clip, impatient):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = cli("detect", clip, "--json", "--mqtt", f"mqtt://me:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}")
    assert (result.status, len(result.out.splitlines())) == (1, 12)
    assert "Events that were dropped" in result.err
    assert PASSWORD not in result.out + result.err


def test_the_last_will_tells_of_a_crash(tmp_path):
    program = (
        "import sys; from trtface.media.outputs.mqtt import Broker; p = Broker.at(sys.argv[1]).publisher(); input()"
    )
    with (broker := Mosquitto(tmp_path)).heard() as listener:
        with subprocess.Popen([sys.executable, "-c", program, broker.url], stdin=subprocess.PIPE) as process:
            listener.until(b"online")
            process.kill()
        assert listener.until(b"offline") == "trtface/status"


def test_tls_and_a_password(cli, clip, tmp_path, monkeypatch):
    authority, pem, users = trustme.CA(), tmp_path / "server.pem", tmp_path / "users"
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    broker = Mosquitto(tmp_path, f"certfile {pem}", f"keyfile {pem}", f"password_file {users}")
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "me", PASSWORD], check=True)
    url = f"mqtts://me@127.0.0.1:{broker.guarded_port}"
    with broker.heard() as listener:
        for password, certificate, words in ((PASSWORD, None, "certificate"), ("wrong", trusted, "refused")):
            monkeypatch.setenv("TRTFACE_MQTT_PASSWORD", password)
            with monkeypatch.context() as patch:
                patch.setattr(mqtt.log, "warning", (warnings := queue.Queue()).put)
                patch.setattr(mqtt, "_PARTING_SECONDS", 0.05)
                with closing(Broker.at(url, certificate).publisher()):
                    assert words in warnings.get(timeout=60)
        monkeypatch.setenv("TRTFACE_MQTT_PASSWORD", PASSWORD)
        assert cli("detect", clip, "--mqtt", url, "--mqtt-ca", trusted).status == 0
        listener.until(b"offline")
    assert len(listener.events) == 2


def test_an_address_is_read_in_full():
    broker = Broker.at("mqtts://a%40b:p%2Fq@[::1]/home/door/")
    assert (broker.user, broker.password, broker.port, broker.prefix) == ("a@b", "p/q", 8883, "home/door")
    assert "p/q" not in f"{broker} {broker!r}"


@pytest.mark.parametrize(
    "url",
    ["", "host", "mqtt://", "mqtt://h:0", "mqtt://h:99999", "mqtt://h/a/+", "mqtt://h/$SYS"]
    + [form.format(PASSWORD) for form in ("me:{}@h", "http://me:{}@h", "mqtt://me:{}/x@h", "mqtt://me:1#{}@h")],
)
def test_a_malformed_address_is_refused_and_not_repeated(url):
    with pytest.raises(TrtfaceError, match="MQTT") as caught:
        Broker.at(url)
    assert PASSWORD not in str(caught.value)
