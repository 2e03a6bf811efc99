"""Events and best shots on their way to an MQTT broker, which is never waited for while frames come."""

import logging
import os
import re
import ssl
import sys
import threading
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from trtface.errors import TrtfaceError
from trtface.media.events import Event
from trtface.media.outputs.tables import event_line

log = logging.getLogger("trtface")

MOST_WAITING = 500  # events, each with a JPEG of at most 512x512
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE = 20  # seconds; the broker publishes the last will after one and a half times this
_RETRY_SECONDS = (1, 8)
_PARTING_SECONDS = 3.0  # for which a broker may be silent at the end of a run, before the rest is dropped
_LONGEST_PREFIX = 200
_UNFIT_FOR_TOPICS = re.compile(r"[+#\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
_FORM = "Write it as mqtt://user:password@host:port/topic, or with mqtts:// for TLS. Only the host is needed."


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    prefix: str  # of every topic
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @staticmethod
    def at(url: str, authority: Path | None = None) -> "Broker":
        """No error repeats the address, since a malformed one may hold its password anywhere."""
        try:
            parts = urlsplit(url)
            port, host = _PORTS[parts.scheme] if parts.port is None else parts.port, parts.hostname or ""
            host.encode("idna")
        except (ValueError, KeyError):
            host = ""
        if not (host and port and parts.scheme in _PORTS) or parts.query or "#" in url or "@" in parts.path:
            raise TrtfaceError(
                "The MQTT broker's address is malformed.", f"{_FORM} In a password, write / ? # as %2F %3F %23."
            )
        prefix = unquote(parts.path).strip("/") or "trtface"
        if _UNFIT_FOR_TOPICS.search(prefix) or prefix[0] == "$" or len(prefix) > _LONGEST_PREFIX:
            raise TrtfaceError(
                "The MQTT topic cannot be published to.",
                f"Use at most {_LONGEST_PREFIX} characters, with no + or #, and no $ at the start.",
            )
        if authority and parts.scheme != "mqtts":
            raise TrtfaceError("--mqtt-ca is given, but mqtt:// is not encrypted.", "Begin the address with mqtts://.")
        user = unquote(parts.username) if parts.username else None
        password = unquote(parts.password) if parts.password else os.environ.get("TRTFACE_MQTT_PASSWORD")
        return Broker(host, port, prefix, user, password, _tls(authority) if parts.scheme == "mqtts" else None)

    def publisher(self) -> "Publisher":
        return Publisher(self)

    def __str__(self) -> str:
        return f"MQTT broker at {self.host}:{self.port}"


class Publisher:
    """paho's thread does all that touches the network. It keeps each message until the broker has acknowledged it."""

    def __init__(self, broker: Broker) -> None:
        self.dropped = 0
        self._broker, self._status = broker, f"{broker.prefix}/status"
        self._changed, self._trouble = threading.Condition(), ""
        # Acknowledgements come in order, so counting them tells which events have arrived.
        self._handed = self._acknowledged = 0
        self._waiting: deque[int] = deque()  # for each event, the count at which it has arrived
        # paho would send a new message ahead of those that it has to send again, so after a break new ones wait here.
        self._held: list[tuple[str, str | bytes, bool]] | None = []
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(*_RETRY_SECONDS)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_connect_fail = lambda *_: self._complain(f"cannot be reached ({sys.exc_info()[1]})")
        client.on_disconnect = self._on_disconnect
        client.connect_async(broker.host, broker.port, _KEEPALIVE)
        client.loop_start()

    def publish(self, event: Event, jpeg: bytes | None = None) -> None:
        if self._still_waiting() >= MOST_WAITING:
            self.dropped += 1
            if self.dropped.bit_count() == 1:
                log.warning(f"{MOST_WAITING} events wait for the {self._broker}. Dropped so far: {self.dropped}.")
            return
        more: dict[str, Any] = {"dropped_events": self.dropped}
        if jpeg and event.best_shot_path:
            more["best_shot_topic"] = (
                f"{self._broker.prefix}/shots/{_UNFIT_FOR_TOPICS.sub('_', event.best_shot_path.name)}"
            )
            self._send(more["best_shot_topic"], jpeg)
        self._send(f"{self._broker.prefix}/events", event_line(event, **more))
        self._waiting.append(self._handed)

    def close(self) -> None:
        """Waits for as long as the broker keeps taking events. Those that are left count as dropped."""
        try:
            self._flush()
            if self._client.is_connected():  # a clean goodbye cancels the last will
                self._send(self._status, "offline", retain=True)
                if not self._still_waiting():
                    self._flush()
        finally:
            self.dropped += self._still_waiting()
            if self.dropped:
                log.warning(f"Events that were dropped and did not reach the {self._broker}: {self.dropped}.")
            self._client.on_disconnect = self._client.on_connect_fail = None
            self._client.disconnect()
            (stopping := threading.Thread(target=self._client.loop_stop, daemon=True)).start()
            stopping.join(0.5)  # paho's thread may be stuck in looking up or calling the host

    def _flush(self) -> None:
        with self._changed:
            while self._acknowledged < self._handed and self._changed.wait(_PARTING_SECONDS):
                pass

    def _send(self, topic: str, payload: str | bytes, retain: bool = False, first: bool = False) -> None:
        with self._changed:
            self._handed += 1
            if self._held is not None and not first:
                self._held.append((topic, payload, retain))
                return
        self._client.publish(topic, payload, qos=1, retain=retain)

    def _still_waiting(self) -> int:
        while self._waiting and self._waiting[0] <= self._acknowledged:
            self._waiting.popleft()
        return len(self._waiting)

    def _on_connect(self, _client: Client, _data: None, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._complain(f"refused the connection ({reason})")
            return
        log.info(f"Publishing under {self._broker.prefix}/ to the {self._broker}.")
        self._trouble = ""
        self._send(self._status, "online", retain=True, first=True)

    def _on_disconnect(self, *_: object) -> None:
        with self._changed:
            self._held = self._held or []
        if not self._trouble:
            self._complain("broke the connection")

    def _on_publish(self, *_: object) -> None:
        with self._changed:
            self._acknowledged += 1
            if self._held is not None and self._acknowledged + len(self._held) == self._handed:
                for topic, payload, retain in self._held:
                    self._client.publish(topic, payload, qos=1, retain=retain)
                self._held = None
            self._changed.notify_all()

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning(f"The {self._broker} {trouble}. Events wait while trtface keeps trying.")
        self._trouble = trouble


def _tls(authority: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise TrtfaceError(
            f"Cannot read a certificate from {authority}: {error.strerror}.", "Give the authority's file in PEM format."
        ) from error
