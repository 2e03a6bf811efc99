"""The server on a thread of its own, which leaves the main thread, and so Ctrl-C, to detection."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

_IDLE_SECONDS, _PARTING_SECONDS = 75.0, 1.0

# A malformed request has had its 400. Logging it would let any client fill the log, perhaps with a token.
_log = logging.getLogger("trtface.server")
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


@contextmanager
def running(app: web.Application, listener: socket.socket) -> Iterator[str]:
    """Gives the server's address."""
    host, port = listener.getsockname()[:2]
    started, stop = Future[None](), Future[None]()
    with ThreadPoolExecutor(1, "trtface-server") as thread:
        serving = thread.submit(asyncio.run, _serve(app, listener, started, stop))
        try:
            wait([started, serving], return_when=FIRST_COMPLETED)
            if serving.done():
                serving.result()
            yield f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        finally:
            stop.set_result(None)


async def _serve(app: web.Application, listener: socket.socket, started: Future[None], stop: Future[None]) -> None:
    runner = web.AppRunner(
        app,
        logger=_log,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=_IDLE_SECONDS,
        shutdown_timeout=_PARTING_SECONDS,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        started.set_result(None)
        await asyncio.wrap_future(stop)
    finally:
        await runner.cleanup()
