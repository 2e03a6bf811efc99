"""Reading and writing files, so that a failure is explained and leaves nothing half written."""

import hashlib
import logging
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trtface.errors import TrtfaceError

PathLike = str | os.PathLike[str]

_LONGEST_NAME = 255  # bytes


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
    """The files below a folder that have one of these suffixes. A subfolder that cannot be read gets a warning."""
    found = walk(folder, lambda _, error: logging.getLogger("trtface").warning(error))
    return [path for path in found if path.suffix.lower() in suffixes]


def walk(folder: Path, on_unreadable: Callable[[Path, TrtfaceError], None]) -> list[Path]:
    """The files below a folder, in a fixed order. Hidden ones are left out: they are thumbnails and resource forks."""

    def report(error: OSError) -> None:
        cause = f"Cannot read the folder {error.filename}: {error.strerror}."
        on_unreadable(Path(error.filename), TrtfaceError(cause, "Check its permissions."))

    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=report, followlinks=True):
        if (identity := _identity(Path(parent))) in visited:  # a link to a folder that is already listed
            folders.clear()
            continue
        visited.add(identity)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(found)


def with_ending(path: Path, ending: str) -> Path:
    """The path with this added to its name. A name that would get too long is shortened, and stays distinct."""
    name, room = os.fsencode(path.name), _LONGEST_NAME - len(os.fsencode(ending))
    if len(name) <= room:
        return path.with_name(path.name + ending)
    return path.with_name(f"{name[: room - 9].decode(errors='ignore')}~{sha256(name)[:8]}{ending}")


def create_numbered(path: Path) -> Path:
    """Create an empty file and replace none: `a.mp4` at first, then `a_0002.mp4` and onwards."""
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        while True:
            with suppress(FileExistsError):  # another process took the name first
                (created := next_numbered(path, os.listdir(path.parent))).touch(exist_ok=False)
                return created


def next_numbered(path: Path, taken: Iterable[str]) -> Path:
    """The name that follows the highest one taken, so that names sort by age even after old files are deleted."""
    stem = with_ending(path.with_name(path.stem), f"_0000{path.suffix}").name.removesuffix(f"_0000{path.suffix}")
    pattern = re.compile(rf"(?:{re.escape(path.stem)}|{re.escape(stem)}_(\d{{4,6}})){re.escape(path.suffix)}", re.I)
    last = max((int(match[1] or 1) for match in map(pattern.fullmatch, taken) if match), default=0)
    return path.with_name(f"{stem}_{last + 1:04}{path.suffix}") if last else path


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
    with drafted(path) as draft, write_errors(path):
        yield draft


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Like `writing`, for a block that does other work too: its errors are not blamed on this file."""
    with _staged(path) as (target, draft):
        with write_errors(path):
            draft.touch(0o600 if target.exists() else 0o666)  # the file that it replaces may be private
        yield draft
        with write_errors(path):
            sync(draft)
            _inherit_access(target, draft)
            draft.replace(target)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TrtfaceError(
            f"Cannot write {path}: {error.strerror}.", "Check the disk, or choose another output path."
        ) from error


def sync(path: Path) -> None:
    """Wait until the file is on the disk, because boards lose power."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def write_folder(path: Path, files: dict[str, bytes]) -> None:
    """Put a whole folder in place. The caller has checked that what is there may go."""
    with _staged(path) as (target, draft), write_errors(path):
        draft.mkdir()
        for name, data in files.items():
            write_bytes(draft / name, data)
        _inherit_access(target, draft)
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


def refuse_special(output: Path) -> None:
    if output.exists() and not (output.is_file() or output.is_dir()):
        raise TrtfaceError(f"Cannot write {output}: it is a device or a pipe.", "Name an ordinary file.")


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


def _inherit_access(replaced: Path, draft: Path) -> None:
    if replaced.exists():
        with suppress(OSError):  # a memory card's file system has no permissions
            shutil.copymode(replaced, draft)
            shutil.chown(draft, group=replaced.stat().st_gid)


@contextmanager
def _staged(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the real target and a draft path beside it, which never outlives the block."""
    with write_errors(path):
        refuse_special(path)
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.parent / f".trtface-{secrets.token_hex(6)}.draft"
    try:
        yield target, draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()
