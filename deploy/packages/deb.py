"""Packs a laid-out folder as a .deb."""

import hashlib
import platform
import shutil
import textwrap
from pathlib import Path

from condorscope import __version__
from deploy.packages.package import (
    OLDEST_GLIBC,
    SETTINGS_FILE,
    Package,
    run,
    trust_system_certificates,
)

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def build_deb(package: Package, release: int, root: Path, out: Path) -> Path:
    trust_system_certificates(root, "/etc/ssl/certs/ca-certificates.crt")
    version, architecture = f"{__version__}-{release}", _ARCHITECTURES[platform.machine()]
    files = sorted(path for path in root.rglob("*") if not path.is_symlink() and path.is_file())
    needs = f"libc6 (>= {OLDEST_GLIBC}), libgcc-s1, ca-certificates"
    fields = {
        "Package": package.name,
        "Version": version,
        "Architecture": architecture,
        "Section": "admin",
        "Priority": "optional",
        "Maintainer": "Condorscope <condorscope@example.org>",
        "Installed-Size": sum(path.stat().st_size // 1024 + 1 for path in files),
        "Depends": needs + ", libstdc++6, zlib1g, passwd" * package.has_server,
        "Conflicts": package.replaces,
        "Replaces": package.replaces,
        "Description": f"{package.summary}\n{textwrap.indent(package.description, ' ')}",
    }
    control = root / "DEBIAN"
    control.mkdir()
    (control / "control").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))
    sums = (f"{hashlib.md5(p.read_bytes()).hexdigest()}  {p.relative_to(root)}\n" for p in files)
    (control / "md5sums").write_text("".join(sums))
    if package.has_server:
        (control / "conffiles").write_text(f"/{SETTINGS_FILE}\n")
    for name, script in _maintainer_scripts(package).items():
        (control / name).write_text(f"#!/bin/sh\nset -e\n{script}")
        (control / name).chmod(0o755)
    built = out / f"{package.name}_{version}_{architecture}.deb"
    run("dpkg-deb", "--root-owner-group", "-Zzstd", "-z9", "--build", root, built)
    shutil.rmtree(control)
    return built


def _when(test: str, script: str) -> str:
    return f"if [ {test} ]; then\n{script}fi\n"


def _maintainer_scripts(package: Package) -> dict[str, str]:
    configured = package.script("reload") + _when('-n "$2"', package.script("restart"))
    removed = package.script("reload")
    if package.has_server:
        first_time = _when('-z "$2"', package.script("first-steps"))
        configured = package.script("account") + configured + first_time
        removed += package.script("data-stays")
    return {
        "postinst": _when('"$1" = configure', configured),
        "prerm": _when('"$1" = remove', package.script("stop")),
        "postrm": _when('"$1" = remove', removed),
    }
