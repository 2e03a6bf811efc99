"""YOLO's data.yaml, which lists the photos of a data set. Training and calibration both read it."""

from dataclasses import dataclass
from pathlib import Path

from trtface import files, images
from trtface.errors import TrtfaceError, import_extra

SUFFIXES = frozenset({".yaml", ".yml"})


@dataclass(frozen=True)
class DataSet:
    photos: list[Path]
    class_names: dict[str, str]  # by id
    has_keypoints: bool = False  # False when it is not stated


def read_data_yaml(path: Path, split: str) -> DataSet:
    yaml = import_extra("yaml", "train" if split == "train" else "eval")
    try:
        document = yaml.safe_load(files.read_text(path))
    except yaml.YAMLError as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = getattr(error, "problem", None) or "it holds a control character"
        raise TrtfaceError(f"{path}{line} is not valid YAML: {problem}.", "Correct it, or export it again.") from error
    try:
        names = document.get("names") or {}
        names = {str(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
        entries = [document[split]] if isinstance(document[split], str) else list(document[split])
        entries = [entry.replace("\\", "/") for entry in entries]
        # Tools disagree on what the paths start from; Roboflow writes ../train for ./train.
        roots = (path.parent / (document.get("path") or "."), path.parent)
        options = [[root / each for each in (entry, entry.removeprefix("../")) for root in roots] for entry in entries]
    except (KeyError, TypeError, AttributeError) as error:
        raise TrtfaceError(
            f"{path} is not a YOLO data file with a `{split}` entry.", "Add one, or name the photos' folder."
        ) from error
    photos = []
    for candidates in options:
        if (found := next((each for each in candidates if each.exists()), None)) is None:
            raise TrtfaceError(f"{path} names {candidates[0]}, which is not there.", f"Correct its `{split}` entry.")
        if found.is_dir():
            photos += files.find(found, images.SUFFIXES)
        else:
            photos += [found.parent / line.strip() for line in files.read_text(found).splitlines() if line.strip()]
    return DataSet(photos, names, "kpt_shape" in document)
