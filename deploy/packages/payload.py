"""Lays out a package's files in a folder, as they will be installed."""

import platform
import shutil
from pathlib import Path

from deploy.packages.interpreter import PYTHON, VERSION, install_interpreter
from deploy.packages.package import CHECKOUT, OLDEST_GLIBC, PREFIX, SETTINGS_FILE, Package, run
from deploy.packages.settings_file import commented_settings

_COMMAND = f"""#!/{PREFIX}/bin/{PYTHON}
from condorscope.cli.entry import main

main()
"""
_COPYRIGHT = f"""
The package includes Python and libraries that have licences of their own. These are in
/{PREFIX}/licenses, and in the *.dist-info folders of
/{PREFIX}/lib/{PYTHON}/site-packages.
"""


def lay_out(package: Package, work: Path) -> Path:
    """Returns a new folder in `work` that stands for the root of the file system."""
    root = work / "root"
    python = install_interpreter(root / PREFIX, work)
    _install_project(package, root / PREFIX / "lib" / PYTHON / "site-packages", work)
    # Users cannot write bytecode there, and what root wrote would outlast the package.
    # A hash stays valid when packing rounds the files' times.
    run(
        *(python, "-B", "-m", "compileall", "-qf", "-j0", "--invalidation-mode=checked-hash"),
        *("-s", root, "-p", "/", root / PREFIX / "lib" / PYTHON),
    )
    _write(root / "usr/bin/condorscope", _COMMAND).chmod(0o755)
    for name in package.units:
        unit = (CHECKOUT / "deploy/systemd" / name).read_text()
        _write(root / "usr/lib/systemd/system" / name, unit.replace("/usr/local/bin", "/usr/bin"))
    documents = root / "usr/share/doc" / package.name
    _write(documents / "copyright", (CHECKOUT / "LICENSE").read_text() + _COPYRIGHT)
    if package.has_server:
        _write(root / SETTINGS_FILE, commented_settings())
        # The admin's own copy is not brought up to date once it has been edited.
        _write(documents / "config.toml", commented_settings())
        shutil.copy(CHECKOUT / "README.md", documents)
        shutil.copytree(
            CHECKOUT / "docs", documents / "docs", ignore=shutil.ignore_patterns("*.py*")
        )
    # Whatever the modes in the checkout, the caches and the wheels were.
    run("chmod", "-R", "u=rwX,go=rX", root)
    return root


def _install_project(package: Package, libraries: Path, work: Path) -> None:
    run("uv", "build", "--wheel", "--out-dir", work, package.project)
    wheels_for = f"{platform.machine()}-manylinux_{OLDEST_GLIBC.replace('.', '_')}"
    run(
        *("uv", "pip", "install", "--target", libraries, "--link-mode=copy", "--no-build"),
        *("--python-version", VERSION, "--python-platform", wheels_for, *work.glob("*.whl")),
    )
    # These name the folders of the build.
    shutil.rmtree(libraries / "bin")
    for name in (".lock", "*.dist-info/direct_url.json", "*.dist-info/uv_cache.json"):
        for path in libraries.glob(name):
            path.unlink()


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
