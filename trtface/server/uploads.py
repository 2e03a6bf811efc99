"""`POST /detect`: a photo's bytes in and its faces out, in bounded memory and time."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from trtface import images
from trtface.detector import Detector
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame, Origin
from trtface.media.outputs.tables import json_line
from trtface.pixels import Pixels

MOST_BYTES = 32_000_000
MOST_WAITING, MOST_BYTES_HELD = 64, 4 * MOST_BYTES
SECONDS_TO_SEND, SECONDS_TO_WAIT = 30.0, 5.0
_HOW = "Send the photo's bytes as the whole body, as `curl --data-binary @photo.jpg` does."


class _Uploaded(Origin):
    name, still = "upload", True


class Uploads:
    def __init__(self, detector: Detector) -> None:
        workers = detector.lanes + 1  # one decodes while the others detect
        self._detector, self._free = detector, asyncio.Semaphore(workers)
        self._pool = ThreadPoolExecutor(workers, "trtface-upload")
        self._waiting = self._bytes_held = 0

    async def detect(self, request: web.Request) -> web.Response:
        if request.content_type.startswith("multipart/") or "Content-Encoding" in request.headers:
            raise web.HTTPUnsupportedMediaType(text=f"The body is a form, or is compressed. {_HOW}")
        _check_length(request.content_length or 0)
        upload = images.Upload()
        try:
            await self._receive(request, upload)
            await self._await_turn()
            try:
                line = await asyncio.get_running_loop().run_in_executor(self._pool, self._faces_in, upload)
            finally:
                self._free.release()
        finally:
            self._bytes_held -= upload.seek(0, 2)
            upload.close()  # a refusal's traceback would keep the bytes until the next collection
        return web.json_response(text=line)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def _receive(self, request: web.Request, upload: images.Upload) -> None:
        """A slow sender holds only the bytes that it has sent, and no place in the queue."""

        async def read() -> None:
            async for chunk in request.content.iter_any():
                self._bytes_held += upload.write(chunk)
                _check_length(upload.tell())
                if self._bytes_held > MOST_BYTES_HELD:
                    raise _busy()

        try:
            await asyncio.wait_for(read(), SECONDS_TO_SEND)
        except asyncio.TimeoutError:
            raise web.HTTPRequestTimeout(text=f"The body did not arrive within {SECONDS_TO_SEND:g} s.") from None
        except (ConnectionError, web.RequestPayloadError):
            raise web.HTTPBadRequest(text=f"The body is cut short or malformed. {_HOW}") from None
        if upload.tell() == 0:
            raise web.HTTPBadRequest(text=f"The body is empty. {_HOW}")

    async def _await_turn(self) -> None:
        if self._waiting >= MOST_WAITING:
            raise _busy()
        self._waiting += 1
        try:
            await asyncio.wait_for(self._free.acquire(), SECONDS_TO_WAIT)
        except asyncio.TimeoutError:
            raise _busy() from None
        finally:
            self._waiting -= 1

    def _faces_in(self, upload: images.Upload) -> str:
        try:
            pixels = Pixels.of(images.read_with_profile(upload).image)
            if self._detector.zones:
                self._detector.zones.check(pixels.size, str(upload))
        except TrtfaceError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        try:
            return json_line(Frame(pixels, _Uploaded()), self._detector.detect_frames([pixels])[0])
        except MemoryError:
            raise web.HTTPServiceUnavailable(text=str(images.out_of_memory(upload))) from None


def _check_length(length: int) -> None:
    if length > MOST_BYTES:
        text = f"The body is over the limit of {MOST_BYTES // 10**6} MB. Shrink the photo, or save it as JPEG."
        raise web.HTTPRequestEntityTooLarge(MOST_BYTES, length, text=text)


def _busy() -> web.HTTPException:
    return web.HTTPServiceUnavailable(text="Too many photos are waiting. Try again.", headers={"Retry-After": "1"})
