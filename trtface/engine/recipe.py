"""Build recipes: `build-engine`'s options for one device, as TOML."""

import sys
from pathlib import Path

import msgspec

from trtface import files
from trtface.constants import BUNDLED_MODEL
from trtface.errors import TrtfaceError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class _Recipe(msgspec.Struct, forbid_unknown_fields=True):
    model: str | None = None
    precision: str | None = None
    calib: str | None = None
    size: str | None = None
    compute_capability: str | None = None
    workspace_mb: int | None = None
    batch: int | None = None
    max_loss: float | None = None
    output: str | None = None


def read_recipe(path: Path) -> dict[str, str]:
    """Options as they would be typed. Paths are taken from the recipe's own folder."""
    try:
        table = {key.replace("-", "_"): value for key, value in tomllib.loads(files.read_text(path)).items()}
        if isinstance(table.get("compute_capability"), float):
            table["compute_capability"] = str(table["compute_capability"])
        recipe = msgspec.structs.asdict(msgspec.convert(table, _Recipe))
    except (ValueError, msgspec.ValidationError) as error:
        raise TrtfaceError(f"{path} is not a build recipe: {error}.", "docs/engines.md lists its keys.") from error
    options = {key: str(value) for key, value in recipe.items() if value is not None}
    for key in options.keys() & {"model", "calib", "output"}:
        if (key, options[key]) != ("model", BUNDLED_MODEL):
            options[key] = str((path.parent / Path(options[key]).expanduser()).absolute())
    return options
