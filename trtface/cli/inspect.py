"""`trtface inspect`."""

import json
from argparse import Namespace

from trtface import records
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.manifest import FORMAT, MAINLINE, RTX
from trtface.engine.tensorrt import TensorRT
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size, scale_to_fit

_CAMERAS: tuple[Size, ...] = ((640, 480), (1280, 720), (1920, 1080))


def run(args: Namespace) -> None:
    if not args.folder.is_dir():
        raise TrtfaceError(f"{args.folder} is not a folder.", "Name one that `trtface build-engine` wrote.")
    engine = Engine.load(args.folder)
    manifest, misfit = engine.manifest, _misfit(engine, args.device)
    smallest = {
        "{}x{}".format(*each): round(engine.spec.face_sizes.smallest / scale_to_fit(each, manifest.size or each))
        for each in _CAMERAS
    }
    if args.json:
        stored = json.loads(records.dumps(manifest, FORMAT))
        print(json.dumps(stored | {"smallest_face": smallest, "fits": misfit is None, "reason": misfit}))
        return
    plugin, ranges = manifest.plugin, manifest.calibration
    rows = [
        ("model", f"{manifest.model.network}, weights {manifest.model.weights_sha256[:12]}"),
        ("precision", f"{manifest.precision.upper()}: {manifest.layers}"),
        *([("INT8 form", manifest.int8_form)] if manifest.int8_form else []),
        *([("calibration", f"{ranges.method} ranges from {ranges.photos} photos")] if ranges else []),
        ("input", f"{'{}x{}'.format(*manifest.size) if manifest.size else 'any size'}, batch {manifest.batch}"),
        ("output", f"final boxes over {plugin.threshold}, through the plugin" if plugin else "raw maps"),
        ("smallest face", ", ".join(f"{pixels} px in {camera}" for camera, pixels in smallest.items())),
        ("built", f"with {manifest.built_with} for {manifest.target}, by trtface {manifest.trtface_version}"),
        *(("checked", str(check)) for check in manifest.checks),
        *([] if any(check.ran == "plan" for check in manifest.checks) else [("not checked", "the plan on a GPU")]),
        ("fits here", f"no. {misfit}" if misfit else "yes"),
    ]
    print("\n".join(f"{name:15}{text}" for name, text in rows))


def _misfit(engine: Engine, device: int) -> str | None:
    try:
        gpu, tensorrt = Gpu(device), TensorRT(engine.manifest.tensorrt_module, MAINLINE, RTX)
        engine.check_fit(tensorrt, gpu)  # from the manifest alone: loading a plan would run the folder's code
    except TrtfaceError as error:
        return str(error)
    return None
