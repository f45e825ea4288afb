"""A stand-in for nvidia-smi, since the tests have no GPU."""

import os

from tests.support.command import condorscope

A, B = (f"GPU-{digit * 8}-0000-0000-0000-000000000000" for digit in "ab")
_SCRIPT = """#!/bin/sh
cd "$(dirname "$0")"
case $1 in
    --query-gpu=uuid,index*) . ./before; cat cards ;;
    --query-gpu=*) cat health ;;
    --query-compute-apps=*) cat processes ;;
    -L) cat listing ;;
esac
"""


def card_row(uuid=A, index=0, total=81559, free=4096, used=77000, busy=93, name="NVIDIA H100"):
    return f"{uuid}, {index}, {total}, {free}, {used}, {busy}, 61, 410.25, {name}\n"


class Driver:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "nvidia-smi").write_text(_SCRIPT)
        (folder / "nvidia-smi").chmod(0o755)
        # It comes first on the import path, so that a real driver is not asked.
        (folder / "pynvml.py").write_text("raise SystemExit('no library')")
        self.environment = {"PATH": f"{folder}:{os.environ['PATH']}", "PYTHONPATH": str(folder)}
        self.says(cards=card_row(), before="", health="", processes="", listing="")

    def says(self, **answers):
        for name, answer in answers.items():
            (self.folder / name).write_text(answer)

    def gpu(self, *arguments, status=0):
        return condorscope("gpu", *arguments, environment=self.environment, status=status)
