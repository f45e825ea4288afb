"""Makes the packages' own Python, from conda-forge's build.

Distributions differ in their Python, and EL9's is too old. conda-forge's runs on all of them, and
can be made for another place than the one that it is unpacked in.
"""

import json
import re
import shutil
from pathlib import Path

from deploy.packages.package import OLDEST_GLIBC, PREFIX, run

# The version that the tests run on.
VERSION = "3.11"
PYTHON = f"python{VERSION}"
_UNUSED = (
    *("site-packages", "__pycache__", "test", "config-*", "*.orig", "ensurepip", "venv"),
    *("idlelib", "tkinter", "_tkinter.*", "turtle*", "lib2to3", "distutils", "pydoc_data"),
    *("curses", "_curses*", "readline.*", "nis.*", "_crypt.*", "_test*", "_ctypes_test.*", "xx*"),
    *("sqlite3", "_sqlite3.*"),
)


def install_interpreter(prefix: Path, work: Path) -> Path:
    """Puts a trimmed Python into `prefix`, and returns its program."""
    whole = work / "conda"
    run(
        *("env", f"CONDA_OVERRIDE_GLIBC={OLDEST_GLIBC}", "micromamba", "create", "--yes"),
        *("--quiet", "--no-pyc", "--override-channels", "--channel", "conda-forge"),
        *("--prefix", whole, "--relocate-prefix", f"/{PREFIX}", f"python={VERSION}"),
    )
    program = prefix / "bin" / PYTHON
    program.parent.mkdir(parents=True)
    shutil.copy(whole / "bin" / PYTHON, program)
    program.with_name("python3").symlink_to(PYTHON)
    standard = prefix / "lib" / PYTHON
    shutil.copytree(whole / "lib" / PYTHON, standard, ignore=shutil.ignore_patterns(*_UNUSED))
    binaries = [program, *standard.glob("lib-dynload/*.so")]
    libraries = _copy_libraries(binaries, whole / "lib", prefix / "lib")
    run("strip", "--strip-unneeded", *binaries, *libraries)
    _copy_licences(whole, [program, *libraries], prefix)
    # With this file, Python ignores PYTHONPATH and ~/.local, where a user may have another numpy.
    folders = (f"../lib/{PYTHON}/{name}\n" for name in ("", "lib-dynload", "site-packages"))
    program.with_name(f"{PYTHON}._pth").write_text("".join(folders))
    return program


def _copy_libraries(binaries: list[Path], source: Path, target: Path) -> list[Path]:
    """Copies the shared libraries that the binaries need, and those that these need in turn."""
    copied = []
    while binaries:
        needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", run("readelf", "--dynamic", *binaries)))
        new = [name for name in needed if (source / name).exists() and not (target / name).exists()]
        binaries = [Path(shutil.copy(source / name, target)) for name in new]
        copied += binaries
    return copied


def _copy_licences(whole: Path, shipped: list[Path], prefix: Path) -> None:
    """Keeps the licence of each conda package that a file was taken from, under its version."""
    names = {str(path.relative_to(prefix)) for path in shipped}
    for record in whole.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if names.intersection(package["files"]):
            shutil.copytree(
                Path(package["extracted_package_dir"], "info/licenses"),
                prefix / "licenses" / f"{package['name']}-{package['version']}",
            )
