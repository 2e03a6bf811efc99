"""`trtface doctor`."""

import dataclasses
import json
from argparse import Namespace

from trtface.deploy.doctor import examine
from trtface.device.board import Board


def run(args: Namespace) -> None:
    findings = examine(Board(args.root))
    if args.json:
        print(json.dumps({each.subject: {"found": each.found, "fix": each.fix} for each in findings}))
        return
    for subject, found, fix in map(dataclasses.astuple, findings):
        print(f"{'!' if fix else ' '} {subject:14}{found}" + (f"\n{'':16}{fix}" if fix else ""))
