"""An engine folder: a plain plan, the compiled kernels, the model that it came from, and a manifest."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from trtface import files, records
from trtface.engine.manifest import FORMAT, Manifest
from trtface.errors import TrtfaceError
from trtface.graph.spec import ModelSpec

if TYPE_CHECKING:
    from trtface.graph.model import Model

MANIFEST, PLAN, KERNELS, MODEL = "manifest.json", "model.plan", "kernels.fatbin", "model.onnx"
REBUILD = "Build it again, with `trtface build-engine`."


@dataclass(frozen=True, eq=False)
class Engine:
    manifest: Manifest
    plan: bytes
    kernels: bytes
    onnx: bytes  # keeps the folder working where there is no usable GPU

    @property
    def spec(self) -> ModelSpec:
        return self.manifest.model

    def model(self) -> "Model":
        from trtface.graph.model import Model  # running the plan needs no onnx

        return Model.from_bytes(self.onnx, Path(MODEL))

    def save(self, folder: Path) -> None:
        check_replaceable(folder)
        contents = {PLAN: self.plan, KERNELS: self.kernels, MODEL: self.onnx}
        manifest = replace(self.manifest, sha256={name: files.sha256(data) for name, data in contents.items()})
        files.write_folder(folder, contents | {MANIFEST: records.dumps(manifest, FORMAT).encode()})

    @staticmethod
    def load(folder: Path) -> "Engine":
        path = folder / MANIFEST
        if not path.is_file():
            raise TrtfaceError(f"{folder} has no {MANIFEST}, so it is no engine. Make one with `trtface build-engine`.")
        manifest = records.loads(Manifest, files.read_text(path), FORMAT, path, REBUILD)
        contents = {name: files.read_bytes(folder / name) for name in (PLAN, KERNELS, MODEL)}
        for name, data in contents.items():
            if files.sha256(data) != manifest.sha256.get(name):
                raise TrtfaceError(f"{folder / name} is cut short or has been changed. {REBUILD}")
        return Engine(manifest, contents[PLAN], contents[KERNELS], contents[MODEL])


def check_replaceable(folder: Path) -> None:
    """An engine replaces a whole folder, so that must hold nothing but an earlier engine."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise TrtfaceError(f"{folder} is a file, and an engine is a folder. Choose another output path.")
    if folder.resolve().is_mount() or folder.samefile("."):
        raise TrtfaceError(f"{folder} is a mount point or the current folder. Name a new folder inside it.")
    names = {path.name for path in folder.iterdir()}
    if (folder / MANIFEST).is_file() and b'"trtface_version"' in files.read_bytes(folder / MANIFEST):
        names -= {MANIFEST, PLAN, KERNELS, MODEL}
    if names:
        raise TrtfaceError(f"{folder} holds {min(names)}, which is no part of an engine. Name a new or empty folder.")
