"""A stand-in for mainline TensorRT, whose "plan" is the ONNX graph, run on the CPU. It tests our logic only."""

import ctypes
import enum
import math
from types import SimpleNamespace

import numpy as np
import onnx

from trtface.graph.emulation import with_fp16_rounding
from trtface.graph.runtimes import LiteralRuntime


def make_tensorrt(driver, version):
    """It has only the names that this version has. `builds` records each configuration."""
    major = int(version.split(".")[0])
    api = SimpleNamespace(__version__=version, builds=[], fail_to_run=False, damage=lambda output: output)
    api.ILogger = type("ILogger", (), {"Severity": SimpleNamespace(ERROR=1)})
    creation = {"EXPLICIT_BATCH": 0} if major < 10 else {"STRONGLY_TYPED": int(major == 10)}
    api.NetworkDefinitionCreationFlag = enum.IntEnum("Creation", creation)
    api.BuilderFlag = enum.Enum("BuilderFlag", ["TF32", *(["FP16", "INT8"] if major < 11 else [])])
    api.ProfilingVerbosity = enum.Enum("Verbosity", ["DETAILED"])
    api.MemoryPoolType = enum.Enum("Pool", ["WORKSPACE"])
    if major >= 10:
        api.IProgressMonitor = object

    class Config:
        def __init__(self):
            self.flags, self.pools, self.profiles = {api.BuilderFlag.TF32}, {}, []
            self.set_flag, self.clear_flag = self.flags.add, self.flags.discard
            self.set_memory_pool_limit, self.add_optimization_profile = self.pools.__setitem__, self.profiles.append

    class Builder:
        create_builder_config = Config

        def __init__(self, logger):
            driver.require_context()

        def create_network(self, flags):
            image = SimpleNamespace(name="images")
            return SimpleNamespace(get_input=lambda index: image)

        def create_optimization_profile(self):
            return SimpleNamespace(set_shape=lambda name, least, usual, most: None)

        def build_serialized_network(self, network, config):
            api.builds.append(config)
            return network.graph

    class OnnxParser:
        def __init__(self, network, logger):
            self.network = network

        def parse(self, graph):
            self.network.graph = graph
            return major >= 10 or onnx.load_from_string(graph).opset_import[0].version <= 17

    class Context:
        def __init__(self, plan):
            self.graph, self.addresses = with_fp16_rounding(onnx.load_from_string(plan)), {}
            self.names = [output.name for output in self.graph.graph.output][::-1]
            self.network = LiteralRuntime(self.graph, self.names, 1)

        def set_input_shape(self, name, shape):
            self.shape = shape
            for dimension, value in zip(self.graph.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
                dimension.dim_value = value
            self.inferred = onnx.shape_inference.infer_shapes(self.graph, data_prop=True).graph.output
            return True

        def get_tensor_shape(self, name):
            output = next(each for each in self.inferred if each.name == name)
            return [dimension.dim_value for dimension in output.type.tensor_type.shape.dim]

        def set_tensor_address(self, name, address):
            self.addresses[name] = address
            return address % 256 == 0

        def execute_async_v3(self, stream):
            driver.streams[stream].queue(self.run)
            return not api.fail_to_run

        def run(self):
            image = np.frombuffer(ctypes.string_at(self.addresses["images"], math.prod(self.shape)), np.uint8)
            for name, output in zip(self.names, self.network(image.reshape(self.shape)), strict=True):
                driver.memcpy_htod(self.addresses[name], api.damage(output))

    class Runtime:
        def __init__(self, logger):
            driver.require_context()

        def deserialize_cuda_engine(self, plan):
            return SimpleNamespace(create_execution_context=lambda: Context(plan))

    api.Builder, api.OnnxParser, api.Runtime = Builder, OnnxParser, Runtime
    return api
