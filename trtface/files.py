"""Reading and writing files, so that a failure is explained and leaves nothing half written."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trtface.errors import TrtfaceError

PathLike = str | os.PathLike[str]


def read_bytes(path: Path, count: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise TrtfaceError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TrtfaceError(f"{path} is not UTF-8 text.", "Check the path, or save it as UTF-8.") from error


def find(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """Such files below a folder, in a fixed order. Hidden ones are thumbnails and resource forks."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(_identity(Path(parent)))
        folders[:] = [name for name in folders if name[0] != "." and _identity(Path(parent, name)) not in visited]
        found += [Path(parent, name) for name in names if name[0] != "." and Path(name).suffix.lower() in suffixes]
    return sorted(found)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "trtface")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_bytes(path: Path, data: bytes) -> None:
    with writing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place if the block ends well."""
    with _staged(path) as (target, draft):
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())  # boards lose power
        draft.replace(target)


def write_folder(path: Path, files: dict[str, bytes]) -> None:
    """Put a whole folder in place. The caller has checked that what is there may go."""
    with _staged(path) as (target, draft):
        draft.mkdir()
        for name, data in files.items():
            write_bytes(draft / name, data)
        previous = draft.with_suffix(".previous")
        try:
            if target.exists():
                target.rename(previous)
            draft.rename(target)
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)
            shutil.rmtree(previous, ignore_errors=True)


class Inputs:
    """Files that no output may replace. They are known by inode, so that links and case cannot hide a clash."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._taken = {_identity(path) for path in paths if os.path.exists(path)}

    def refuse(self, output: Path) -> None:
        if os.path.exists(output) and _identity(output) in self._taken:
            raise TrtfaceError(f"{output} is also an input.", "Choose another output path.")


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    protected = Inputs(inputs)
    for output in outputs:
        protected.refuse(output)


def check_format(found: object, newest: int, path: Path) -> None:
    if found not in range(1, newest + 1):
        raise TrtfaceError(
            f"{path} has format version {found!r}, and this trtface reads up to version {newest}.",
            "Upgrade trtface, or make the file again.",
        )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def _staged(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the real target and a draft path beside it, which never outlives the block."""
    target = path.resolve()
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise TrtfaceError(f"Cannot write {path}: it is a device or a pipe.", "Name an ordinary file.")
    draft = target.parent / f".trtface-{secrets.token_hex(6)}.draft"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield target, draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TrtfaceError(f"Cannot write {path}: {error.strerror}.", "Choose another output path.") from error
