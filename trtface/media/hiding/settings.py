"""The Detector's keywords for hiding. Those that would leave faces showing are refused."""

from typing import Any

from trtface.checks import check_number
from trtface.constants import DEFAULT_MAX_FACES, ORACLES
from trtface.contract import Contract
from trtface.errors import TrtfaceError

# Hiding answers for faces from 24 pixels, and two models can differ by a third on the size of a box.
_LARGEST_MIN_FACE = 16


def hiding_keywords(keywords: dict[str, Any], contract: Contract) -> dict[str, Any]:
    given = {name: value for name, value in keywords.items() if value is not None}
    for name in ("threshold", "nms_iou", "min_face", "max_faces"):
        check_number(name, given.get(name), 0)
    threshold = given.get("threshold", contract.hiding_threshold)
    unsafe = {
        "--budget-ms": ("budget_ms" in given, "ends the search before every face is found"),
        "--backend active": (given.get("backend") == "active", "searches only parts of each frame"),
        "--oracle cascade": (given.get("oracle", ORACLES[0]) != ORACLES[0], "finds only frontal faces"),
        "--search-model": ("search_model" in given, "searches only parts of each frame"),
        "--max-side": (given.get("max_side", 0) != 0, "shrinks large pictures, which loses small faces"),
        "--max-face": ("max_face" in given, "leaves out large faces"),
        f"--min-face above {_LARGEST_MIN_FACE}": (
            given.get("min_face", 0) > _LARGEST_MIN_FACE,
            "leaves out small faces",
        ),
        f"--max-faces below {DEFAULT_MAX_FACES}": (
            given.get("max_faces", DEFAULT_MAX_FACES) < DEFAULT_MAX_FACES,
            "leaves out part of a crowd",
        ),
        f"--threshold above {contract.hiding_threshold:g}": (
            threshold > contract.hiding_threshold,
            "leaves out faces that are hard to see",
        ),
        f"--nms-iou below {contract.nms_iou:g}": (
            given.get("nms_iou", 1) < contract.nms_iou,
            "leaves out faces that overlap",
        ),
    }
    for setting, (applies, harm) in unsafe.items():
        if applies:
            raise TrtfaceError(
                f"{setting} {harm}, so --blur could leave a face showing. Nothing was written.",
                "Leave that setting out when you hide faces.",
            )
    # Both are stated, so that an engine whose plugin has others built in is refused.
    return keywords | {"threshold": threshold, "nms_iou": given.get("nms_iou", contract.nms_iou)}
