"""The real DAGMan runs generated DAGs, and our states, attempts and totals must be its own.

TEST_DAG_SEEDS, such as 0-199 or 32,44, runs more of them.
"""

import json
import os
import re
import shutil
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from condorscope.analysis.workflows.summary import summarize
from condorscope.outputs.exports import compact_json
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.files.user_files import OwnFiles
from tests.support import dagman_account as dagman
from tests.support.command import Server
from tests.support.dag_generator import generate
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1

RANGES = [part.split("-") for part in os.environ.get("TEST_DAG_SEEDS", "0-3").split(",")]
SEEDS = [seed for own in RANGES for seed in range(int(own[0]), int(own[-1]) + 1)]
AT_ONCE, PATIENCE = 8, 240
SETTINGS = """
NUM_CPUS = 66
SLOT_TYPE_1 = cpus=64, memory=28672, disk=80%, gpus=100%
JOB_DEFAULT_REQUESTDISK = 1024
NEGOTIATOR_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
SCHEDULER_UNIVERSE_COOL_DOWN_DURATION = 0
DAGMAN_QUEUE_UPDATE_INTERVAL = 2
"""
pytestmark = [pytest.mark.both_releases, pytest.mark.timeout(900)]


def from_files(reader):
    return json.loads(compact_json(summarize(reader.read(), time.time())))


class Trial:
    def __init__(self, pool, servers, seed, scratch):
        self.pool, self.servers, self.scratch = pool, servers, scratch
        self.folder = pool.work / f"seed{seed}"
        self.case = generate(seed, pool.release, self.folder)
        for name, text in self.case.files.items():
            pool.write(self.folder / name, text, 0o755)
        # One reader follows it all along, as the server's and `dag --watch` do.
        self.reader = DagReader(OwnFiles(), str(self.folder / "main.dag"))
        self.out, self.runs = self.folder / "main.dag.dagman.out", []

    def submit(self, *options):
        words = " ".join([*self.case.options, *options, *self.case.dags])
        said = self.pool.run(
            "sh", "-c", f"cd {self.folder}; condor_submit_dag {words}", owner="dana"
        )
        self.runs.append(int(re.search(r"cluster (\d+)", said)[1]))

    def has_ended(self):
        log = (self.folder / "main.dag.dagman.log").read_text()
        return bool(re.search(rf"^00[59] \(0*{self.runs[-1]}\.", log, re.MULTILINE))

    def was_cut_short(self):
        return bool(re.search("ABORT exit|SIGUSR1", self.out.read_text()))

    def is_at_the_gate(self):
        statuses = dagman.node_statuses(self.folder / "status")
        busy = {n.rpartition(".")[2] for n, s in statuses.items() if s not in SETTLED_OR_WAITING}
        return busy - {"cloud"} == {"gate"} and "queued" in statuses.values()

    def copy_without(self, *patterns):
        shutil.rmtree(self.scratch, ignore_errors=True)
        ignored = shutil.ignore_patterns("*.tmp", "*.temp", *patterns)
        shutil.copytree(self.folder, self.scratch, ignore=ignored)
        # The files name the folder that they were written in, which must not be read instead.
        return DagReader(OnlyUnder(self.scratch), str(self.scratch / "main.dag"))

    def served(self, name):
        found = self.servers[name].get(f"/api/v1/workflows/{AP1}/dag:{self.runs[-1]}", None)
        assert found.is_success, found.text
        assert found.json()["source"] == name
        return found.json()["workflow"]

    def check_files(self, name, workflow, has_ended):
        where = f"from {name}, {'at the end' if has_ended else 'midway'}"
        assert dagman.our_statuses(workflow) == dagman.node_statuses(self.folder / "status"), where
        assert dagman.our_totals(workflow) == dagman.totals(self.out, has_ended), where
        assert not [note for note in workflow["notes"] if "tolerance" not in note], where
        assert workflow["rescued"] == self.runs[:-1], where
        tries = dagman.attempts(self.folder / "jobstate")
        for node in workflow["nodes"]:
            expected = sum(tries[run, node["name"]] for run in self.runs)
            # That log lacks a job that was submitted just as the DAG was stopped.
            unread = len(self.runs) if self.was_cut_short() else 0
            # DAGMan flushes it at a job's event, so midway it may lack the tries that had no job.
            unread += 0 if has_ended or node["status"] != "failed" else node["attempts"]
            assert expected <= node["attempts"] <= expected + unread, (where, node["name"])
            if has_ended and node["subdag"] and node["status"] == "done":
                theirs = dagman.node_statuses(
                    self.folder / node["subdag"]["name"].replace(".dag", ".status")
                )
                assert dagman.our_statuses(node["subdag"]) == theirs, (where, node["name"])

    def check_ads(self, has_ended):
        workflow, totals = self.served("ads"), dagman.totals(self.out, has_ended)
        assert dagman.our_totals(workflow) == totals, "from ads"
        theirs, tries = (
            dagman.node_statuses(self.folder / "status"),
            dagman.attempts(self.folder / "jobstate"),
        )
        for node in () if self.was_cut_short() else workflow["nodes"]:
            if (
                node["name"] in theirs
                and re.split(r"[.+]", node["name"])[-1] not in self.case.indirect
            ):
                ours = dagman.in_its_words(node["status"]), node["attempts"]
                expected = theirs[node["name"]], tries[self.runs[-1], node["name"]]
                # A halted DAG ends with retries still to come.
                assert ours == expected or self.case.midway == "halt", ("from ads", node["name"])
        rows = self.servers["ads"].api("workflows", name=f"dag:{self.runs[-1]} ")["workflows"]
        counted = sum(totals.values()), totals.get("done", 0), totals.get("failed", 0)
        assert [(r["total"], r["done"], r["failed"]) for r in rows] == [counted], "in the list"

    def check(self, has_ended):
        # Midway, DAGMan's files may be a second behind. At the end, only the server may lag.
        views = {
            "its own folder": lambda: from_files(self.reader),
            "the logs": lambda: from_files(self.copy_without("status")),
            "dagman.out": lambda: from_files(
                self.copy_without("status", "*.log", "*.rescue*", "*.metrics")
            ),
            "the server": lambda: self.served("files"),
        }
        for name, view in views.items():

            def agrees(name=name, view=view):
                self.check_files(name, view(), has_ended)

            eventually_passes(
                agrees, PATIENCE if name == "the server" else 0 if has_ended else 30, 2
            )

        def ads_agree():
            self.check_ads(has_ended)

        eventually_passes(ads_agree, PATIENCE, 3)

    def interfere(self):
        action, cluster = self.case.midway, self.runs[-1]
        if action == "halt":
            self.pool.write(self.folder / "main.dag.halt", "")
            assert from_files(self.reader)["status"] == "halted"
            time.sleep(3)
        elif action == "remove":
            self.pool.run("condor_rm", cluster, owner="dana")
            eventually(lambda: "SIGUSR1" in self.out.read_text())
        elif action == "restart":
            self.pool.run("condor_hold", cluster, owner="dana")
            eventually(lambda: from_files(self.reader)["status"] == "held")
            eventually(lambda: "EXITING" in self.out.read_text())
            self.pool.run("condor_release", cluster, owner="dana")
            eventually(lambda: "done with RECOVERY" in self.out.read_text(), PATIENCE)

    def rerun_options(self):
        rescues = [path.name for path in self.folder.glob("main.dag*.rescue001")]
        if self.case.rerun == "force":
            self.runs.clear()
            return ["-force"]
        if self.case.rerun == "save file":
            return (self.folder / "save_files/at.save").exists() and ["-load_save", "at.save"]
        how = {"rescue": ["-autorescue", "1"], "rescue from": ["-DoRescueFrom", "1"]}
        return rescues and (how | {"rescue file": ["-RescueFile", *rescues]}).get(self.case.rerun)

    def run(self):
        self.submit()
        eventually(lambda: self.has_ended() or self.is_at_the_gate(), PATIENCE, 1)
        if not self.has_ended():
            self.check(has_ended=False)
            self.interfere()
        self.pool.write(self.folder / "open", "")
        eventually(self.has_ended, PATIENCE)
        self.check(has_ended=True)
        if options := self.rerun_options():
            (self.folder / "main.dag.halt").unlink(missing_ok=True)
            if self.case.seed % 2:
                self.pool.write(self.folder / "mended", "")
            first = from_files(self.reader)
            self.submit(*options)
            eventually(self.has_ended, PATIENCE)
            self.check(has_ended=True)
            if self.case.rerun != "force":
                self.check_earlier_run(first)

    def check_earlier_run(self, as_it_was):
        now = from_files(DagReader(OwnFiles(), self.reader.path, earlier_run=self.runs[0]))
        for view in (dagman.our_statuses, dagman.our_totals):
            assert view(now) == view(as_it_was), "the first run, after the second"


SETTLED_OR_WAITING = ("done", "failed", "futile", "waiting")


class OnlyUnder:
    def __init__(self, folder):
        self._folder = folder

    def open(self, path):
        if not path.startswith(f"{self._folder}/"):
            raise FileNotFoundError(path)
        return OwnFiles().open(path)


@pytest.fixture(scope="module")
def trials(new_pool, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("generated")
    with new_pool(SETTINGS) as pool, ThreadPoolExecutor(AT_ONCE) as threads:
        (config := scratch / "files.toml").write_text(
            f'[files]\nfolders = ["{pool.work}"]\naccounts = {{"*" = "nobody"}}'
        )
        servers = {
            name: Server(
                scratch / f"{name}.log",
                *("--interval", 3, "--data", scratch / name, *more),
                environment=pool.environment,
            )
            for name, more in {"files": ["--config", config], "ads": []}.items()
        }

        def run(seed):
            trial = Trial(pool, servers, seed, scratch / f"copy{seed}")
            try:
                trial.run()
            except BaseException:
                shutil.copytree(trial.folder, scratch / f"failed{seed}")
                (scratch / f"failed{seed}.txt").write_text(traceback.format_exc())
                pool.run("condor_rm", *trial.runs, check=False)
                raise

        try:
            yield {seed: threads.submit(run, seed) for seed in SEEDS}
        finally:
            threads.shutdown(cancel_futures=True)
            for server in servers.values():
                server.stop()


@pytest.mark.parametrize("seed", SEEDS)
def test_our_account_is_dagmans(trials, seed):
    trials[seed].result()
