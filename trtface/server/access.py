"""Where the server listens, and whom it answers."""

import hmac
import ipaddress
import logging
import re
import socket
from collections.abc import Iterable, Mapping

from aiohttp import web

from trtface.errors import TrtfaceError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_SAFE_TOKEN_LENGTH = 16
_MAKE_A_TOKEN = "Set TRTFACE_TOKEN, or --token, to a secret such as `openssl rand -hex 16` prints."


class Access:
    def __init__(self, host: str, token: str | None = None, names: Iterable[str] = ()) -> None:
        """`names` are further host names by which clients may ask for this server."""
        self._host, self._token = host.strip("[]").lower(), token
        self._local = self._host == "localhost" or bool((address := _address(self._host)) and address.is_loopback)
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise TrtfaceError("The token is empty, or holds a space or a character outside ASCII.", _MAKE_A_TOKEN)
        if token is None and not self._local:
            raise TrtfaceError(
                f"Listening on {host!r} would let other machines in, so it needs a token.", _MAKE_A_TOKEN
            )
        if token and len(token) < _SAFE_TOKEN_LENGTH:
            logging.getLogger("trtface").warning(f"The token is short enough to be guessed. {_MAKE_A_TOKEN}")
        machine = socket.gethostname().lower()
        self._names = {"localhost", self._host, *([] if self._local else [machine, f"{machine}.local"])}
        for name in names:
            if not (bare := _host_name(name)):
                raise TrtfaceError(f"{name!r} is not a host name.", "Give a name alone, such as door.example.org.")
            self._names.add(bare)

    def listen(self, port: int) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
            return socket.create_server((self._host, port), family=family)
        except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
            raise TrtfaceError(
                f"Cannot listen on port {port} of {self._host}: {getattr(error, 'strerror', error)}.",
                "Choose another --port, or a --host that is an address of this machine.",
            ) from error

    def check_site(self, headers: Mapping[str, str]) -> None:
        """Another site's page can make a browser send requests here, even under that site's own name."""
        host, origin = headers.get("Host", "").lower(), headers.get("Origin")
        name = _host_name(host)
        # Only a name can be pointed at this server by a stranger. An address may be a router's that forwards to it.
        address = _address(name)
        if not (name and (name in self._names or (address and (address.is_loopback or not self._local)))):
            raise web.HTTPForbidden(text="The Host header names another site. If it is yours, add --allow-host NAME.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="The Origin header names another site, whose pages may not use this server.")

    def admits(self, headers: Mapping[str, str]) -> bool:
        if self._token is None:
            return True
        scheme, _, given = headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given.strip(), self._token)


def _host_name(host: str) -> str:
    """Without its port. It is empty for what is not a host."""
    match = _HOST.fullmatch(host.lower())
    return match[1] or match[2] if match else ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
