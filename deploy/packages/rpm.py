"""Packs a laid-out folder as an .rpm."""

import platform
import shutil
from pathlib import Path

from condorscope import __version__
from deploy.packages.package import (
    OLDEST_GLIBC,
    PREFIX,
    SETTINGS_FILE,
    Package,
    run,
    trust_system_certificates,
)

_MACROS = (
    # The files are final. rpmbuild would strip the wheels' libraries, which breaks them.
    "__os_install_post %{nil}",
    "debug_package %{nil}",
    "_build_id_links none",
    "_binary_payload w9.zstdio",
    "_buildhost localhost",
)


def build_rpm(package: Package, release: int, root: Path, out: Path) -> Path:
    trust_system_certificates(root, "/etc/pki/tls/certs/ca-bundle.crt")
    top = root.with_name("rpmbuild")
    top.mkdir(exist_ok=True)
    (top / "package.spec").write_text(_spec(package, release))
    macros = (*_MACROS, f"_topdir {top}", f"_rpmdir {top}/RPMS", f"payload {root}")
    run("rpmbuild", "-bb", *(f"--define={macro}" for macro in macros), top / "package.spec")
    name = f"{package.name}-{__version__}-{release}.{platform.machine()}.rpm"
    return Path(shutil.move(top / "RPMS" / platform.machine() / name, out / name))


def _when(test: str, script: str) -> str:
    """In a scriptlet, $1 is how many versions of the package are left after this step."""
    return f"if [ $1 {test} ]; then\n{script}fi\n"


def _spec(package: Package, release: int) -> str:
    needs = f"Requires: glibc >= {OLDEST_GLIBC}, libgcc_s.so.1()(64bit), ca-certificates"
    installed, removed, settings = package.script("reload"), "", ""
    if package.has_server:
        needs += ", libstdc++.so.6()(64bit), libz.so.1()(64bit)\nRequires(post): shadow-utils"
        first_time = _when("-eq 1", package.script("first-steps"))
        installed = package.script("account") + installed + first_time
        removed = _when("-eq 0", package.script("data-stays"))
        settings = f"%dir /etc/condorscope\n%config(noreplace) /{SETTINGS_FILE}"
    return f"""\
Name: {package.name}
Version: {__version__}
Release: {release}
Summary: {package.summary}
License: MIT
Group: Applications/System
# Its libraries are its own: it must neither offer them to other packages nor ask for them.
AutoReqProv: no
{needs}
Conflicts: {package.replaces}

%description
{package.description}

%install
cp -al %{{payload}}/. %{{buildroot}}

%post
{installed}
%preun
{_when("-eq 0", package.script("stop"))}
%postun
{package.script("reload")}{_when("-ge 1", package.script("restart"))}{removed}
%files
/usr/bin/condorscope
/{PREFIX}
/usr/lib/systemd/system/*
%doc /usr/share/doc/{package.name}
{settings}
"""
