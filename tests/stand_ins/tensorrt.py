"""A stand-in for mainline TensorRT, whose "plan" is the ONNX graph, run on the CPU. It tests our logic only."""

import enum
import json
from types import SimpleNamespace

import numpy as np
import onnx

from tests.stand_ins.memory import DriverError, array_at
from trtface.contract import Contract, Level
from trtface.geometry.postprocess import Selection, postprocess
from trtface.graph.emulation import with_fp16_rounding
from trtface.graph.precision import count_precisions
from trtface.graph.runtimes import LiteralRuntime
from trtface.graph.writer import attributes_of, float_map


def make_tensorrt(driver, version):
    """It has only the names that this version has, and its classes bear the real ones' names."""
    major = int(version.split(".")[0])
    api = SimpleNamespace(__version__=version, builds=[], plugins=[], damage=lambda output: output)
    api.fail_to_run = api.synchronises = False
    api.ILogger = type("ILogger", (), {"Severity": SimpleNamespace(ERROR=1)})
    creation = {"EXPLICIT_BATCH": 0} if major < 10 else {"STRONGLY_TYPED": int(major == 10)}
    api.NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", creation)
    api.BuilderFlag = enum.Enum("BuilderFlag", ["TF32", *(["FP16", "INT8"] if major < 11 else [])])
    api.ProfilingVerbosity = enum.Enum("ProfilingVerbosity", ["DETAILED"])
    api.MemoryPoolType = enum.Enum("MemoryPoolType", ["WORKSPACE"])
    api.LayerInformationFormat = enum.Enum("LayerInformationFormat", ["JSON"])
    if major >= 10:
        api.IProgressMonitor = object

    class ITimingCache:
        def serialize(self):
            return b"timings"

    class IBuilderConfig:
        def __init__(self):
            self.flags, self.pools, self.profiles, self.timings = {api.BuilderFlag.TF32}, {}, [], None
            self.set_flag, self.clear_flag = self.flags.add, self.flags.discard
            self.set_memory_pool_limit, self.add_optimization_profile = self.pools.__setitem__, self.profiles.append

        def create_timing_cache(self, data):
            self.timings = data
            return ITimingCache() if data in (b"", b"timings") else None

        def set_timing_cache(self, cache, ignore_mismatch):
            return True

    class ITensor:
        name = "images"

    class INetworkDefinition:
        def __init__(self):
            self.image = ITensor()

        def get_input(self, index):
            return self.image

    class IOptimizationProfile:
        def set_shape(self, name, least, usual, most):
            self.limits = least, most

    class Builder:
        create_builder_config, create_optimization_profile = IBuilderConfig, IOptimizationProfile

        def __init__(self, logger):
            driver.require_context()

        def create_network(self, flags):
            return INetworkDefinition()

        def build_serialized_network(self, network, config):
            api.builds.append(config)
            limits = config.profiles[0].limits if config.profiles else [network.image.shape] * 2
            network.graph.doc_string = json.dumps(limits)
            return network.graph.SerializeToString()

    class OnnxParser:
        num_errors = 1

        def __init__(self, network, logger):
            self.network = network

        def parse(self, data):
            self.network.graph = graph = onnx.load_from_string(data)
            return _knows(graph) and (major >= 10 or graph.opset_import[0].version <= 17)

        def get_error(self, index):
            return "unsupported"

    class IPluginRegistry:
        def load_library(self, path):
            api.plugins.append(path)
            return object() if len(api.plugins) == 1 else None

    class IExecutionContext:
        def __init__(self, graph):
            self.limits, self.addresses, self.shape, self.has_run = json.loads(graph.doc_string), {}, None, False
            self.plugin = _take_plugin(graph)
            self.graph = with_fp16_rounding(graph)
            self.names = [output.name for output in self.graph.graph.output]
            self.network = LiteralRuntime(self.graph, self.names, 1)

        def set_input_shape(self, name, shape):
            if not all(low <= side <= high for low, high, side in zip(*self.limits, shape, strict=True)):
                return False
            self.shape, self.has_run = list(shape), False
            for dimension, value in zip(self.graph.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
                dimension.dim_value = value
            self.inferred = onnx.shape_inference.infer_shapes(self.graph, data_prop=True).graph.output
            return True

        def get_tensor_shape(self, name):
            if self.plugin:
                return (self.shape[0], self.plugin[1].max_faces, 4)[: 3 - ["boxes", "scores", "counts"].index(name)]
            output = next(each for each in self.inferred if each.name == name)
            return [dimension.dim_value for dimension in output.type.tensor_type.shape.dim]

        def set_tensor_address(self, name, address):
            self.addresses[name] = address
            return address % 256 == 0

        def execute_async_v3(self, handle):
            stream, shape = driver.streams[handle], self.shape
            if stream.captured is not None and (api.synchronises or not self.has_run):
                stream.invalid = True  # a new shape's first run does work that cannot be captured
                return False
            self.has_run = True
            stream.queue(lambda: self.run(shape))
            return not api.fail_to_run

        def run(self, shape):
            if shape is not self.shape:
                raise DriverError("a graph was launched after its context's shape was set again")
            driver.heap.require(self.addresses["images"], np.prod(shape))
            maps = [api.damage(each) for each in self.network(array_at(self.addresses["images"], shape, np.uint8))]
            outputs = _run_plugin(maps, *self.plugin) if self.plugin else zip(self.names, maps, strict=True)
            for name, output in outputs:
                driver.write(self.addresses[name], output)

    class EngineInspector:
        def __init__(self, graph):
            self.graph = graph

        def get_engine_information(self, form):
            words = {"int8": "Int8", "fp16": "FP16", "fp32": "FP32"}
            kinds = [words[name] for name, count in count_precisions(self.graph).items() for _ in range(count)]
            layers = [
                {"Inputs": [{"Format/Datatype": f"Row major linear {kind} format"}]} for kind in ["UInt8", *kinds]
            ]
            return json.dumps({"Layers": layers})

    class ICudaEngine:
        def __init__(self, plan):
            self.plan = plan

        def create_execution_context(self):
            driver.forbid_in_capture()
            return IExecutionContext(onnx.load_from_string(self.plan))

        def create_engine_inspector(self):
            return EngineInspector(onnx.load_from_string(self.plan))

    class Runtime:
        def __init__(self, logger):
            driver.require_context()

        def deserialize_cuda_engine(self, plan):
            return ICudaEngine(plan) if _knows(onnx.load_from_string(plan)) else None

    def _knows(graph):
        return graph.graph.node[-1].op_type != "TrtfacePostprocess" or api.plugins

    api.Builder, api.OnnxParser, api.Runtime, api.get_plugin_registry = Builder, OnnxParser, Runtime, IPluginRegistry
    return api


def _take_plugin(graph):
    if graph.graph.node[-1].op_type != "TrtfacePostprocess":
        return None
    node = graph.graph.node.pop()
    del graph.graph.output[:]
    graph.graph.output.extend(map(float_map, node.input))
    fields = attributes_of(node)
    levels = [Level(*row) for row in np.reshape(fields["levels"], (-1, 4)).tolist() if row[0]]
    flags = fields["decoding"]
    contract = Contract(
        network="plugin",
        pad_to=1,
        levels=tuple(levels),
        landmarks=bool(flags & 1),
        box_sides="linear" if flags & 2 else "exponential",
        scoring="geometric-mean" if flags & 4 else "max-out",
        threshold=1 / (1 + np.exp(-fields["min_logit"])),
        nms_iou=fields["iou"],
    )
    return contract, Selection(contract.threshold, contract.nms_iou, fields["max_faces"], fields["margin"])


def _run_plugin(maps, contract, selection):
    found = [postprocess(each, contract, selection) for each in zip(*maps, strict=True)]
    outputs = {"counts": np.array(list(map(len, found)), np.int32)}
    for name in ("boxes", "scores", "landmarks")[: 2 + contract.landmarks]:
        shape = (len(found), selection.max_faces, *getattr(found[0], name).shape[1:])
        outputs[name] = np.full(shape, np.nan, np.float32)
        for image, faces in enumerate(found):
            outputs[name][image, : len(faces)] = getattr(faces, name)
    return tuple(outputs.items())
