"""Names and defaults that the command line shows without importing anything heavy."""

from pathlib import Path

BUNDLED = Path(__file__).parent / "bundled"
BUNDLED_MODEL = "slim"
BUNDLED_WEIGHTS = BUNDLED / "slim.safetensors"
BUNDLED_CALIBRATION = BUNDLED / "slim.calibration.json"
BUNDLED_SEARCH = BUNDLED / "search.safetensors"
BUNDLED_ANSWERS = BUNDLED / "answers.safetensors"
BUNDLED_PHOTO = BUNDLED / "solvay-1927.jpg"

BACKENDS = ("auto", "tensorrt", "cpu", "active")
ORACLES = ("network", "cascade")
PRECISIONS = ("fp32", "fp16", "int8")
RANGE_METHODS = ("mse", "percentile", "minmax")

DEFAULT_SIZE = (640, 480)
DEFAULT_MAX_FACES = 2000
DEFAULT_MAX_LOSS = 0.02
DEFAULT_CALIBRATION_PHOTOS = 256
EVALUATION_THRESHOLD = 0.02
CASCADE_THRESHOLD, CASCADE_NMS_IOU = 0.45, 0.2  # the cascade oracle runs no model, so it has defaults of its own
DEFAULT_TIMEOUT = 10.0
DEFAULT_RECONNECTS = 3
DEFAULT_BENCH_SECONDS = 2.0
DEFAULT_TOLERANCE = 0.06
PERCENTILES = ("p50", "p90", "p99")
MOST_FACES = 100_000
LARGEST_BATCH = 64
