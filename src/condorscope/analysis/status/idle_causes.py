"""Why each workflow's idle jobs wait, in a few words. It gives only causes that are certain."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from condorscope.analysis.why import queues
from condorscope.analysis.why.answer import Diagnosis, Verdict
from condorscope.analysis.why.one_job import ScheddQueue, diagnose, prepared_slots
from condorscope.analysis.why.situation import MatchSource, pool_facts, schedd_situation
from condorscope.model.ads.ad import KIB, MIB, Ad, number
from condorscope.model.ads.columns import AdList
from condorscope.model.errors import SourceError
from condorscope.model.jobs.counts import roles
from condorscope.model.jobs.groups import JobGroup
from condorscope.model.jobs.job import workflow_ids
from condorscope.model.units import formatting
from condorscope.runtime.workers import Lane
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.htcondor.pool_access import LikeJobs, PoolAccess
from condorscope.sources.htcondor.queue_constraints import with_ids

_NAMED = "(JobBatchName isnt undefined || DAGManJobId isnt undefined)"
_OF_WORKFLOW = ("Owner", "JobBatchName", "DAGManJobId", "JobUniverse")
_NOT_FOR_MATCHING = {"jobbatchname", "dagmanjobid", "clusterid", "jobcount", "jobids", "id"}
# Above this, grouping by all that matching needs costs a schedd more than a condor_q does.
_MANY_JOBS = 10_000
_MOST_EXAMPLES, _MOST_CLUSTERS = 50, 2000
_SECONDS = 3
_CERTAIN = (Verdict.NO_MATCH, Verdict.REFUSED, Verdict.LIMIT, Verdict.BUSY)


@dataclass(frozen=True)
class IdleCause:
    """So many idle jobs of one workflow that wait for one cause."""

    workflow_id: str
    jobs: int
    verdict: Verdict
    text: str
    job_id: str

    @property
    def blocks(self) -> bool:
        """Whether they will never start unless someone changes them, or the pool."""
        return self.verdict in (Verdict.NO_MATCH, Verdict.REFUSED)


def _amount(job: Ad, request: str) -> str | None:
    asked = number(job, request) or 0
    return {
        "requestmemory": f"{formatting.size(asked * MIB)} of memory",
        "requestdisk": f"{formatting.size(asked * KIB)} of disk",
        "requestcpus": formatting.plural(asked, "core"),
        "requestgpus": formatting.plural(asked, "GPU"),
    }.get(request.lower())


def _too_much(finding: Diagnosis, job: Ad) -> str | None:
    """Words the requests that no machine can meet, if nothing else is in the way."""
    amounts = [_amount(job, request) for request in finding.edits]
    if len(amounts) != len(finding.blocking) or None in amounts or finding.new_requirements:
        return None
    suitable = "suitable " if "suits it otherwise" in finding.summary else ""
    return f"no {suitable}machine has {' or '.join(filter(None, amounts))}"


def in_brief(finding: Diagnosis, job: Ad) -> str:
    """Shortens a diagnosis to a phrase."""
    if finding.verdict is Verdict.NO_MATCH and finding.blocking:
        return _too_much(finding, job) or f"no machine meets {' && '.join(finding.blocking)}"
    if finding.cause == "start":
        return "the machines that fit refuse it by their START policy"
    if finding.cause == "full":
        return "all machines that fit are busy"
    sentence = finding.summary.partition(". ")[0].rstrip(".")
    return sentence[:1].lower() + sentence[1:]


def judge_idle_jobs(access: PoolAccess, queue: ScheddQueue) -> list[IdleCause]:
    """Diagnoses sets of like jobs, the largest first, while there is time. It runs in a worker."""
    deadline, situation = time.monotonic() + _SECONDS, queue.situation
    slots = prepared_slots(access, situation.pools, [queue])
    sets = sorted(queue.jobs, key=lambda like: -like.jobs)
    ads = [bound_ad(like.ad) for like in sets]
    keys = workflow_ids(AdList(ads), roles(AdList(ads))).array.to_pylist()
    causes, known = [], dict[object, Diagnosis]()
    for like, ad, workflow_id in zip(sets, ads, keys, strict=True):
        same = frozenset(it for it in like.ad.items() if it[0].lower() not in _NOT_FOR_MATCHING)
        if same not in known and time.monotonic() < deadline:
            known[same] = diagnose(like.ad, situation, slots)[0].diagnosis
        if (finding := known.get(same)) and finding.verdict in _CERTAIN:
            text = in_brief(finding, ad)
            causes.append(
                IdleCause(workflow_id, like.jobs, finding.verdict, text, like.first_job_id)
            )
    return causes


def _by_autocluster(
    ask: Callable[[str, Sequence[str]], list[LikeJobs]],
    constraint: str,
    keys: Sequence[str],
    attributes: Sequence[str],
) -> list[LikeJobs] | None:
    """Lets one job stand for those of its cluster that the schedd itself holds to be alike."""
    sets = ask(constraint, ["AutoClusterId", "ClusterId", "JobBatchName"])
    if not 0 < len(sets) <= _MOST_EXAMPLES or any("AutoClusterId" not in s.ad for s in sets):
        return None
    firsts = {like.first_job_id: like for like in sets}
    ids = [(int(cluster), int(proc)) for cluster, proc in (each.split(".") for each in firsts)]
    examples = ask(
        f"JobStatus == 1 && {with_ids(ids)}", [*keys, *attributes, "ClusterId", "ProcId"]
    )
    return [
        firsts[like.first_job_id]._replace(ad={n: v for n, v in like.ad.items() if n != "ProcId"})
        for like in examples
        if like.first_job_id in firsts
    ]


def idle_causes(
    source: MatchSource, schedd_name: str, constraint: str, groups: Iterable[JobGroup]
) -> list[IdleCause]:
    """Explains the idle jobs in `groups`, which the constraint finds on that schedd.

    It returns no cause where the schedd or the slots cannot be read.
    """
    idle = [group for group in groups if group.progress == "idle" and group.jobs]
    if not idle:
        return []
    snapshot = source.snapshot_for(schedd_name, with_slots=True, with_hosts=False)
    if (schedd := next((s for s in snapshot.schedds if s.name == schedd_name), None)) is None:
        return []
    pools = [pool for pool in snapshot.pools if pool.name in schedd.pools]
    facts = [(pool, pool_facts(snapshot, pool, source.slot_ads(pool))) for pool in pools]
    situation = schedd_situation(source, snapshot, schedd, facts)
    attributes = queues.idle_attributes(situation, queues.slots_job_attributes(situation.pools))
    ask, sets = partial(source.like_jobs, schedd), []
    named = [group for group in idle if group.workflow]
    unnamed = [group for group in idle if not group.workflow]
    try:
        for some, which, keys in (
            (named, _NAMED, _OF_WORKFLOW),
            (unnamed, f"!{_NAMED}", (*_OF_WORKFLOW, "ClusterId", "Cmd")),
        ):
            if some and (some is named or len(some) <= _MOST_CLUSTERS):
                these = f"JobStatus == 1 && ({constraint}) && {which}"
                is_large = sum(group.jobs for group in some) > _MANY_JOBS
                quick = _by_autocluster(ask, these, keys, attributes) if is_large else None
                sets += quick or ask(these, sorted({*keys, *attributes}))
        arguments = source.access, ScheddQueue(situation, sets)
        return source.workers.call(
            judge_idle_jobs, *arguments, deadline=10 * _SECONDS, lane=Lane.LOOKUP
        ).value
    except SourceError:
        return []
