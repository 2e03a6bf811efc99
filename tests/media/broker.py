"""A real Mosquitto on loopback, and a client that hears all that it is sent."""

import getpass
import json
import queue
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support import lacking


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    """`port` is open to anyone. `guarded_port` has the given settings. Subscriptions outlive a restart."""

    def __init__(self, folder, *guards):
        if shutil.which("mosquitto") is None:
            lacking("Mosquitto, an MQTT broker")
        self.port, self.guarded_port, self._settings = free_port(), free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = ["per_listener_settings true", f"user {getpass.getuser()}", "persistence true"]
        lines += [f"persistence_location {folder}/", f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        self._settings.write_text("\n".join([*lines, f"listener {self.guarded_port} 127.0.0.1", *guards, ""]))

    def start(self):
        self._process = subprocess.Popen(["mosquitto", "-c", self._settings], stderr=subprocess.PIPE)
        assert any(b" running" in line for line in self._process.stderr)
        threading.Thread(target=self._process.stderr.read, daemon=True).start()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @contextmanager
    def heard(self):
        self.start()
        listener = Listener(self.port)
        try:
            yield listener
        finally:
            listener.close()
            self.stop()


class Listener:
    def __init__(self, port):
        self.messages, self._arrived, subscribed = [], queue.Queue(), threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        client.on_message = lambda _client, _data, message: self._arrived.put((message.topic, message.payload))
        client.on_subscribe = lambda *_: subscribed.set()
        client.reconnect_delay_set(0.05, 0.05)
        client.connect("127.0.0.1", port)
        client.subscribe("#", qos=1)
        client.loop_start()
        assert subscribed.wait(60)

    def until(self, payload):
        """Reads on to the next message that holds these bytes, and gives its topic."""
        while True:
            self.messages.append(message := self._arrived.get(timeout=60))
            if payload in message[1]:
                return message[0]

    @property
    def events(self):
        """Each once, since MQTT may deliver a message twice."""
        return [json.loads(payload) for topic, payload in dict.fromkeys(self.messages) if topic.endswith("/events")]

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
