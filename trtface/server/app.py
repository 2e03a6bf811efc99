"""The routes, and what stands before all of them."""

import logging
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aiohttp import MultipartWriter, web
from aiohttp.typedefs import Handler

import trtface
from trtface.detector import Detector
from trtface.errors import TrtfaceError, hide_passwords
from trtface.geometry.zones import Polygons
from trtface.server import metrics
from trtface.server.access import Access
from trtface.server.monitor import Monitor
from trtface.server.pictures import Picture, Pictures, as_jpeg
from trtface.server.uploads import Uploads

_PAGE = Path(__file__).parent / "page"
# These hold nothing private, and a browser needs them to ask for the token.
_ASSETS = {
    "page.css": "text/css",
    "page.js": "text/javascript",
    "zone.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_POLICY = "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Server": "trtface",
}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_MOST_ERRORS_SHOWN = 3


@dataclass(frozen=True)
class Service:
    access: Access
    detector: Detector  # for uploads
    monitor: Monitor
    zones: Polygons = ()
    errors: Sequence[TrtfaceError] = ()  # grows as sources and outputs fail


def make_app(service: Service) -> web.Application:
    routes = _Routes(service)
    app = web.Application(middlewares=[routes.guard])
    app.add_routes(
        [
            web.get("/", routes.page),
            *(web.get(f"/{name}", routes.asset, name=name) for name in _ASSETS),
            web.get("/status", routes.status),
            web.get("/healthz", routes.health),
            web.get("/metrics", routes.metrics),
            web.get(r"/sources/{number:[0-9]{1,6}}/frame.jpg", routes.frame),
            web.get(r"/sources/{number:[0-9]{1,6}}/view", routes.view),
            web.get(r"/shots/{number:[0-9]{1,18}}.jpg", routes.shot),
            web.post("/detect", routes.detect),
        ]
    )
    app.on_cleanup.append(routes.close)
    return app


class _Routes:
    def __init__(self, service: Service) -> None:
        self._service, self._monitor, self._feeds = service, service.monitor, list(service.monitor.feeds.values())
        self._pictures, self._uploads = Pictures(service.monitor.hiding), Uploads(service.detector)
        self._metrics = metrics.Metrics(service.monitor, service.detector, trtface.__version__)
        self._files = {name: (_PAGE / name).read_bytes() for name in ("index.html", *_ASSETS)}
        self._run = secrets.token_hex(4)  # tells an open page that the server has been started again

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        began, access = time.monotonic(), self._service.access
        try:
            access.check_site(request.headers)
            if access.admits(request.headers) or request.match_info.route.name in _ASSETS:
                response = await handler(request)
            elif request.path == "/":  # the page asks for the token
                response = self._file("index.html", "text/html", 401, _CHALLENGE)
            else:
                raise web.HTTPUnauthorized(text="Send the header `Authorization: Bearer TOKEN`.", headers=_CHALLENGE)
        except web.HTTPError as refusal:
            refusal.headers.popall("Content-Type", None)
            response = web.json_response({"error": refusal.text}, status=refusal.status, headers=refusal.headers)
        except TrtfaceError as error:
            logging.getLogger("trtface").error(f"error: {error}")
            response = web.json_response({"error": str(error)}, status=500)
        if request.method == "POST" and request.path == "/detect":
            self._metrics.count_request(response.status, time.monotonic() - began)
        response.headers.update(_HEADERS)
        return response

    async def page(self, _: web.Request) -> web.Response:
        return self._file("index.html", "text/html")

    async def asset(self, request: web.Request) -> web.Response:
        name = str(request.match_info.route.name)
        return self._file(name, _ASSETS[name])

    async def status(self, _: web.Request) -> web.Response:
        service, detector = self._service, self._service.detector
        shots = [
            {
                "url": f"shots/{number}.jpg",
                "source": self._monitor.feeds[event.origin].name,
                "id": event.id,
                "unix_time": round(event.wall_time, 3),
                "duration": round(event.duration, 3),
            }
            for number, event in reversed(self._monitor.shots.items())
        ]
        status = {
            "version": trtface.__version__,
            "run": self._run,
            "backend": detector.backend,
            "precision": detector.precision,
            "reason": detector.backend_reason,
            "blur": bool(self._monitor.hiding),
            "zones": service.zones,
            "sources": [feed.status() for feed in self._feeds],
            "shots": shots,
            "errors": list({hide_passwords(str(error)): None for error in service.errors[-_MOST_ERRORS_SHOWN:]}),
        }
        return web.json_response(status)

    async def health(self, _: web.Request) -> web.Response:
        sources = [{"source": feed.name, "state": feed.state} for feed in self._feeds]
        well = all(each["state"] != "stalled" for each in sources)
        return web.json_response({"ok": well, "sources": sources}, status=200 if well else 503)

    async def metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=self._metrics.text(), headers={"Content-Type": metrics.CONTENT_TYPE})

    async def frame(self, request: web.Request) -> web.Response:
        return web.Response(body=(await self._picture(request)).jpeg, content_type="image/jpeg")

    async def view(self, request: web.Request) -> web.Response:
        """A frame and its faces in one answer, so that the page never draws boxes on the wrong frame."""
        picture, form = await self._picture(request), MultipartWriter("form-data")
        form.append(picture.faces).set_content_disposition("form-data", name="faces")
        jpeg = form.append(picture.jpeg, {"Content-Type": "image/jpeg"})
        jpeg.set_content_disposition("form-data", name="frame", filename="frame.jpg")
        return web.Response(body=form)

    async def shot(self, request: web.Request) -> web.Response:
        event = self._monitor.shots.get(int(request.match_info["number"]))
        if event is None or event.best_shot is None:
            raise web.HTTPNotFound(text="There is no such best shot. /status lists the latest.")
        return web.Response(body=as_jpeg(event.best_shot), content_type="image/jpeg")

    async def detect(self, request: web.Request) -> web.Response:
        return await self._uploads.detect(request)

    async def close(self, _: web.Application) -> None:
        self._uploads.close()

    def _file(self, name: str, kind: str, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
        return web.Response(body=self._files[name], status=status, headers=headers, content_type=kind, charset="utf-8")

    async def _picture(self, request: web.Request) -> Picture:
        if (number := int(request.match_info["number"])) >= len(self._feeds):
            raise web.HTTPNotFound(text="There is no such source. They count from 0, in the order of /status.")
        if (feed := self._feeds[number]).state != "live":
            raise web.HTTPServiceUnavailable(text=f"The source is {feed.state}.", headers={"Retry-After": "1"})
        return await self._pictures.next_of(feed)
