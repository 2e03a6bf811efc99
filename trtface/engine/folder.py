"""An engine folder: a plain plan, the compiled kernels, the model that it came from, and a manifest."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from trtface import files, records
from trtface.engine.gpu import Gpu
from trtface.engine.manifest import FORMAT, Manifest, upgrade_manifest
from trtface.errors import TrtfaceError
from trtface.graph.spec import ModelSpec

if TYPE_CHECKING:
    from trtface.engine.tensorrt import TensorRT
    from trtface.graph.model import Model

MANIFEST, PLAN, KERNELS, MODEL = "manifest.json", "model.plan", "kernels.fatbin", "model.onnx"
PLUGIN = "libtrtface_plugin.so"
_REBUILD = "Build it again, with `trtface build-engine`."


@dataclass(frozen=True, eq=False)
class Engine:
    manifest: Manifest
    plan: bytes
    kernels: bytes
    onnx: bytes  # keeps the folder working where there is no usable GPU, and lets it be built again
    plugin: bytes | None = None
    folder: Path | None = None

    @property
    def spec(self) -> ModelSpec:
        return self.manifest.model

    @property
    def rebuild_hint(self) -> str:
        return _rebuild_hint(self.manifest, self.folder) if self.folder else _REBUILD

    def model(self) -> "Model":
        from trtface.graph.model import Model  # running the plan needs no onnx

        return Model.from_bytes(self.onnx, Path(MODEL))

    def check_fit(self, tensorrt: "TensorRT", gpu: Gpu) -> None:
        if not tensorrt.runs(self.manifest, gpu):
            raise TrtfaceError(
                f"{self.folder or 'The engine'} was built with {self.manifest.built_with} for {self.manifest.target}, "
                f"and this is {tensorrt} on {gpu}.",
                self.rebuild_hint,
            )

    def save(self, folder: Path) -> None:
        check_replaceable(folder)
        contents = {PLAN: self.plan, KERNELS: self.kernels, MODEL: self.onnx}
        contents |= {PLUGIN: self.plugin} if self.plugin else {}
        manifest = replace(self.manifest, sha256={name: files.sha256(data) for name, data in contents.items()})
        files.write_folder(folder, contents | {MANIFEST: records.dumps(manifest, FORMAT).encode()})

    @staticmethod
    def load(folder: Path) -> "Engine":
        path = folder / MANIFEST
        if not path.is_file():
            raise TrtfaceError(
                f"{folder} has no {MANIFEST}, so it is not an engine folder.", "Make one with `trtface build-engine`."
            )
        manifest = records.loads(Manifest, files.read_text(path), FORMAT, path, _REBUILD, upgrade_manifest)
        contents = {}
        for name in (MODEL, PLAN, KERNELS, *([PLUGIN] if manifest.plugin else [])):
            contents[name] = data = files.read_bytes(folder / name) if (folder / name).exists() else b""
            if (found := files.sha256(data)) != (expected := manifest.sha256.get(name, "")):
                raise TrtfaceError(
                    f"{folder / name} is missing, cut short or changed: it has {len(data)} bytes with the SHA-256 "
                    f"{found[:12]}, and the manifest says {expected[:12]}.",
                    _REBUILD if name == MODEL else _rebuild_hint(manifest, folder),
                )
        return Engine(manifest, contents[PLAN], contents[KERNELS], contents[MODEL], contents.get(PLUGIN), folder)


def check_replaceable(folder: Path) -> None:
    """An engine replaces a whole folder, so that must hold nothing but an earlier engine."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise TrtfaceError(f"{folder} is a file, and an engine is a folder.", "Choose another output path.")
    if folder.resolve().is_mount() or folder.samefile("."):
        raise TrtfaceError(
            f"{folder} is a mount point or the current folder, so it cannot be replaced.",
            "Name a new folder inside it.",
        )
    names = {path.name for path in folder.iterdir()}
    if (folder / MANIFEST).is_file() and b'"trtface_version"' in files.read_bytes(folder / MANIFEST):
        names -= {MANIFEST, PLAN, KERNELS, MODEL, PLUGIN}
    if names:
        raise TrtfaceError(
            f"{folder} holds {min(names)}, which is not part of an engine, and would be deleted.",
            "Name a new or empty folder.",
        )


def _rebuild_hint(manifest: Manifest, folder: Path) -> str:
    words = ["trtface", "build-engine", folder / MODEL, "--precision", manifest.precision]
    words += ["--size", "{}x{}".format(*manifest.size)] if manifest.size else []
    words += ["--batch", str(manifest.batch)] if manifest.batch > 1 else []
    if baked := manifest.plugin:
        words += ["--plugin", "--threshold", f"{baked.threshold}", "--nms-iou", f"{baked.nms_iou}"]
        words += ["--max-faces", str(baked.max_faces)]
    return f"Build it for this device: `{shlex.join(map(str, [*words, '-o', f'{folder.absolute()}-rebuilt']))}`."
