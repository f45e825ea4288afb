"""No job of a DAG runs, and all its waiting jobs are held, halted or can match no machine."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from condorscope.analysis.workflows.keys import title_of
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.tables import Row, group_sums, rows_of, where
from condorscope.model.units.formatting import (
    plural,
)
from condorscope.problems.rule import (
    CannotTell,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    on_schedd,
)


def _why_stuck(dagman: Row, jobs: Counter[str], is_unmatched: bool) -> str | None:
    if dagman["status"] == "held":
        return "DAGMan's own job is held."
    if jobs["running"] or dagman["dag_nodes_pre"] or dagman["dag_nodes_post"]:
        return None
    if is_unmatched:
        return "No machine will take its idle jobs."
    if jobs["idle"] or jobs["dagman"]:
        return None
    if jobs["held"]:
        return f"All that it has in the queue is held: {plural(jobs['held'], 'job')}."
    return "It is halted." if dagman["dag_status"] == "halted" else None


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    for schedd, queue in inputs.queues():
        if queue is None:
            yield CannotTell(schedd=schedd.name)
            continue
        dagmen, jobs = rows_of(where(queue, role="dagman")), defaultdict[str, Counter[str]](Counter)
        for part in rows_of(group_sums(queue, ["workflow_id", "role", "status"])) if dagmen else ():
            state = part["status"] if part["status"] in ("idle", "held") else "running"
            jobs[part["workflow_id"]]["dagman" if part["role"] == "dagman" else state] += part[
                "count"
            ]
        for dagman in dagmen:
            key = f"dag:{dagman['cluster_id']}"
            # Its own job is among them, unless it is a sub-DAG.
            jobs[key]["dagman"] -= dagman["workflow_id"] == key
            subject, name = on_schedd(key, schedd.name), title_of(key, dagman)
            is_unmatched = (schedd.name, key) in (inputs.unmatched or ()) and jobs[key]["idle"] > 0
            if why := _why_stuck(dagman, jobs[key], is_unmatched):
                link = pages.workflow(key, schedd.name)
                summary = f"The DAG {name} of {dagman['owner']} is stuck"
                yield Symptom(subject, schedd.pool, summary, link, [why], dagman["owner"])
            elif inputs.unmatched is None and jobs[key]["idle"] and not jobs[key]["running"]:
                yield CannotTell(subject=subject)


RULE = Rule(
    name="HTCondorWorkflowStuck",
    about=SubjectKind.WORKFLOW,
    meaning=__doc__,
    severity="warning",
    after_seconds=1800,
    runbook=(
        "Its owner can run `condorscope why` with its job id, which names the node and the fix."
    ),
    check=_check,
    of_one="A workflow is stuck",
    of_several="workflows are stuck",
    list_link="/workflows?state=stuck",
    is_costly=True,
    notifies=False,
)
