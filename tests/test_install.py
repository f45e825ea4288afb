"""What a user installs, away from this checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import COMMAND, Server
from tests.support.gpus import A
from tests.support.needs import conda_prefix, need, program

ROOT = Path(__file__).parents[1]
UV = os.environ.get("UV") or shutil.which("uv")
PAGES = ("/", "/mosaic", "/jobs", "/map", "/workflows", "/find")


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(params=["wheel", "git"])
def package(request, tmp_path):
    need(UV, "uv")
    if request.param == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("needs a git checkout")
        return f"git+file://{ROOT}"
    run(UV, "build", "--out-dir", tmp_path / "dist", ROOT)
    return next(tmp_path.glob("dist/*.whl"))


def test_it_installs_into_an_empty_environment_and_serves_pages_with_assets(
    package, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    run(UV, "venv", "empty")
    run(UV, "pip", "install", "--python", "empty", package)
    command = tmp_path / "empty/bin/condorscope"
    server = Server(tmp_path / "log", "--demo", "--demo-cores", 0, command=[command])
    try:
        pages = "".join(server.get(path).text for path in PAGES)
        assets = set(re.findall(r'"(/static/[^"]+)"', pages))
        own = {f"/static/{file.name}" for file in ROOT.glob("src/condorscope/web/static/*")}
        assert "/static/plotly.min.js" in assets
        assert all(server.get(asset).content for asset in assets | own)
    finally:
        server.stop()
    run(command, "monitoring", "monitoring")
    assert len(list(tmp_path.glob("monitoring/dashboards/*.json"))) == 6


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """The light install, as Python's own venv and pip make it."""
    folder = tmp_path_factory.mktemp("light")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", ROOT / "deploy/worker")
    return folder


def test_the_light_install_takes_under_60_mb_with_its_pip(light):
    assert int(run("du", "-sB1", light).split()[0]) < 60_000_000


def test_the_light_install_gives_the_same_answers(light, driver, tmp_path):
    command = light / "bin/condorscope"
    environment = os.environ | driver.environment
    cards = run(command, "gpu", "--csv", env=environment)
    assert A in cards
    assert cards == run(*COMMAND, "gpu", "--csv", env=environment)
    run(command, "gpu", "--textfile", tmp_path / "gpu.prom", env=environment)
    assert "startds" in json.loads(run(command, "who", "--json"))
    asked = "site-check", "--host=127.0.0.1", "--csv"
    ours, full = (run(*each, *asked, status=1).splitlines() for each in ([command], COMMAND))
    assert [line.split(",")[:2] for line in ours] == [line.split(",")[:2] for line in full]


def test_the_light_install_has_every_library_that_its_modules_load(light):
    package = next(light.glob("lib/*/site-packages/condorscope"))
    files = (file.relative_to(package.parent) for file in package.rglob("[a-z]*.py"))
    modules = [".".join(file.with_suffix("").parts) for file in files]
    assert "condorscope.node.gpu.listener" in modules
    run(light / "bin/python", "-I", "-c", f"import {', '.join(modules)}")


@pytest.mark.parametrize("command", ["serve", "status", "user"])
def test_the_light_install_says_what_other_commands_need(light, command):
    said = run(light / "bin/condorscope", command, status=1)
    assert f"`{command}` is not part of this light install" in said
    assert "`pip install .`" in said


def test_either_install_replaces_the_other(tmp_path):
    need(UV, "uv")
    run(UV, "venv", tmp_path)
    for project, has_serve in ((ROOT / "deploy/worker", False), (ROOT, True)) * 2:
        run(UV, "pip", "install", "--python", tmp_path, project)
        assert len(list(tmp_path.glob("lib/*/site-packages/condorscope*.dist-info"))) == 1
        run(tmp_path / "bin/condorscope", "serve", "--help", status=0 if has_serve else 1)


def test_too_old_a_python_is_named_as_the_cause(tmp_path):
    python = conda_prefix("TEST_OLD_PYTHON", "python=3.9 pip", "bin/pip") / "bin/python"
    install = python, "-m", "pip", "install", "--target", tmp_path / "target"
    said = run(*install, ROOT / "deploy/worker", status=1)
    assert "needs Python 3.11 or later, and this is Python 3.9" in said
    assert "dnf install python3.12" in said
    need(UV, "uv")
    run(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    assert "requires a different Python: 3.9" in run(*install, *tmp_path.glob("*.whl"), status=1)
    assert "needs Python 3.11" in run(python, "-Bm", "condorscope", cwd=ROOT / "src", status=1)


@pytest.mark.parametrize("name", ["condorscope.service", "condorscope-agent.service"])
def test_the_systemd_unit_is_sound_and_hardened(name, tmp_path):
    analyze, unit = program("systemd-analyze", "systemd"), tmp_path / name
    written = (ROOT / "deploy/systemd" / unit.name).read_text()
    unit.write_text(written.replace("/usr/local/bin/condorscope", "/bin/true"))
    assert unit.name not in run(analyze, "verify", unit)
    # Of 100. A unit with no hardening gets 96.
    run(analyze, "security", "--offline=true", "--threshold=25", unit)
