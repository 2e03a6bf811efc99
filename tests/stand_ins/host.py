"""Compiling the CUDA sources for this machine's CPU."""

import shutil
import subprocess

from tests.support import lacking


def compile_for_host(source, folder, *options):
    if shutil.which("g++") is None:
        lacking("g++")
    library = folder / f"{source.stem}.so"
    # Or the first library that is loaded would lend its static variables to all the others.
    command = ["g++", "-std=c++17", "-shared", "-fPIC", "-fno-gnu-unique", *options, source, "-o", library]
    subprocess.run(command, check=True)
    return library
