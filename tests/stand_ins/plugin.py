"""The real plugin, compiled for the host, and led through its whole life by cpp_plugins/host/plugin.cpp."""

from ctypes import CDLL, CFUNCTYPE, POINTER, Structure, c_char_p, c_int, c_void_p

import numpy as np

from tests.stand_ins.host import compile_for_host
from tests.stand_ins.memory import Heap, array_at
from tests.support import ROOT
from trtface.graph.writer import attributes_of

_FIELD_TYPES = {"f": 1, "i": 5}  # PluginFieldType's kFLOAT32 and kINT32, which the ONNX parser gives
_DATA_TYPES = {0: np.float32, 3: np.int32, 5: np.uint8}  # by DataType


class _Field(Structure):
    _fields_ = (("name", c_char_p), ("data", c_void_p), ("type", c_int), ("length", c_int))


class HostPlugin:
    def __init__(self, headers, folder):
        host = ROOT / "cpp_plugins/host"
        options = ["-I", host, "-isystem", headers, "-Wno-deprecated-declarations", "-Wno-unknown-pragmas"]
        self._live = CDLL(str(compile_for_host(host / "plugin.cpp", folder, *options))).live
        self._live.restype = c_char_p

    def run(self, node, maps, largest):
        """The node's outputs by name, for these maps, from a plugin that was built for the `largest` shapes."""
        attributes, heap, made = attributes_of(node), Heap(), []
        version = attributes.pop("plugin_version")
        arrays = {name: np.array(it, "f" if isinstance(it, float) else "i", ndmin=1) for name, it in attributes.items()}
        fields = [
            _Field(key.encode(), it.ctypes.data, _FIELD_TYPES[it.dtype.kind], it.size) for key, it in arrays.items()
        ]

        @CFUNCTYPE(c_void_p, c_int, c_int, POINTER(c_int))
        def allocate(kind, axes, sides):
            dtype, shape = np.dtype(_DATA_TYPES[kind]), sides[:axes]
            block = heap.allocate(dtype.itemsize * int(np.prod(shape)), "device")
            made.append(array_at(block.address, shape, dtype))
            return block.address

        shapes = [np.array(each, np.int32).ctypes for each in (largest, [each.shape for each in maps])]
        addresses = (c_void_p * len(maps))(*(each.ctypes.data for each in maps))
        names = node.op_type.encode(), version
        failed = self._live(
            *names, (_Field * len(fields))(*fields), len(fields), len(maps), *shapes, addresses, allocate
        )
        assert failed is None, failed.decode()
        heap.check_guards()
        return {name: array.copy() for name, array in zip(node.output, made[1:], strict=True)}
