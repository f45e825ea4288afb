"""The commands that a researcher types all day: how they start, and how they look."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest
from typer.main import get_command

from condorscope.analysis.status.answer import Batch, BatchList, Trouble
from condorscope.cli.main import make_app
from condorscope.cli.quick_start import plain_arguments
from condorscope.cli.status_output import next_step, status_lines
from condorscope.cli.terminal import width_of
from condorscope.collect.direct_options import DirectOptions
from condorscope.settings.schema import Settings
from tests.support.command import COMMAND, condorscope, condorscope_json

BATCH = Batch("b", "ap", "ann", 1, "cluster:1", "done", 9, 9, *[0] * 8, None, None, None, [])


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize(
    "line",
    ["status", "status ann --json", "why --pool a --pool b 1.0", "job 1.0 --schedd ap --json"],
)
def test_a_plain_form_means_what_it_does_to_typer(line):
    name, *words = line.split()
    parsed = get_command(make_app()).commands[name].make_context(name, list(words)).params
    given = {key: list(it) if isinstance(it, tuple) else it for key, it in parsed.items() if it}
    assert plain_arguments([name, *words]) == given


@pytest.mark.parametrize("line", ["why", "why 1 2", "job 1 --schedd", "status -h", "jobs"])
def test_any_other_form_is_left_to_typer(line):
    assert plain_arguments(line.split()) is None


def test_no_settings_mean_the_settings_defaults():
    assert DirectOptions.of(Settings()) == DirectOptions.of(None)


def test_they_import_nothing_that_only_a_server_or_the_settings_need():
    modules = "cli.entry", "connection.batches", "connection.job", "analysis.workflows.why"
    modules += tuple(f"cli.commands.{name}" for name in ("status", "job", "why"))
    code = "".join(f"import condorscope.{module};" for module in modules)
    loaded = set(python(f"{code} import sys; print(*sys.modules)").stdout.split())
    assert "condorscope.analysis.why.one_job" in loaded
    heavy = {"typer", "pydantic", "httpx", "duckdb", "rich", "condorscope.sources.dagman.reader"}
    assert loaded & heavy == set()


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["time.sleep(60)", "os._exit(9)"])
def test_a_call_that_hangs_or_dies_inline_is_tried_again_with_workers(fault):
    done = python(f"""
import os, time
from condorscope.runtime import inline
inline.first_try_inline()
if inline.may_call_inline():
    inline.call_inline(lambda: {fault}, deadline=0.2)
print("inline" if inline.may_call_inline() else "with workers")
raise SystemExit(4)
""")
    assert (done.stdout, done.returncode) == ("with workers\n", 4)


def test_the_lines_fit_80_columns_whatever_the_names_and_figures():
    large = dict.fromkeys(("done", "failed", "running", "idle", "held"), 123_456)
    batches = [
        replace(BATCH, name="\N{CJK UNIFIED IDEOGRAPH-8A08}" * 90, cluster_id=123_456_789),
        replace(BATCH, total=617_280, troubles=[Trouble("held", 5, "x" * 500)], **large),
    ]
    for some in ([batches[0]], batches):
        lines = status_lines(BatchList(some, None, None, None))
        assert max(map(width_of, lines)) <= 80


def test_one_failure_among_many_shows_in_the_bar_and_gives_the_next_step():
    failed = Trouble("failed", 1, "exit code 1", "1.5")
    batch = replace(BATCH, total=10_000, done=9_999, failed=1, troubles=[failed])
    found = BatchList([batch], ["ann"], None, None)
    assert re.search(r"[#\N{FULL BLOCK}]{9}x ", status_lines(found)[2])
    assert next_step(found, False, False) == "condorscope status 1"
    assert next_step(found, True, True) == "condorscope job 1.5 --schedd ap"
    assert next_step(BatchList([BATCH], None, None, None), False, False) is None


def test_a_small_window_drops_what_has_ended_and_says_so():
    batches = [replace(BATCH, cluster_id=n, state="done" if n else "running") for n in range(20)]
    lines = status_lines(BatchList(batches, ["ann"], None, None), height=6)
    assert [line.split()[0] for line in lines[2:5]] == ["0", "18", "19"]
    assert lines[5:] == ["The window has no room for 17 more."]


def on_a_terminal(arguments, environment):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, env=os.environ | environment):
        os.close(theirs)
        output = b""
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):
            while more := screen.read(1 << 16):
                output += more
    return output.decode()


def test_the_demos_batches_add_up_and_are_coloured_only_on_a_terminal(demo):
    batches = condorscope_json("status", "--all", "--server", demo.url)["batches"]
    words = "done", "failed", "running", "idle", "held", "pending", "removed", "futile", "unknown"
    assert {batch["state"] for batch in batches} >= {"running", "stuck"}
    assert [b for b in batches if b["total"] not in (None, sum(b[word] for word in words))] == []
    arguments = "status", batches[0]["owner"], "--server", demo.url
    assert "\x1b" not in condorscope(*arguments).stdout
    assert "\x1b[" in on_a_terminal(arguments, {"TERM": "xterm", "NO_COLOR": ""})
    assert "\x1b" not in on_a_terminal(arguments, {"TERM": "xterm", "NO_COLOR": "1"})
