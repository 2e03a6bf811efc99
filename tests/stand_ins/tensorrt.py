"""A stand-in for TensorRT, whose "plan" is the ONNX graph, run on the CPU. It tests our logic only.

It has only the names that its version has, its classes bear the real ones' names, and it keeps the rules that the
version's headers state about typing, optimisation profiles, scratch memory, addresses and capture.
"""

import enum
import functools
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

RTX_VERSION = "1.7.1"
_SCRATCH_BYTES = 4096


def make_tensorrt(driver, version):
    rtx = version == RTX_VERSION
    major = 11 if rtx else int(version.split(".")[0])
    api = SimpleNamespace(__version__=version, builds=[], plugins=[], shape_changes=0, loads=0)
    # Faults for a test to switch on. The first two are asked about each graph.
    api.cannot_build = lambda graph: False
    api.builds_wrongly = lambda graph: True
    api.damage = lambda output: output  # what a plan that was built wrongly does to each map
    api.fail_to_run = api.synchronises = False
    api.ILogger = type("ILogger", (), {"Severity": SimpleNamespace(ERROR=1)})
    creation = {"EXPLICIT_BATCH": 0} if major < 10 else {"STRONGLY_TYPED": int(major == 10)}
    api.NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", creation)
    enums = {
        "BuilderFlag": ["TF32", *["FP16", "INT8"] * (major < 11), *["REQUIRE_USER_ALLOCATION"] * rtx],
        "ProfilingVerbosity": ["DETAILED"],
        "MemoryPoolType": ["WORKSPACE"],
        "LayerInformationFormat": ["JSON"],
        "PreviewFeature": ["PROFILE_SHARING_0806"] * (major < 11),
        "ExecutionContextAllocationStrategy": ["STATIC", "USER_MANAGED"] * (major >= 10),
        "DynamicShapesKernelSpecializationStrategy": ["LAZY", "EAGER"] * rtx,
        "ComputeCapability": ["SM86", "SM89"] * rtx,
    }
    vars(api).update({name: enum.Enum(name, members) for name, members in enums.items() if members})
    if major >= 10:
        api.IProgressMonitor = object
    scratch_users = {}

    class ITimingCache:
        def serialize(self):
            return b"timings"

    class IBuilderConfig:
        def __init__(self):
            self.flags, self.pools, self.profiles, self.timings = {api.BuilderFlag.TF32}, {}, [], None
            self.set_flag, self.clear_flag = self.flags.add, self.flags.discard
            self.set_memory_pool_limit, self.add_optimization_profile = self.pools.__setitem__, self.profiles.append
            self.previews = {}
            self.set_preview_feature = self.previews.__setitem__

        def create_timing_cache(self, data):
            self.timings = data
            return ITimingCache() if data in (b"", b"timings") else None

        def set_timing_cache(self, cache, ignore_mismatch):
            return True

        def set_compute_capability(self, target, index):
            assert index < self.num_compute_capabilities

    class ITensor:
        name = "images"

    class INetworkDefinition:
        def __init__(self, flags):
            assert major >= 10 or flags == 1, "the ONNX parser needs an explicit batch"
            self.image, self.strongly_typed = ITensor(), major >= 11 or (major == 10 and flags == 2)

        def get_input(self, index):
            return self.image

    class IOptimizationProfile:
        def set_shape(self, name, least, usual, most):
            assert all(low <= middle <= high for low, middle, high in zip(least, usual, most, strict=True))
            self.limits = least, most

    class Builder:
        create_builder_config, create_optimization_profile = IBuilderConfig, IOptimizationProfile

        def __init__(self, logger):
            driver.require_context()
            self.logger = logger

        def create_network(self, flags):
            return INetworkDefinition(flags)

        def build_serialized_network(self, network, config):
            api.builds.append(config)
            graph, flags = network.graph, {flag.name for flag in config.flags}
            quantised = any(node.op_type == "QuantizeLinear" for node in graph.graph.node)
            for broken, reason in (
                (network.strongly_typed and flags & {"FP16", "INT8"}, "a strongly typed network takes no such flag"),
                (not network.strongly_typed and quantised and "INT8" not in flags, "Q/DQ needs the INT8 flag"),
                (-1 in network.image.shape and not config.profiles, "a dynamic input needs a profile"),
                (api.cannot_build(graph), "Could not find any implementation for node"),
            ):
                if broken:
                    return self.logger.log(api.ILogger.Severity.ERROR, reason)
            graph.doc_string = json.dumps(config.profiles[0].limits if config.profiles else [network.image.shape] * 2)
            graph.graph.doc_string = " ".join(
                [*sorted(flags), *(key.name for key, on in config.previews.items() if on)]
            )
            return graph.SerializeToString()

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

    class IRuntimeConfig:
        strategy = dynamic_shapes_kernel_specialization_strategy = None

        def set_execution_context_allocation_strategy(self, strategy):
            self.strategy = strategy

    class IExecutionContext:
        def __init__(self, engine, config):
            self.engine, self.plan, self.config = engine, engine.plan, config
            self.addresses, self.shape, self.has_run, self.device_memory = {}, None, False, None
            self.has_profile = major >= 10 or engine.contexts == 0
            engine.contexts += 1

        @property
        def scratch(self):
            return driver.heap.require(self.device_memory, _SCRATCH_BYTES, ["device"]).serial

        def set_optimization_profile_async(self, index, stream):
            self.has_profile |= "PROFILE_SHARING_0806" in self.plan.built_with
            return self.has_profile and index == 0

        def set_device_memory(self, address, size):
            assert major >= 10
            assert size >= _SCRATCH_BYTES
            self.device_memory = address

        def set_input_shape(self, name, shape):
            fits = all(low <= side <= high for low, high, side in zip(*self.plan.limits, shape, strict=True))
            if not (fits and self.has_profile and name == "images"):
                return False
            self.shape, self.has_run = list(shape), False
            api.shape_changes += 1
            return True

        def get_tensor_shape(self, name):
            return self.plan.output_shapes(tuple(self.shape))[name]

        def set_tensor_address(self, name, address):
            self.addresses = self.addresses | {name: address}
            return address % 256 == 0 and name in ("images", *self.plan.outputs)

        def is_stream_capturable(self, handle):
            return "REQUIRE_USER_ALLOCATION" in self.plan.built_with

        def execute_async_v3(self, handle):
            stream, state = driver.streams[handle], (self.shape, self.addresses)
            if not (self.shape and self.device_memory and self.addresses.keys() == {"images", *self.plan.outputs}):
                return False
            assert scratch_users.setdefault(self.scratch, handle) == handle, "two streams share scratch memory"
            if stream.captured is not None:
                if api.synchronises or not self.has_run or (rtx and not self.is_stream_capturable(handle)):
                    stream.invalid = True  # a new shape's first run does work that cannot be captured
                    return False
                specialisation = rtx and self.config.dynamic_shapes_kernel_specialization_strategy
                assert not rtx or (specialisation and specialisation.name == "EAGER"), "fallback kernels were captured"
            self.has_run = True
            stream.queue(lambda: self.run(*state))
            return not api.fail_to_run

        def run(self, shape, addresses):
            if shape is not self.shape or addresses is not self.addresses:
                raise DriverError("a graph was launched after its context's shape or addresses were set again")
            assert self.scratch
            driver.heap.require(addresses["images"], np.prod(shape))
            maps = self.plan.maps(array_at(addresses["images"], shape, np.uint8))
            if api.builds_wrongly(self.plan.source):
                maps = list(map(api.damage, maps))
            outputs = _run_plugin(maps, *self.plan.plugin) if self.plan.plugin else maps
            for name, output in zip(self.plan.outputs, outputs, strict=True):
                driver.write(addresses[name], output)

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
            self.plan, self.contexts = plan, 0
            setattr(self, "device_memory_size_v2" if major >= 10 else "device_memory_size", _SCRATCH_BYTES)
            if rtx:
                self.create_runtime_config = IRuntimeConfig

        def create_execution_context(self, how):
            driver.forbid_in_capture()
            assert major >= 10
            assert getattr(how, "strategy", how).name == "USER_MANAGED"
            return IExecutionContext(self, how)

        def create_execution_context_without_device_memory(self):
            driver.forbid_in_capture()
            assert major < 11
            return IExecutionContext(self, None)

        def create_engine_inspector(self):
            return EngineInspector(self.plan.source)

    class Runtime:
        def __init__(self, logger):
            driver.require_context()

        def deserialize_cuda_engine(self, data):
            api.loads += 1
            return ICudaEngine(plan) if _knows((plan := _read_plan(data)).source) else None

    def _knows(graph):
        return graph.graph.node[-1].op_type != "TrtfacePostprocess" or api.plugins

    api.Builder, api.OnnxParser, api.Runtime, api.get_plugin_registry = Builder, OnnxParser, Runtime, IPluginRegistry
    return api


class _Plan:
    """What tests can share of a plan, which saves them seconds."""

    def __init__(self, data):
        self.source, graph = onnx.load_from_string(data), onnx.load_from_string(data)
        self.limits, self.built_with = json.loads(graph.doc_string), graph.graph.doc_string.split()
        self.outputs = [output.name for output in graph.graph.output]
        self.plugin = _take_plugin(graph)
        self.graph = with_fp16_rounding(graph)
        self.output_shapes, self._blank = map(functools.cache, (self._output_shapes, self._run_blank))

    @functools.cached_property
    def _network(self):
        return LiteralRuntime(self.graph, [output.name for output in self.graph.graph.output], 1)

    def maps(self, images):
        return self._network(images) if images.any() else self._blank(images.shape)

    def _run_blank(self, shape):
        """No face, at no cost: every warm-up runs on black."""
        shapes = self._map_shapes(shape).values()
        return [np.full(each, np.nan, np.float32) for each in shapes]

    def _output_shapes(self, shape):
        if not self.plugin:
            return self._map_shapes(shape)
        faces = (shape[0], self.plugin[1].max_faces)
        return {"boxes": (*faces, 4), "scores": faces, "counts": faces[:1], "landmarks": (*faces, 5, 2)}

    def _map_shapes(self, shape):
        graph = onnx.ModelProto()
        graph.CopyFrom(self.graph)
        for dimension, value in zip(graph.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
            dimension.dim_value = value
        outputs = onnx.shape_inference.infer_shapes(graph, data_prop=True).graph.output
        return {each.name: [side.dim_value for side in each.type.tensor_type.shape.dim] for each in outputs}


_read_plan = functools.lru_cache(maxsize=6)(_Plan)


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
    return [outputs[name] for name in ("boxes", "scores", "counts", "landmarks") if name in outputs]
