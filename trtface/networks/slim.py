"""The default network: S3FD's detection layers on a backbone of 0.90 GMAC a VGA frame.

Time goes to wide, thin maps, so the stem goes straight down to stride 8, and the stride-4 anchors are
predicted from that map, four to a cell. Widths are multiples of 16, for INT8 tensor cores.
"""

from trtface.contract import Contract, s3fd_levels
from trtface.networks.layers import IMAGE, Conv, Network, Upsample, head

_LEVELS = s3fd_levels(first_split=2)
_CONTRACT = Contract(network="slim", pad_to=32, levels=_LEVELS, landmarks=True, threshold=0.45, nms_iou=0.4)

SLIM = Network(
    _CONTRACT,
    layers=(
        Conv("down2", IMAGE, 16, stride=2),
        Conv("down4", "down2", 32, stride=2),
        Conv("down8", "down4", 48, stride=2),
        Conv("inner8", "down8", 48),
        Conv("body8", "inner8", 48, plus="down8"),
        Conv("down16", "body8", 64, stride=2),
        Conv("first16", "down16", 64),
        Conv("middle16", "first16", 64, plus="down16"),
        Conv("inner16", "middle16", 64),
        Conv("body16", "inner16", 64, plus="middle16"),
        Conv("down32", "body16", 96, stride=2),
        Conv("inner32", "down32", 96),
        Conv("body32", "inner32", 96, plus="down32"),
        Conv("down64", "body32", 96, stride=2),
        Conv("out64", "down64", 96),
        Conv("down128", "out64", 96, stride=2),
        Conv("out128", "down128", 96),
        # Context flows back down to the levels that see small faces.
        Upsample("up32", "out64", like="body32"),
        Conv("merge32", "body32", 96, kernel=1, plus="up32"),
        Conv("out32", "merge32", 64),
        Upsample("up16", "out32", like="body16"),
        Conv("merge16", "body16", 64, kernel=1, plus="up16"),
        Conv("mixed16", "merge16", 48),
        Upsample("up8", "mixed16", like="body8"),
        Conv("merge8", "body8", 48, kernel=1, plus="up8"),
        Conv("mixed8", "merge8", 48),
        Conv("refine8", "mixed8", 64, kernel=1),
        Conv("out8", "refine8", 48, kernel=1, plus="mixed8"),
        head(_CONTRACT, _LEVELS[0], "out8", kernel=1),
        head(_CONTRACT, _LEVELS[1], "out8", kernel=1),
        head(_CONTRACT, _LEVELS[2], "mixed16", kernel=3),
        head(_CONTRACT, _LEVELS[3], "out32", kernel=3),
        head(_CONTRACT, _LEVELS[4], "out64", kernel=3),
        head(_CONTRACT, _LEVELS[5], "out128", kernel=3),
    ),
)
