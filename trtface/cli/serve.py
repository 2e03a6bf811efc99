"""`trtface serve`."""

import logging
import os
import threading
from argparse import Namespace
from contextlib import ExitStack, suppress

from trtface.cli.common import detector_keywords, load_calibrated, model_inputs
from trtface.concurrency import share_one_heap
from trtface.detector import Detector
from trtface.errors import import_extra
from trtface.media.hiding import BLUR_STYLES
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.job import Job
from trtface.server.monitor import Hiding, Monitor
from trtface.server.playback import live_sources


def run(args: Namespace) -> int:
    share_one_heap()  # or each upload's pixels would be fresh pages, which take longer than decoding into old ones
    if (args.best_shots or args.mqtt) and not args.sources:
        args.usage_error("--best-shots and --mqtt come from tracks, so they need a SOURCE")
    if args.mqtt_ca and not args.mqtt:
        args.usage_error("--mqtt-ca needs --mqtt")
    for module in ("aiohttp", "prometheus_client"):
        import_extra(module, "serve")
    from trtface.server.access import Access
    from trtface.server.app import Service, make_app
    from trtface.server.running import running

    token = os.environ.get("TRTFACE_TOKEN") if args.token is None else args.token
    access = Access(args.host, token, args.allow_host or ())
    with ExitStack() as stack:
        listener = stack.enter_context(access.listen(args.port))  # before an engine's build, which takes minutes
        sources = live_sources(args.sources, ReconnectPolicy(args.timeout, args.reconnects))
        loaded, asked = load_calibrated(args), detector_keywords(args)
        style = args.blur_style or (BLUR_STYLES[0] if args.blur else None)
        monitor = Monitor(sources, args.timeout, Hiding(style, loaded.spec.threshold) if style else None)
        job = _job(args, monitor) if sources else None

        zoned = asked | {"zones": args.zones}
        keywords = job.detector_keywords(zoned, loaded.spec) if job else zoned
        detector = for_uploads = stack.enter_context(Detector(loaded, **keywords))
        if job and (args.zones or style):  # a camera's zones and hiding's low threshold do not suit others' photos
            for_uploads = stack.enter_context(Detector(loaded, **asked))

        service = Service(access, for_uploads, monitor, args.zones or (), job.summary.errors if job else ())
        monitor.start()
        address = stack.enter_context(running(make_app(service), listener))
        with suppress(KeyboardInterrupt):
            logging.getLogger("trtface").info(f"Serving at {address} until Ctrl-C.")
            if job:
                job.run(detector, monitor.on_frame)
            else:
                threading.Event().wait()
    return int(bool(service.errors))


def _job(args: Namespace, monitor: Monitor) -> Job:
    return Job(
        list(monitor.feeds),
        blur_style=monitor.hiding and monitor.hiding.style,
        caller_shows=True,
        best_shots=args.best_shots,
        align=args.align,
        on_event=monitor.on_event,
        event_shots=not monitor.hiding,
        mqtt=args.mqtt,
        mqtt_ca=args.mqtt_ca,
        protected=model_inputs(args),
    )
