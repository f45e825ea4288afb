import math

import numpy as np
import pyarrow as pa
import pytest

from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.questions.slow_machines import (
    chance_of_heads,
    machine_speeds,
    slow_machines,
)
from condorscope.auth.viewer import member
from condorscope.model.ads.values import Values
from tests.support.ads import ScriptedPool, batch, finished
from tests.support.inputs import reader_asking


def ran(cluster, proc, machine, seconds, **more):
    times = {"RemoteWallClockTime": float(seconds), "CommittedTime": seconds}
    return finished(cluster, proc, LastRemoteHost=f"slot1@{machine}", **times | more)


def test_only_like_work_counts(store):
    ads = []
    for cluster in range(1, 11):
        usual = 100 * cluster
        # The others of `slow` have the medians 1 and 4, whose geometric mean is 2.
        times = [("a", 1), ("b", 2), ("b", 4), ("b", 9), ("slow", 6)]
        ads += (ran(cluster, n, name, usual * each) for n, (name, each) in enumerate(times))
        ads += [
            ran(cluster, 5, "failing", 9 * usual, ExitCode=1),
            ran(cluster, 6, "restarted", 9 * usual, NumJobStarts=2),
            ran(cluster, 7, "wide", 9 * usual, RequestCpus=8),
            ran(cluster, 8, "far", 9 * usual, schedd="ap2"),
            ran(100 + cluster, 0, "a", 90_000),
            *(ran(200 + cluster, n, name, 5 + 20 * n) for n, name in enumerate(("slow", "b", "a"))),
        ]
    store.history.write(batch(*ads))
    stranger = member(owners=frozenset({"bob"}), login="bob")
    found = slow_machines(reader_asking(store, ScriptedPool()), stranger, JobFilter())
    assert [
        (m.machine, m.ratio, m.slower_submissions, m.jobs, m.is_slow) for m in found.machines
    ] == [
        ("slow", pytest.approx(3), 10, 10, True),
        ("b", pytest.approx(4 / math.sqrt(6)), 10, 30, True),
        ("a", pytest.approx(1 / math.sqrt(24)), 0, 10, False),
    ]
    assert found.machines[0].chance == pytest.approx(3 / 2**10)
    assert (found.needed_submissions, found.undecided_machines) == (9, 2)
    assert "200% longer on slow, which was slower than the others in 10 of 10" in found.summary


def test_no_work_is_no_verdict(embedded):
    found = slow_machines(
        reader_asking(embedded, ScriptedPool()),
        member(login="a", owners=frozenset("a")),
        JobFilter(),
    )
    assert found.summary.startswith("That cannot be told yet.")


@pytest.mark.parametrize(("heads", "tosses"), [(0, 5), (2, 9), (5, 10), (19, 20), (1100, 2000)])
def test_the_chance_of_heads(heads, tosses):
    ways = sum(math.comb(tosses, n) for n in range(heads, tosses + 1))
    assert chance_of_heads(heads, tosses) == pytest.approx(ways / 2**tosses)


def accused(seed, submissions, factors):
    """Simulates 100 machines, some far larger, and work whose times have a long tail."""
    dice, jobs = np.random.default_rng(seed), submissions * 60
    clusters = dice.integers(submissions, size=jobs)
    sizes = np.tile([1, 1, 2, 8], 25)
    machines = dice.choice(100, jobs, p=sizes / sizes.sum())
    seconds = dice.lognormal(8, 1, submissions)[clusters] * dice.lognormal(0, 0.25, jobs)
    seconds *= np.where(dice.random(jobs) < 0.05, 10, 1)
    for machine, factor in factors.items():
        seconds[machines == machine] *= factor
    columns = {"cluster_id": clusters, "machine": machines.astype(str), "wall_seconds": seconds}

    def part(rows):
        return lambda name: Values.of_field(pa.array(columns.get(name, np.ones(jobs))[rows]))

    halves = slice(jobs // 2), slice(jobs // 2, None)
    speeds, _ = machine_speeds((jobs // 2, part(rows)) for rows in halves)
    return {int(each.machine) for each in speeds if each.is_slow}


def test_simulated_slow_machines_are_found_and_no_others():
    assert [accused(seed, 250, {0: 2, 3: 1.3}) for seed in range(10)] == [{0, 3}] * 10


def test_like_machines_are_hardly_ever_accused():
    # At the promised 1%, three or more of 40 answers would be wrong for under 1% of all seeds.
    assert sum(bool(accused(seed, 80, {})) for seed in range(40)) <= 2


def test_neither_little_evidence_nor_a_small_difference_is_enough():
    assert accused(1, 6, {3: 5}) == accused(1, 3000, {3: 1.05}) == set()
