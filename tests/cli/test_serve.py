import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, free_port


@pytest.mark.parametrize("configuration", ["ONLY_ENV", "/no/such/file"])
def test_with_no_pool_it_names_both_ways_on(configuration):
    said = condorscope("serve", environment={"CONDOR_CONFIG": configuration}, status=1).stderr
    assert all(words in said for words in ("No pool found", "--pool", "--demo"))


def test_listening_beyond_loopback_needs_an_access_setting():
    said = condorscope("serve", "--demo", "--listen", "0.0.0.0:0", status=2).stderr
    assert "--access metrics" in said


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        said = condorscope("serve", "--demo", "--listen", listen, status=1).stderr
    assert "another program has that port" in said


def test_a_pool_that_never_answered_has_no_totals(serve):
    scrape = serve("--pool", f"127.0.0.1:{free_port()}").scrape()
    assert (scrape.value("pool_up"), scrape.value("schedd_allusers_up")) == (0, 0)
    assert scrape.value("jobs_running") is None


def test_sigterm_ends_it_cleanly(serve):
    server = serve("--demo", "--demo-cores", 50)
    workers = server.process.children()
    server.process.terminate()
    assert server.process.wait(30) == 0
    assert workers
    assert not any(worker.is_running() for worker in workers)


def test_doctor_tells_the_causes_apart():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pools = {
            f"127.0.0.1:{free_port()}": "refused",
            f"127.0.0.1:{silent.getsockname()[1]}": "timed_out",
            # Too long for a DNS label, so no resolver is asked.
            "x" * 70 + ".invalid": "name_lookup",
        }
        flags = [f"--pool={pool}" for pool in pools]
        checks = condorscope_json("doctor", *flags, "--deadline", 4, status=1)["checks"]
    assert {check["name"]: check["cause"] for check in checks} == pools
    assert all(check["advice"] for check in checks)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ('[rules.Own]\njobs = "Owner =="', "rules.Own"),
        ('[digest]\nurls = ["slak://a"]', "digest.urls"),
    ],
)
def test_doctor_refuses_the_settings_that_serve_would(tmp_path, written, said):
    (tmp_path / "site.toml").write_text(written)
    assert said in condorscope("doctor", "--config", tmp_path / "site.toml", status=2).stderr


def test_doctor_with_no_configuration():
    assert "no configuration" in condorscope("doctor", status=1).stdout


def test_a_source_that_stays_down_is_logged_once_with_its_cause(serve):
    server = serve("--pool", address := f"127.0.0.1:{free_port()}", "--interval", 0.1)
    times = set()
    eventually(
        lambda: len(times.add(server.api("status")["sources"][1]["query_seconds"]) or times) > 4
    )
    said = [line for line in server.log.read_text().splitlines() if "is down" in line]
    assert len(said) == 1
    assert f"Collector {address} is down: connection refused" in said[0]


@pytest.mark.parametrize(("typed", "offered"), [("se", "serve"), ("serve --dem", "--demo")])
def test_bash_completes_commands_and_flags(typed, offered):
    words = ["condorscope", *typed.split()]
    script = f"""
        source <(condorscope --show-completion; true)
        COMP_WORDS=({" ".join(words)}) COMP_CWORD={len(words) - 1}
        $(complete -p condorscope | grep -o '_condorscope\\w*') condorscope
        echo "${{COMPREPLY[0]}}"
    """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(["bash", "-c", script], capture_output=True, env={"PATH": path})
    assert done.stdout.decode().strip() == offered, done.stderr
