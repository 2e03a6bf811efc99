"""Where each source's output goes, so that none replaces an input or another output."""

from collections.abc import Iterable, Set
from pathlib import Path

from trtface import files, images
from trtface.errors import TrtfaceError
from trtface.media.frame import Origin
from trtface.media.inputs.animation import Animation
from trtface.media.inputs.naming import SUFFIXES
from trtface.media.outputs.formats import VIDEO_FORMATS


def short_names(groups: Iterable[tuple[object, Iterable[Origin]]]) -> dict[Origin, Path]:
    """Each source's name inside an output folder, from what was typed and the sources that it stood for."""
    names: dict[Origin, Path] = {}
    for typed, sources in groups:
        for source in sources:
            if source.path is None:
                names[source] = Path(f"stream{sum(each.path is None for each in names)}")
            else:
                inside = source.path.relative_to(str(typed))
                names[source] = inside if inside.name else Path(source.path.name)
    return names


def picture_paths(names: dict[Origin, Path], output: Path) -> dict[Origin, Path]:
    suffix = output.suffix.lower()
    one_file = len(names) == 1 and len(next(iter(names.values())).parts) == 1
    if suffix and not output.is_dir() and (one_file or suffix in SUFFIXES):
        if len(names) > 1:
            raise TrtfaceError(f"{len(names)} sources cannot all be drawn into {output}.", "Name a folder after -o.")
        if suffix not in (writable := _writable_suffixes(source := next(iter(names)))):
            kind = "a photo" if source.still else "all the frames of this source"
            raise TrtfaceError(f"Cannot write {kind} as {output}.", f"End its name in {', '.join(sorted(writable))}.")
        return dict.fromkeys(names, output)
    paths = {}
    for source, name in names.items():
        ending = "" if name.suffix.lower() in _writable_suffixes(source) else ".jpg" if source.still else ".mp4"
        paths[source] = files.with_ending(output / name, ending)
    return paths


def _writable_suffixes(source: Origin) -> Set[str]:
    if source.still:
        return images.WRITABLE_SUFFIXES
    return VIDEO_FORMATS.keys() | (images.ANIMATED_SUFFIXES if isinstance(source, Animation) else set())


def refuse_clashes(outputs: Iterable[tuple[str, Path]], inputs: files.Inputs) -> None:
    """Each output comes with what it is made from. Case is ignored, as a memory card or a Mac ignores it."""
    owners: dict[str, str] = {}
    for owner, path in outputs:
        inputs.refuse(path)
        if (key := str(path.resolve()).casefold()) in owners:
            raise TrtfaceError(
                f"{owners[key]} and {owner} would both become {path}.", "Rename one, or name the folder above them."
            )
        owners[key] = owner
