"""TensorRT's real Python bindings, read without TensorRT, and a check of every use against them.

Run as a script with a folder that pip installed the bindings into, it prints their names and signatures.
"""

import ctypes
import enum
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_PLAIN = {"int": int, "SupportsInt": int, "SupportsIndex": int, "str": str, "bool": bool, "buffer": bytes}
_PLAIN |= {"Buffer": bytes, "Dims": tuple}


def describe(folder):
    """Libraries of empty functions let the module load, since nothing in them is called."""
    binary = next(Path(folder).glob("tensorrt_bindings/tensorrt*.so"))
    symbols = subprocess.run(["nm", "-Du", binary], capture_output=True, text=True, check=True).stdout
    source = "".join(
        f"void {name}() {{}}" for name in re.findall(r" U ((?!_?Py)\w+)$", symbols, re.M) if name[:2] != "dl"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in set(re.findall(rb"libnv\w+\.so\.\d+", binary.read_bytes())):
            path = os.path.join(scratch, name.decode())
            command = ["g++", "-shared", "-fPIC", "-x", "c", "-", b"-Wl,-soname," + name, "-o", path]
            subprocess.run(command, input=source.encode(), check=True)
            ctypes.CDLL(path)
    sys.path.insert(0, folder)
    return describe_module(importlib.import_module("tensorrt_bindings"))


def describe_module(module):
    owners = {"module": module} | {name: each for name, each in vars(module).items() if isinstance(each, type)}
    owners["Severity"] = module.ILogger.Severity
    return {name: {each: _member(owner, each) for each in dir(owner)} for name, owner in owners.items()}


def _member(owner, name):
    member = getattr(owner, name, None)
    if isinstance(member, property):
        return {"writable": member.fset is not None}
    text = (member.__init__ if isinstance(member, type) else member).__doc__ or ""
    return {"signatures": re.findall(r"^(?:\d+\. )?\w+\((.*)\) -> (.*)$", text, re.M)}


class Checked:
    """Wraps the stand-in, and fails at any name or call that the real bindings would not take."""

    def __init__(self, target, owner, real, used):
        vars(self).update(_target=target, _owner=owner, _real=real, _used=used)

    def __getattr__(self, name):
        member, value = self._find(name), getattr(self._target, name)
        if isinstance(value, enum.EnumMeta):
            return Checked(value, name, self._real, self._used)
        if name in ("ILogger", "IProgressMonitor") or not callable(value):  # the first two are subclassed
            return value

        def call(*arguments):
            returns = [result for taken, result in member["signatures"] if _accepts(taken, arguments)]
            assert returns, f"{self._owner}.{name}{arguments!r:.200} fits none of {member['signatures']}"
            result = value(*(each._target if isinstance(each, Checked) else each for each in arguments))
            kind = type(result).__name__
            if kind not in self._real:
                return result
            assert isinstance(value, type) or kind in returns[0], f"{self._owner}.{name} gives {returns[0]}"
            return Checked(result, kind, self._real, self._used)

        return call

    def __setattr__(self, name, value):
        assert self._find(name).get("writable"), f"{self._owner}.{name} cannot be set"
        setattr(self._target, name, value)

    def _find(self, name):
        assert name in self._real[self._owner], f"TensorRT has no {self._owner}.{name}"
        self._used.add(f"{self._owner}.{name}")
        return self._real[self._owner][name]


def _accepts(signature, arguments):
    parameters = [each for each in re.split(r", (?=\w+: )", signature) if each and not each.startswith("self:")]
    needed = sum(" = " not in each for each in parameters)
    return needed <= len(arguments) <= len(parameters) and all(map(_fits, parameters, arguments))


def _fits(parameter, argument):
    words = re.findall(r"\w+", parameter.partition(": ")[2].partition(" = ")[0])
    kind = argument._target if isinstance(argument, Checked) else argument
    if any(base.__name__ in words or base.__name__[1:] in words for base in type(kind).__mro__):
        return True
    return any(isinstance(kind, _PLAIN[word]) for word in words if word in _PLAIN)


if __name__ == "__main__":
    print(json.dumps(describe(sys.argv[1])))
