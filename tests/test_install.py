"""What a user installs, away from this checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import Server
from tests.support.needs import need, program

ROOT = Path(__file__).parents[1]
UV = os.environ.get("UV") or shutil.which("uv")
PAGES = ("/", "/mosaic", "/jobs", "/map", "/workflows", "/find")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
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
    server = Server(tmp_path / "log", "--demo", "--demo-cores", 50, command=[command])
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


def test_the_systemd_unit_is_sound_and_hardened(tmp_path):
    analyze, unit = program("systemd-analyze", "systemd"), tmp_path / "condorscope.service"
    written = (ROOT / "deploy/systemd" / unit.name).read_text()
    unit.write_text(written.replace("/usr/local/bin/condorscope", "/bin/true"))
    assert unit.name not in run(analyze, "verify", unit)
    # Of 100. A unit with no hardening gets 96.
    run(analyze, "security", "--offline=true", "--threshold=25", unit)
