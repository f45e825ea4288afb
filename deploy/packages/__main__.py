"""Builds packages into dist/: `uv run python -m deploy.packages`."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.packages.deb import build_deb
from deploy.packages.package import FULL, WORKER
from deploy.packages.payload import lay_out
from deploy.packages.rpm import build_rpm

_BUILDERS = {"deb": build_deb, "rpm": build_rpm}
# Each program that a build runs, with where to get it.
_ALWAYS_NEEDED = {
    "uv": "pip install uv",
    "micromamba": "see https://mamba.readthedocs.io/",
    "readelf": "the package binutils",
    "strip": "the package binutils",
}
_NEEDED_FOR = {
    "deb": {"dpkg-deb": "the package dpkg; or give --format rpm"},
    "rpm": {"rpmbuild": "Debian's package rpm, or EL's rpm-build; or give --format deb"},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m deploy.packages", description="Build packages that bring their own Python."
    )
    add = parser.add_argument
    add("--worker", action="store_true", help="Build the light package, for workers.")
    add("--format", choices=_BUILDERS, help="Build only this one. By default, both.")
    add("--release", type=int, default=1, metavar="N", help="Raise it to build a version again.")
    add("--out", type=Path, default=Path("dist"), metavar="DIR", help="By default, dist.")
    return parser


def _require_programs(formats: list[str]) -> None:
    needed = dict(_ALWAYS_NEEDED)
    for name in formats:
        needed |= _NEEDED_FOR[name]
    if missing := [f"{name} ({how})" for name, how in needed.items() if not shutil.which(name)]:
        sys.exit(f"The build needs {', '.join(missing)}.")


def main() -> None:
    given = _parser().parse_args()
    formats = [given.format] if given.format else list(_BUILDERS)
    _require_programs(formats)
    package = WORKER if given.worker else FULL
    os.umask(0o022)
    given.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="condorscope-build-") as work:
        root = lay_out(package, Path(work))
        for name in formats:
            print(_BUILDERS[name](package, given.release, root, given.out))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stdout}{error.stderr}The build failed, in {error.cmd[0]}.")
