"""The .deb and the .rpm, installed, upgraded and removed in a clean root.

Building the server's package takes minutes. So its scripts, units and settings file are tried
around the light install, unless TEST_FULL_PACKAGE is set.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from condorscope import __version__
from condorscope.settings import presence
from condorscope.settings.schema import Settings
from deploy.packages.deb import build_deb
from deploy.packages.package import CHECKOUT, FULL, PREFIX, SETTINGS_FILE, WORKER, run
from deploy.packages.payload import lay_out
from deploy.packages.rpm import build_rpm
from deploy.packages.settings_file import commented_settings
from docs.generate import settings as reference_rows
from tests.support.clean_root import CleanRoot
from tests.support.command import Server
from tests.support.needs import need, program

IS_FULL = bool(os.environ.get("TEST_FULL_PACKAGE"))
pytestmark = pytest.mark.timeout(1800 if IS_FULL else 600)
ENABLED = "etc/systemd/system/multi-user.target.wants/condorscope.service"


@pytest.fixture(scope="module")
def tools():
    need(shutil.which("uv") and shutil.which("micromamba"), "uv and micromamba")
    program("rpmbuild", "rpm")
    program("readelf", "binutils")


@pytest.fixture(scope="module")
def built(tools, tmp_path_factory):
    """A folder with two releases in each format. The second has another settings file."""
    work = tmp_path_factory.mktemp("packages")
    package = FULL if IS_FULL else replace(FULL, project=WORKER.project)
    root = lay_out(package, work)
    for release in (1, 2):
        build_deb(package, release, root, work)
        build_rpm(package, release, root, work)
        (root / SETTINGS_FILE).write_text(commented_settings() + "## Of a later release.\n")
    yield work
    shutil.rmtree(work)


@pytest.fixture
def root(tmp_path):
    yield CleanRoot(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")


class Dpkg:
    def __init__(self, root):
        self.root = root

    def install(self, folder, release):
        file = self.root.bring(next(folder.glob(f"*-{release}_*.deb")))
        # It takes the default answer to the question about an edited file.
        return self.root.run("dpkg", "--force-confdef", "--force-unsafe-io", "--install", file)

    def verify(self):
        return self.root.run("dpkg", "--verify", "condorscope")

    def remove(self):
        return self.root.run("dpkg", "--purge", "condorscope")


class Rpm:
    def __init__(self, root):
        # The root is Debian's, so no .rpm in it provides what this one requires.
        self.rpm = "rpm", "--root", root.path, "--dbpath=/var/lib/rpm", "--nodeps"

    def install(self, folder, release):
        return run(*self.rpm, "--upgrade", *folder.glob(f"*-{release}.*.rpm"))

    def verify(self):
        return run(*self.rpm, "--verify", "condorscope")

    def remove(self):
        return run(*self.rpm, "--erase", "condorscope")


def store_jobs(root):
    ads = (
        f'GlobalJobId = "ap#{n}.0#1700000000"\nClusterId = {n}\nProcId = 0\nOwner = "jo"\n'
        "JobStatus = 4\nQDate = 1700000000\nCompletionDate = 1700000100\n***\n"
        for n in (1, 2, 3)
    )
    (root / "tmp/history").write_text("".join(ads))
    root.run("condorscope", "import", "/tmp/history", user="condorscope")


def check_server(root, log):
    """Runs the unit's command as the unit's account, with a pool that does not answer."""
    unit = (root / "usr/lib/systemd/system/condorscope.service").read_text()
    command = [*root.command("condorscope"), re.search(r"ExecStart=(\S+) serve", unit)[1]]
    server = Server(log, "--pool", "127.0.0.1:1", command=command, ready=False)
    try:
        assert sorted(job["cluster_id"] for job in server.api("jobs")["jobs"]) == [1, 2, 3]
        assert server.get("/static/plotly.min.js").content
        assert "ap" in server.get("/jobs").text
    finally:
        server.stop()


@pytest.mark.parametrize("manager", [Dpkg, Rpm])
def test_it_is_installed_upgraded_and_removed_and_the_data_stays(manager, built, root, tmp_path):
    manager, settings, home = manager(root), root / SETTINGS_FILE, root / "var/lib/condorscope"
    assert "systemctl enable --now condorscope" in manager.install(built, 1)
    assert root.asked_of_systemd() == "daemon-reload\n"
    assert root.run("stat", "-c", "%U %a", "/var/lib/condorscope") == "condorscope 700\n"
    assert root.run("condorscope", "--version", user="nobody") == f"condorscope {__version__}\n"
    assert manager.verify() == ""
    units = (f"/usr/lib/systemd/system/{name}" for name in FULL.units)
    assert "condorscope" not in root.run("systemd-analyze", "verify", *units)
    root.run("systemctl", "enable", "condorscope")
    settings.write_text(edited := settings.read_text().replace("#interval = 15", "interval = 20"))
    root.run("touch", "/var/lib/condorscope/kept", user="condorscope")
    if IS_FULL:
        store_jobs(root)
        check_server(root, tmp_path / "log")

    assert "enable --now" not in manager.install(built, 2)
    asked = root.asked_of_systemd()
    assert "try-restart condorscope.service" in asked
    assert "stop" not in asked
    assert (root / ENABLED).is_symlink()
    assert settings.read_text() == edited
    assert "startds" in json.loads(root.run("condorscope", "who", "--json"))
    if IS_FULL:
        check_server(root, tmp_path / "log")

    assert "data stays in /var/lib/condorscope" in manager.remove()
    assert "stop condorscope.service" in root.asked_of_systemd()
    assert not any(os.path.lexists(root / p) for p in (PREFIX, "usr/bin/condorscope", ENABLED))
    assert (home / "kept").exists()
    if IS_FULL:
        manager.install(built, 2)
        check_server(root, tmp_path / "log")


def test_the_workers_package_is_small_and_stands_alone(tools, root, built, tmp_path):
    command = sys.executable, "-m", "deploy.packages", "--worker", "--format=deb", "--out", tmp_path
    subprocess.run(command, cwd=CHECKOUT, check=True)
    Dpkg(root).install(tmp_path, 1)
    # The light install, and 42 MB of Python.
    assert int(root.run("du", "-sB1", f"/{PREFIX}").split()[0]) < 80_000_000
    assert "condorscope" not in (root / "etc/passwd").read_text()
    assert "NVML Shared Library Not Found" in root.run("condorscope", "gpu", status=1)
    checked = root.run("condorscope", "site-check", "--host=127.0.0.1", "--json", status=1)
    assert json.loads(checked)["checks"][0]["status"] == "pass"
    # A user's own libraries do not stand in for the package's.
    (root / "tmp/psutil.py").write_text("raise SystemExit(9)")
    root.run("env", "PYTHONPATH=/tmp", "condorscope", "who", user="nobody")
    count = "import ssl; print(ssl.create_default_context().cert_store_stats()['x509_ca'])"
    trusted = (root / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERT")
    assert int(root.run(f"/{PREFIX}/bin/python3", "-c", count)) == trusted

    Dpkg(root).install(built, 1)
    state = root.run("dpkg-query", "--show", "-f", "${db:Status-Status}", "condorscope-worker")
    assert state == "config-files"


def test_nothing_built_names_this_machine_or_needs_a_newer_system_than_el8(built):
    files = [p for p in (built / "root").rglob("*") if not p.is_symlink() and p.is_file()]
    own = [str(folder).encode() for folder in (built, CHECKOUT / "src", sys.prefix)]
    own.append(f"file://{CHECKOUT}".encode())
    binaries = []
    for path in files:
        content = path.read_bytes()
        assert not any(folder in content for folder in own), path
        binaries += [path] * content.startswith(b"\x7fELF")
    assert str(built) not in run("rpm", "-qp", "--xml", *built.glob("*-1.*.rpm"))
    needs = re.findall(r"Name: (\w+)_([0-9.]+) +Flags", run("readelf", "-VW", *binaries))
    el8 = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 25), "CXXABI": (1, 3, 11)}
    for library, newest in el8.items():
        wanted = [tuple(map(int, number.split("."))) for name, number in needs if name == library]
        assert wanted or library != "GLIBC"
        assert all(version <= newest for version in wanted), library


def test_the_settings_file_sets_nothing_and_lists_every_setting_with_its_default():
    text = commented_settings()
    assert tomllib.loads(text) == {}
    table, listed = "", set()
    for line in text.splitlines():
        if heading := re.fullmatch(r"#\[+([\w.]+)\]+", line):
            table = heading[1] + "."
            listed |= {heading[1].removesuffix(".NAME")}
        elif setting := re.match(r"#(\w+) = ", line):
            listed.add(table + setting[1])
    assert listed >= set(re.findall(r"^\| `([\w.]+)`", "\n".join(reference_rows()), re.M))
    # Tables that can be repeated have no default.
    single = re.sub(r"^#(\[\[|\[rules).*?(?=^#\[|\Z)", "", text, flags=re.M | re.S)
    uncommented = re.sub(r"^#(?!#|.*\.\.\.$)", "", single, flags=re.M)
    given = Settings.model_validate(tomllib.loads(uncommented))
    assert given.model_fields_set >= {"interval", "notify", "demo"}
    assert given.model_dump() == Settings().model_dump()


def test_the_untouched_settings_file_does_not_slow_commands_down(tmp_path, monkeypatch):
    monkeypatch.delenv("CONDORSCOPE_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(presence, "SYSTEM_FILE", file := Path(tmp_path, "config.toml"))
    file.write_text(commented_settings())
    assert presence.settings_if_any({}, None) is None
    file.write_text(commented_settings().replace("#interval = 15", "interval = 20"))
    assert presence.settings_if_any({}, None).interval == 20
