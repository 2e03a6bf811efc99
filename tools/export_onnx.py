#!/usr/bin/env python3
"""The same as `trtface export`."""

import sys

from trtface.cli.main import main

sys.exit(main(["export", *sys.argv[1:]]))
