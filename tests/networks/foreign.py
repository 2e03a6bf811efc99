"""Small graphs with random weights, laid out as SCRFD's and YuNet's makers export theirs."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    def __init__(self):
        self.nodes, self.constants, self.rng = [], [], np.random.default_rng(0)

    def node(self, kind, *inputs, name=None, **attributes):
        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(each, f"c{len(self.constants)}"))
            names.append(each if isinstance(each, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [name or f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x, inputs, outputs, kernel=3, stride=1, groups=1, gain=1.0, bias=0.0):
        weight = self.rng.normal(
            0, gain / (kernel * (inputs / groups) ** 0.5), (outputs, inputs // groups, kernel, kernel)
        )
        arrays = weight.astype(np.float32), self.rng.normal(bias, 0.1, outputs).astype(np.float32)
        return self.node("Conv", x, *arrays, strides=[stride] * 2, pads=[kernel // 2] * 4, group=groups)

    def pool(self, kind, x):
        return self.node(kind, x, kernel_shape=[2, 2], strides=[2, 2])

    def normalised(self, x):
        """A head's layer as the models without points have it, after one whose batch norm was not folded."""
        gain, shift, mean, variance = self.rng.uniform(0.5, 1.5, (4, 8)).astype(np.float32)
        x = self.conv(
            self.node("Relu", self.node("BatchNormalization", self.conv(x, 8, 8), gain, shift, mean, variance)), 8, 8
        )
        grouped = self.node("Reshape", x, np.array([0, 2, -1]))
        normal = self.node("InstanceNormalization", grouped, np.ones(2, np.float32), np.zeros(2, np.float32))
        x = self.node("Mul", self.node("Reshape", normal, self.node("Shape", x)), gain[:, None, None])
        return self.node("Relu", self.node("Add", x, shift[:, None, None] - 1))

    def pyramid(self, input_gain):
        x = self.node("Relu", self.conv("images", 3, 8, stride=2, gain=input_gain))
        x, maps = self.pool("MaxPool", x), []
        for _ in range(3):
            shortcut = self.conv(self.pool("AveragePool", x), 8, 8, kernel=1)
            maps.append(x := self.node("Relu", self.node("Add", self.conv(x, 8, 8, stride=2), shortcut)))
        for level, lateral in ((1, self.conv(maps[1], 8, 8, kernel=1)), (0, maps[0])):
            doubled = self.node("Resize", maps[level + 1], "", np.float32([1, 1, 2, 2]), mode="nearest")
            maps[level] = self.node("Add", lateral, doubled)
        return maps

    def output(self, x, name, values, batch=True, sigmoid=False):
        shape = np.array([1] * batch + [-1, values])
        x = self.node("Reshape", self.node("Transpose", x, perm=[0, 2, 3, 1] if batch else [2, 3, 0, 1]), shape)
        self.node("Sigmoid" if sigmoid else "Identity", x, name=name)
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1] * batch + [None, values])

    def save(self, path, outputs):
        image = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, "height", "width"])
        graph = helper.make_graph(self.nodes, "g", [image], outputs, self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
        return path


def scrfd(path, points=True, batch=True, norms=False):
    graph, outputs = Graph(), {}
    for level, x in enumerate(graph.pyramid(input_gain=1)):
        x = graph.normalised(x) if norms else x
        distances = graph.node("Mul", graph.conv(x, 8, 8, gain=0.2, bias=2), np.float32(0.7 + level / 4))
        outputs[level] = graph.output(graph.conv(x, 8, 2), f"out{level}", 1, batch, sigmoid=True)
        outputs[level + 3] = graph.output(distances, f"out{level + 3}", 4, batch)
        landmarks = graph.conv(x, 8, 20)
        if points:
            outputs[level + 6] = graph.output(landmarks, f"out{level + 6}", 10, batch)
    return graph.save(path, [outputs[key] for key in sorted(outputs)])


def yunet(path):
    graph, outputs = Graph(), []
    for stride, x in zip((8, 16, 32), graph.pyramid(input_gain=0.01), strict=True):
        for name, values in (("cls", 1), ("obj", 1), ("bbox", 4), ("kps", 10)):
            head = graph.conv(graph.conv(x, 8, values, kernel=1), values, values, groups=values, gain=0.3, bias=0.5)
            outputs.append(graph.output(head, f"{name}_{stride}", values, sigmoid=values == 1))
    return graph.save(path, outputs)
