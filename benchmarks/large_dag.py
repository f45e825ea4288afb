"""A finished DAG of 100,000 nodes, with its logs: `dag`, and its grid in Chromium.

uv run python -m benchmarks.large_dag
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measure import MB, Results, seconds_of, wait_until_quiet
from tests.support.ads import as_history, finished
from tests.support.command import COMMAND, Server, condorscope
from tests.support.needs import free_port

NODES, WIDE = 100_000, 10_000
EVENTS = """\
000 ({n}.000.000) {t0} Job submitted from host: <10.0.0.1:9618?addrs=10.0.0.1-9618&alias=ap>
    DAG Node: {name}
...
001 ({n}.000.000) {t1} Job executing on host: <10.0.0.2:9618?addrs=10.0.0.2-9618&alias=node2>
\tSlotName: slot1_1@node2
\tCpus = 1
\tMemory = 2048
...
005 ({n}.000.000) {t2} Job terminated.
\t(1) Normal termination (return value 0)
{usage}\tPartitionable Resources :    Usage  Request Allocated
\t   Cpus                 :     0.99        1         1
\t   Memory (MB)          :      900     2048      2048
\t   TimeExecute (s)      :      200
\t   TimeSlotBusy (s)     :      204
...
"""
USAGE = "\t\tUsr 0 00:03:00, Sys 0 00:00:02  -  Run Remote Usage\n" * 4 + "\t0  -  Run Bytes\n" * 4
OUT = """\
{s} Submitting HTCondor Node {name} job(s)...
{s} Submitting node {name} from file step.sub using direct job submission
{s} \tassigned HTCondor ID ({n}.0.0)
{s} Event: ULOG_SUBMIT for HTCondor Node {name} ({n}.0.0) {{{s}}}
{s} Number of idle job procs: 1
{s} Event: ULOG_EXECUTE for HTCondor Node {name} ({n}.0.0) {{{s}}}
{s} Number of idle job procs: 0
{s} Event: ULOG_JOB_TERMINATED for HTCondor Node {name} ({n}.0.0) {{{s}}}
{s} Node {name} job proc ({n}.0.0) completed successfully.
{s} Node {name} job completed
"""


def write_dag(path: Path) -> None:
    names = [f"stage{n // WIDE}_{n}" for n in range(NODES)]
    first = time.time() - 2 * NODES

    def stamp(seconds: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
        return time.strftime(form, time.localtime(first + seconds))

    with (
        path.open("w") as dag,
        open(f"{path}.nodes.log", "w") as log,
        open(f"{path}.dagman.out", "w") as out,
    ):
        short = "%m/%d/%y %H:%M:%S"
        out.write(f"{stamp(0, short)} ** condor_scheduniv_exec.1.0 (CONDOR_DAGMAN) STARTING UP\n")
        for n, name in enumerate(names):
            dag.write(f'JOB {name} step.sub\nVARS {name} part="{n}"\nRETRY {name} 2\n')
            dag.write(f"PARENT {names[n - WIDE]} CHILD {name}\n" if n >= 2 * WIDE else "")
            times = {"t0": stamp(n), "t1": stamp(n + 20), "t2": stamp(n + 220 + n % 50)}
            log.write(EVENTS.format(n=n + 2, name=name, usage=USAGE, **times))
            out.write(OUT.format(n=n + 2, name=name, s=stamp(n, short)))
        dag.write(f"PARENT {' '.join(names[:WIDE])} CHILD {' '.join(names[WIDE : 2 * WIDE])}\n")
        out.write(f"{stamp(NODES + 300, short)} **** (condor_DAGMAN) pid 1 EXITING WITH STATUS 0\n")


def main() -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_dag(path := folder / "large.dag")
        with (folder / "answer").open("w") as answer:
            started = time.perf_counter()
            process = subprocess.Popen([*COMMAND, "dag", path, "--json"], stdout=answer)
            memory = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
            seconds = time.perf_counter() - started
        assert json.loads((folder / "answer").read_text())["by_status"]["done"] == NODES
        results.report("dag, from the files", f"{seconds:.1f} s", "10 s", seconds < 10)
        results.report("Its peak memory", f"{memory / MB:.0f} MB", "1 GB", memory < 1000 * MB)

        dagman = finished(
            1, JobUniverse=7, Cmd="condor_dagman", Iwd=name, Arguments="-Dag large.dag"
        )
        condorscope("import", "--data", folder / "data", stdin=as_history([dagman]).encode())
        (folder / "site.toml").write_text(
            f'[files]\nfolders = ["{name}"]\naccounts.alice = "{os.getuid()}"'
        )
        options = ("--data", folder / "data", "--config", folder / "site.toml")
        server = Server(folder / "log", *options, "--pool", f"127.0.0.1:{free_port()}")
        try:
            first = seconds_of(lambda: server.get("/workflows/ap/dag:1"))
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(
                    executable_path=shutil.which("chromium")
                ).new_page()
                wait_until_quiet(server.process)
                drawn = []
                for _ in range(3):
                    page.goto(server.url + "/workflows/ap/dag:1")
                    drawn.append(
                        float(page.locator("#grid[data-drawn]").get_attribute("data-drawn"))
                    )
                assert page.locator("#nodes-done").inner_text() == f"{NODES:,}"
        finally:
            server.stop()
    results.report("Its page, with the first reading", f"{first:.1f} s")
    results.report(
        "Its grid, once read, slowest of 3", f"{max(drawn):.0f} ms", "2 s", max(drawn) < 2000
    )
    return results.missed


if __name__ == "__main__":
    sys.exit(main())
