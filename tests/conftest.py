import compileall
import itertools
import os
import subprocess
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.sources.classad.bulk_evaluation import settled_values
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.opensearch.store import OpenSearchStore
from tests.support import pool as real_pool
from tests.support.command import Server
from tests.support.gpus import Driver
from tests.support.needs import eventually, need, program
from tests.support.opensearch import OpenSearch

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
expect.set_options(timeout=30_000)


def pytest_sessionstart():
    # With PYTHONDONTWRITEBYTECODE set, each process of the product would compile it again.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_releases"):
        metafunc.parametrize("release", list(real_pool.SUITES), indirect=True, scope="module")


def _group_of(item):
    """With its place: what mostly waits goes first, beside what shares one costly server."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if item.path.parent.name == "real_pool":
        return 1, f"real_pool.{item.path.stem}.{parameters.get('release', real_pool.NEWEST)}"
    if "opensearch" in item.fixturenames or parameters.get("store") == "opensearch_store":
        return 0, "opensearch"
    return 2, "demo" if "demo" in item.fixturenames else item.path.stem


def _is_quick(item):
    """It needs no service and no other program, and its file starts no command or server."""
    fixtures = {"serve", "browser", "new_pool", "small_disk", "corpus", "driver"}
    helpers = {"condorscope", "condorscope_json", "Server", "program", "conda_prefix"}
    return (
        _group_of(item) == (2, item.path.stem)
        and fixtures.isdisjoint(item.fixturenames)
        and helpers.isdisjoint(vars(item.module))
        and not item.get_closest_marker("slow")
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=_group_of)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)[1]))
        if _is_quick(item):
            item.add_marker(pytest.mark.quick)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # A server that waits for a core calls its figures stale, so real pools go first.
    with suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, 0 if item.path.parent.name == "real_pool" else 5)


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_this_machine():
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ:
            if name.startswith(("CONDORSCOPE_", "_CONDOR_")):
                patch.delenv(name)
        patch.setenv("CONDOR_CONFIG", "ONLY_ENV")
        patch.setenv("CONDORSCOPE_CONFIG", os.devnull)
        yield


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))


@pytest.fixture(scope="session")
def opensearch():
    with OpenSearch() as server:
        yield server


@pytest.fixture
def prefix(opensearch):
    """Of this test's own indices."""
    yield (name := f"t{uuid.uuid4().hex[:8]}")
    opensearch.forget(name)


@pytest.fixture
def embedded(tmp_path):
    with EmbeddedStore(DataFolder(tmp_path / "store")) as opened:
        yield opened


@pytest.fixture
def opensearch_store(request, tmp_path, opensearch, prefix):
    # Mapping the attributes' fields takes a second in each new index.
    settle = settled_values if request.node.get_closest_marker("indexes_attributes") else None
    with OpenSearchStore(
        DataFolder(tmp_path / "opensearch_store"),
        Endpoint(opensearch.url),
        prefix,
        settle=settle,
    ) as opened:
        yield opened


@pytest.fixture(params=["embedded", "opensearch_store"])
def store(request):
    """Every test that takes this is part of the contract that both stores keep."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def corpus():
    """Files from real pools. They belong to other projects, so they are kept outside this one."""
    folder = Path(os.environ.get("TEST_CORPUS", Path(__file__).parents[2] / "shared/corpus"))
    if not folder.is_dir():
        pytest.skip("needs files from real pools, in the folder that TEST_CORPUS names")
    return folder


@pytest.fixture(scope="module")
def release(request):
    """The newest HTCondor. For a test that is marked `both_releases`, the oldest too."""
    return getattr(request, "param", real_pool.NEWEST)


@pytest.fixture(scope="module")
def new_pool(release):
    install = f"POOL_SUITE={real_pool.SUITES[release]} tests/support/real-pool install"
    need(real_pool.can_run(release), f"root, and HTCondor from `{install}`")
    return partial(real_pool.RealPool, release=release)


@pytest.fixture
def serve(tmp_path):
    servers, numbers = [], itertools.count()

    def start(*arguments, **options):
        servers.append(Server(tmp_path / f"server{next(numbers)}.log", *arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    log = tmp_path_factory.mktemp("demo") / "server.log"
    server = Server(log, "--demo", "--demo-cores", 400, "--interval", 10)
    try:
        eventually(lambda: server.api("status")["history"]["behind"] == [], 240)
        eventually(lambda: server.api("problems", rule="HTCondorScheddDown")["problems"], 240)
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def browser():
    path = program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def axe():
    script = Path(os.environ.get("TEST_AXE", "/nonexistent"), "node_modules/axe-core/axe.min.js")
    need(script.exists(), "axe-core: `npm install --prefix DIR axe-core`, and TEST_AXE=DIR")
    return script.read_text()


@pytest.fixture
def page(browser, serve):
    """Fails the test on a console error, or a request that leaves loopback.

    It takes `serve` so as to close before the servers stop.
    """
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    page = context.new_page()
    page.complaints = complaints = []
    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    own = ("http://127.0.0.1", "https://127.0.0.1", "data:", "blob:")
    page.on("request", lambda asked: asked.url.startswith(own) or complaints.append(asked.url))
    yield page
    context.close()
    assert complaints == []


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk]
    need(
        subprocess.run(command, capture_output=True).returncode == 0, "root, to mount a small disk"
    )
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def driver(tmp_path):
    return Driver(tmp_path / "driver")
