"""The paper's network (Zhang et al. 2017), and the two ports whose weights are in circulation."""

from trtface.contract import Contract, Normalisation, s3fd_levels
from trtface.networks.layers import IMAGE, Conv, L2Norm, Layer, MaxPool, Network, head

_GROUPS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels, convolutions
_NORMS = {"conv3_3": 10.0, "conv4_3": 8.0, "conv5_3": 5.0}
HEAD_SOURCES = ("conv3_3_norm", "conv4_3_norm", "conv5_3_norm", "fc7", "conv6_2", "conv7_2")


def _vgg16(
    name: str, ceil_pools: set[int], fc6_padding: int, fc6_dilation: int, input_scale: float = 1, nms_margin: float = 0
) -> Network:
    contract = Contract(
        network=name,
        normalisation=Normalisation((104, 117, 123), input_scale),
        pad_to=1,  # padding the image would move boxes away from those of the ports that people check against
        levels=s3fd_levels(),
        threshold=0.5,
        nms_iou=0.3,
        nms_margin=nms_margin,
    )
    layers: list[Layer] = []
    for group, (channels, count) in enumerate(_GROUPS, 1):
        for index in range(1, count + 1):
            layers.append(
                Conv(f"conv{group}_{index}", layers[-1].name if layers else IMAGE, channels, batch_norm=False)
            )
        layers.append(MaxPool(f"pool{group}", layers[-1].name, ceil=group in ceil_pools))
    layers += [
        Conv("fc6", "pool5", 1024, padding=(fc6_padding, fc6_padding), dilation=fc6_dilation, batch_norm=False),
        Conv("fc7", "fc6", 1024, kernel=1, batch_norm=False),
        Conv("conv6_1", "fc7", 256, kernel=1, batch_norm=False),
        Conv("conv6_2", "conv6_1", 512, stride=2, batch_norm=False),
        Conv("conv7_1", "conv6_2", 128, kernel=1, batch_norm=False),
        Conv("conv7_2", "conv7_1", 256, stride=2, batch_norm=False),
        *(L2Norm(f"{source}_norm", source, gain) for source, gain in _NORMS.items()),
        *(head(contract, *pair, kernel=3) for pair in zip(contract.levels, HEAD_SOURCES, strict=True)),
    ]
    return Network(contract, tuple(layers))


# The paper's tables 1 and 2 give this geometry. The scale is that of ImageNet's normalisation.
VGG16 = _vgg16("vgg16", ceil_pools={1, 2, 3, 4, 5}, fc6_padding=1, fc6_dilation=1, input_scale=1 / 57.6)
FACE_ALIGNMENT = _vgg16("vgg16-face-alignment", ceil_pools=set(), fc6_padding=3, fc6_dilation=1, nms_margin=1)
SYNCNET = _vgg16("vgg16-syncnet", ceil_pools={3}, fc6_padding=6, fc6_dilation=6)
VGG16_PORTS = {network.name: network for network in (VGG16, FACE_ALIGNMENT, SYNCNET)}
