#!/usr/bin/env python3
"""The same as `trtface build-engine`."""

import sys

from trtface.cli.main import main

sys.exit(main(["build-engine", *sys.argv[1:]]))
