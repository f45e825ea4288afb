"""One user's running jobs leave a large part of a pool's cores unused."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.jobs.sizing import SETTLED_SECONDS
from condorscope.analysis.pool.capacity import capacity
from condorscope.model import pages
from condorscope.model.ads.columns import Column, table_of
from condorscope.model.jobs.cpu_use import CpuUse, cpu_terms
from condorscope.model.problems import SubjectKind
from condorscope.model.tables import group_sums, rows_of, where
from condorscope.model.units.formatting import (
    percent,
    plural,
)
from condorscope.problems.rule import (
    CannotTell,
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
)

_FIELDS = ("status", "role", "owner", "cores", "cpu_efficiency", "last_wall_seconds")


def _use_by_owner(queue: pa.Table) -> Iterator[tuple[str, CpuUse]]:
    running = where(queue.select(_FIELDS), status="running", role="work")
    settled = running.filter(pc.greater_equal(running["last_wall_seconds"], SETTLED_SECONDS))
    terms = cpu_terms(Column(settled["cpu_efficiency"]), Column(settled["cores"]))
    table = table_of(owner=Column(settled["owner"]), **terms)
    for row in rows_of(group_sums(table.drop_null(), ["owner"], ["busy", "measured"])):
        yield row["owner"], CpuUse(row["busy"], row["measured"])


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    for pool in inputs.snapshot.pools:
        queues = [queue for schedd, queue in inputs.queues() if schedd.pool == pool.name]
        reading = pool.fresh_slots(inputs.now)
        if reading is None or any(queue is None for queue in queues):
            yield CannotTell(pool.name)
            continue
        uses: defaultdict[str, CpuUse] = defaultdict(CpuUse)
        for owner, use in chain.from_iterable(map(_use_by_owner, queues)):
            uses[owner] += use
        least = max(
            limits["least_cores"], limits["share"] * (capacity([reading]).cores.capacity or 0)
        )
        for owner, use in uses.items():
            unused = use.measured - use.busy
            if unused >= least and (use.efficiency or 0) < limits["efficiency"]:
                summary = f"The jobs of {owner} leave {plural(round(unused), 'core')} unused"
                evidence = (
                    f"They hold {plural(use.measured, 'core')}, and use {percent(use.efficiency)}."
                )
                link = pages.with_query("/waste", owner=owner)
                yield Symptom(owner, pool.name, summary, link, [evidence])


RULE = Rule(
    name="HTCondorHeavyWaste",
    about=SubjectKind.USER,
    meaning=__doc__,
    severity="info",
    after_seconds=3600,
    runbook=(
        "The Waste page has the requests that would fit. Send them to the user, or turn on "
        "advice by mail."
    ),
    check=_check,
    limits={
        "least_cores": Limit(8, "the fewest cores that the user must leave unused"),
        "share": Limit(
            0.1, "the smallest share of the pool's cores that the user must leave unused"
        ),
        "efficiency": Limit(0.25, "the CPU efficiency that the user's jobs must be below"),
    },
    of_one="A user leaves many cores unused",
    of_several="users leave many cores unused",
    list_link="/waste",
    is_costly=True,
)
