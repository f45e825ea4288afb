"""The verdicts on running jobs, from slot ads to findings, rules and `status`."""

import math
import os
import random

import pytest

from condorscope.analysis.curves.gpu_use import exported_gpu_use
from condorscope.analysis.gpus.cards import Gpu
from condorscope.analysis.machines.host_readings import ReadingState
from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.analysis.status.findings import with_findings
from condorscope.cli.status_output import next_step
from condorscope.model.curves.points import ExportedGpuUse
from condorscope.model.gpus import GpuProcess, ProcessOrigin
from condorscope.model.slots import ClaimedSlot
from condorscope.problems.catalog import BUILT_IN
from condorscope.problems.rule import CannotTell
from tests.support.ads import batch, finished
from tests.support.curves import START, UPDATE, CurveRig, running
from tests.support.problems import rule_inputs


@pytest.fixture
def rig(embedded):
    return CurveRig(embedded)


def hanging(age, cluster=1, **more):
    """Its first point with no CPU use is at 900 s."""
    return running(age, float(age < 900), cluster, **more)


def outcomes_of(rule, rig, age):
    verdicts = rig.inputs(age).verdicts
    return BUILT_IN[rule].outcomes(rule_inputs(rig.reader.snapshot, job_verdicts=verdicts))


def test_only_a_job_that_should_work_and_shows_no_life_is_stalled(rig):
    def jobs(age):
        return [
            hanging(age),
            hanging(age, 2, StdoutMtime=START + age),
            hanging(age, 3, DiskUsage=age),
            hanging(age, 4, ScratchDirFileCount=age),
            hanging(age, 5, Activity="Busy" if age < 900 else "Suspended"),
            hanging(age, 6, queued={"TransferringOutput": True}),
            hanging(age, 7, GPUs=1, GPUsAverageUsage=0.9),
            # Nothing measures its GPU.
            hanging(age, 8, GPUs=1),
            hanging(age, 9, GPUs=1, GPUsAverageUsage=min(1, 600 / age)),
            # It never used CPU, and has no sibling.
            running(age, 0.0, 10),
            *(running(age, 0.0, 11), running(age, 1.0, 11, 1)),
            running(age, 0.0, 11, 2, ResidentSetSize=None),
            running(age, 1.0 if age < 900 else None, 12),
            running(age, 0.0, 13, queued={"DAGManJobId": 99, "DAGNodeName": "fit_1"}),
            running(age, 1.0, 14, queued={"DAGManJobId": 99, "DAGNodeName": "fit_2"}),
            running(age, 0.0, 15, queued={"DAGManJobId": 99, "DAGNodeName": "wait"}),
        ]

    assert set(rig.watch(2400, jobs)) == {("11.0", "stalled"), ("13.0", "stalled")}
    found = rig.watch(2700, jobs, since=2700)
    assert set(found) == {(f"{cluster}.0", "stalled") for cluster in (1, 9, 11, 13)}
    assert found["1.0", "stalled"].time.timestamp() == START + 900


def test_old_readings_and_gaps_are_unknown_and_end_no_problem(rig):
    rig.watch(2700, lambda age: [hanging(age)])
    (symptom,) = outcomes_of("HTCondorJobStalled", rig, 2700)
    assert (symptom.summary, symptom.owner) == ("alice has 1 job that stalled", "alice")
    unknown = [CannotTell(subject="alice on ap")]
    assert outcomes_of("HTCondorJobStalled", rig, 2700 + 700) == unknown
    rig.report(hanging(4000))
    assert outcomes_of("HTCondorJobStalled", rig, 4000) == unknown
    rig.report(running(4300, 1.0))
    assert outcomes_of("HTCondorJobStalled", rig, 4300) == []


def test_a_new_attempt_begins_anew(rig):
    assert rig.watch(2700, lambda age: [hanging(age)])
    lingering, _ = hanging(2700)
    slot, ad = running(2900, 0.0, start=START + 2850)
    rig.report((lingering, ad))
    assert rig.findings(2900) == {}
    rig.report((lingering, ad), (slot, running(2900, 0.0, 2)[1]))
    assert rig.findings(2900) == {}
    assert rig.recorder.trends.rows["started_at"].tolist() == [START + 2850]


def test_only_steady_growth_foretells_the_limit(rig):
    mebibytes = {
        1: lambda age: 100 + age / 10,
        2: lambda age: 900 * (1 - math.exp(-age / 1200)),
        3: lambda age: 100 if age < 3000 else 900,
        4: lambda age: 100 + age / 1000,
        5: lambda age: 100 + min(age, 2700) / 5,
    }

    def jobs(age):
        sizes = mebibytes.items()
        return [running(age, 1.0, n, ResidentSetSize=int(1024 * size(age))) for n, size in sizes]

    found = rig.watch(3600, jobs)
    assert list(found) == [("1.0", "memory_growing")]
    # 100 MiB and a tenth of one each second make the slot's 1,024 after 9,240 s.
    assert found["1.0", "memory_growing"].time.timestamp() == pytest.approx(START + 9240, abs=2)

    row = Batch(
        "b", "ap", "alice", 1, "cluster:1", "running", 1, 0, 0, 1, *[0] * 6, *[None] * 3, []
    )
    listed = BatchList([row], None, None, None)
    listed = with_findings(listed, rig.inputs(3600).verdicts, START + 3590)
    (trouble,) = listed.batches[0].troubles
    assert str(trouble).startswith("1 running: memory is growing")
    assert str(trouble).endswith("it reaches in about 2 h")
    assert next_step(listed, False, False) == "condorscope job 1.0"


def test_unused_cores_and_gpus(rig):
    def jobs(age):
        return [
            running(age, 1.0, 1, Cpus=8),
            running(age, 6.0 if age == 600 else 1.0, 2, Cpus=8),
            running(age, 1.0, 3, GPUs=1, GPUsAverageUsage=0.0),
            running(age, 1.0, 4, GPUs=1, GPUsAverageUsage=0.2),
            running(age, 1.0, 5, GPUs=1),
            running(age, 1.0, 6, GPUs=1),
        ]

    for age in range(UPDATE, 2101, UPDATE):
        assert age < 2100 or rig.findings(age - UPDATE) == {}
        rig.recorder.note_gpu_use({jobs(age)[-1][1]["GlobalJobId"]: ExportedGpuUse(0.0, 0.0)})
        rig.report(*jobs(age))
    expected = {("1.0", "one_core"), ("3.0", "gpu_unused"), ("6.0", "gpu_unused")}
    assert set(rig.findings(2100)) == expected


def test_a_shared_cards_use_is_given_to_no_job_that_may_not_have_caused_it():
    def card(holders, working):
        slots = [ClaimedSlot("slot", "ann", None, job) for job in holders]
        processes = [GpuProcess(1, 5.0, ProcessOrigin.HTCONDOR, global_job_id=j) for j in working]
        known = ("node", None, [], None, None, 1, 0, None, slots, ReadingState.FRESH, 1)
        return Gpu(*known, utilization=0.5, processes=processes)

    cards = [card("a", "a"), card("a", "a"), card("bc", "b"), card("de", "de")]
    assert exported_gpu_use(cards) == {"a": (1.0, 10.0), "b": (0.5, 5.0), "c": (0.0, 0.0)}


def test_far_longer_than_siblings_and_restarts_that_lose_work(rig, embedded):
    ended = [finished(1, proc) for proc in range(1, 6)] + [finished(2, 1)]
    embedded.history.write(batch(*ended))
    restarted = {"NumJobStarts": 4, "NumShadowStarts": 4, "RemoteWallClockTime": 9000.0}

    def jobs(age):
        return [
            *(running(age, 1.0, cluster) for cluster in (1, 2)),
            running(age, 1.0, 3, queued=restarted | {"CommittedTime": 0}),
            running(age, 1.0, 4, queued=restarted | {"CommittedTime": 8000}),
        ]

    found = rig.watch(1800, jobs)
    assert set(found) == {("1.0", "overdue"), ("3.0", "restarting")}
    assert "5 siblings that succeeded, the slowest took 10 min" in found["1.0", "overdue"].text
    assert "3 times, and HTCondor counts 2 h 30 min" in found["3.0", "restarting"].text


class SimulatedRun:
    """A job minute by minute: whether it computes, and when it last wrote."""

    MINUTES = 180

    def __init__(self, kind, dice):
        self.kind, self.dice, self.phase = kind, dice, dice.randrange(5)
        self.hangs_at = dice.randrange(10, 120) if kind == "hung" else math.inf
        self.busy, self.written = [], []
        while (minute := len(self.busy)) <= self.MINUTES:
            work, pause = {
                "steady": (60, 0),
                "hung": (dice.randint(5, 40), dice.randint(0, 5)),
                "reading": (dice.randint(5, 30), dice.randint(1, 25)),
                "writing": (dice.randint(5, 30), dice.randint(10, 70)),
                "bursts": (dice.randint(1, 3), dice.randint(1, 4)),
            }[kind]
            self.busy += [True] * work + [False] * pause
            self.written += [minute] * work
            self.written += [minute + (work + n) * (kind == "writing") for n in range(pause)]

    def ads(self, cluster, minute):
        """Reports come each five minutes, and some are lost. The schedd hears each fifteen."""
        minute -= self.phase
        alive = int(min(minute, self.hangs_at))
        is_busy = self.busy[minute] and minute < self.hangs_at
        cores = self.dice.uniform(0.7, 1) if is_busy else self.dice.uniform(0, 0.01)
        counted = {"RemoteUserCpu": 60.0 * sum(self.busy[: min(alive, minute // 15 * 15)])}
        counted["RemoteSysCpu"] = 0.0
        wrote = START + 60 * self.written[alive] if self.kind in ("writing", "hung") else None
        slot, ad = running(60 * minute, cores, cluster, queued=counted, StdoutMtime=wrote)
        return None if self.dice.random() < 0.02 else slot, ad


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_CURVE_SEEDS", 1))))
def test_hung_jobs_are_found_and_healthy_ones_are_left_alone(rig, seed):
    dice = random.Random(seed)
    kinds = ["hung", "steady", "reading", "writing", "bursts"] * 80
    runs, first_flagged = [SimulatedRun(kind, dice) for kind in kinds], {}
    for minute in range(5, SimulatedRun.MINUTES + 1, 5):
        rig.report(*(run.ads(cluster, minute) for cluster, run in enumerate(runs)))
        for job_id, _ in rig.findings(60 * minute):
            first_flagged.setdefault(runs[int(float(job_id))], minute)
    hung = [run for run in runs if run.kind == "hung"]
    found = [run for run in hung if 0 < first_flagged.get(run, 0) - run.hangs_at <= 60]
    healthy = [run.kind for run in first_flagged if run.kind != "hung"]
    print(f"{len(found)} of {len(hung)} found; flagged of {len(runs) - len(hung)}: {healthy}")
    assert len(found) >= 0.95 * len(hung)
    assert len(healthy) < 0.01 * (len(runs) - len(hung))
