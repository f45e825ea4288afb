"""A DAG has failed recently."""

from collections.abc import Iterator, Sequence

from condorscope.analysis.workflows.keys import title_of
from condorscope.model import pages
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.problems import SubjectKind
from condorscope.model.tables import rows_of
from condorscope.model.units.formatting import (
    plural,
)
from condorscope.problems.rule import (
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    on_schedd,
)
from condorscope.store.query import Selection

_MOST_LISTED = 10_000


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    assert inputs.jobs is not None
    pools = [pool.name for pool in inputs.snapshot.pools]
    failed: dict[str, Sequence[object]] = {
        "role": ["dagman"],
        "outcome": ["failed", "killed"],
        "dagman_cluster_id": [None],
    }
    with inputs.jobs.select(
        Selection(failed | {"pool": pools}, inputs.date - limits["age"])
    ) as selected:
        dagmen = rows_of(selected.fields(JOB_SCHEMA.names, _MOST_LISTED))
    for dagman in dagmen:
        key, schedd, owner = f"dag:{dagman['cluster_id']}", dagman["schedd"] or "", dagman["owner"]
        nodes, total = dagman["dag_nodes_failed"], dagman["dag_nodes"]
        yield Symptom(
            on_schedd(key, schedd),
            dagman["pool"],
            f"The DAG {title_of(key, dagman)} of {owner} failed",
            pages.workflow(key, schedd),
            [f"{nodes:,} of its {plural(total, 'node')} failed."] if nodes else [],
            owner,
            dagman["finished_at"],
        )


RULE = Rule(
    name="HTCondorWorkflowFailed",
    about=SubjectKind.WORKFLOW,
    meaning=__doc__,
    severity="info",
    after_seconds=0,
    runbook=(
        "The DAG's page names the failed nodes and their logs. If it is submitted again, "
        "it continues from its rescue file."
    ),
    check=_check,
    limits={"age": Limit(3600, "how long a failed DAG stays listed", is_age=True)},
    of_one="A workflow has failed",
    of_several="workflows have failed",
    list_link="/workflows?state=failed&kind=dag",
    is_costly=True,
    notifies=False,
    is_event=True,
)
