"""Small pools in memory, and the verdicts on jobs in them."""

from dataclasses import replace

from condorscope.analysis.why.answer import PoolFacts, Situation
from condorscope.analysis.why.one_job import RivalQueues, ScheddQueue, explain_job
from condorscope.analysis.why.pool_wide import diagnose_queues
from condorscope.collect.pool.match_reads import NegotiatorLimits, read_slot_ads
from condorscope.collect.pool.match_schedd import ScheddPolicy
from condorscope.collect.pool.shares import SubmitterShare
from condorscope.sources.htcondor.pool_access import LikeJobs
from tests.support.ads import NOW, ScriptedPool, job, parent, texts

POLICY = {
    "Start": True,
    "Requirements": "/Expr(START && WithinResourceLimits)/",
    "WithinResourceLimits": "/Expr(TARGET.RequestMemory <= MY.Memory)/",
}
FITS = "TARGET.Memory >= RequestMemory && TARGET.Cpus >= RequestCpus"


def machine(name, **attributes):
    return parent(**{"machine": name, "Disk": 10**7, "TotalSlotDisk": 10**7} | POLICY | attributes)


def waiting(requirements=FITS, **attributes):
    owner = attributes.get("Owner", "alice")
    return texts(job(**{"User": f"{owner}@x"} | attributes)).ad(0) | {"Requirements": requirements}


def user(name="alice@x", priority=500, use=0, **more):
    return replace(SubmitterShare(name, False, None, priority, None, None, None, use, 1), **more)


def group(name, quota, use, accepts_surplus=False, **more):
    return SubmitterShare(name, True, None, None, quota, accepts_surplus, None, use, 0, **more)


def negotiator(caps=None, **policy):
    return NegotiatorLimits(NOW, caps or {}, policy)


def situation(*slots, schedd=None, unread_pools=(), **facts):
    pool = ScriptedPool(list(slots))
    ads = read_slot_ads(pool, "cm", ())
    usual = PoolFacts("lab", "cm", ads, frozenset(), None, [], [], negotiator())
    policy = replace(schedd or ScheddPolicy(), name="ap")
    return pool, Situation(NOW, policy, [replace(usual, **facts)], list(unread_pools))


def why(ad, *slots, ahead=(), unread_jobs=0, **more):
    """`ahead` has pairs of an ad and a number of such jobs."""
    pool, known = situation(*slots, **more)
    queue = ScheddQueue(known, [LikeJobs(each, jobs, "0.0") for each, jobs in ahead])
    return explain_job(pool, ad, known, RivalQueues([queue], unread_jobs, 60)).answer


def rows(jobs, *slots, **more):
    """The rows of the page of waiting jobs, for pairs of an ad and a count in submission order."""
    pool, known = situation(*slots, **more)
    alike = [LikeJobs(ad, n, f"{c}.0", f"{c}.{n - 1}") for c, (ad, n) in enumerate(jobs, 1)]
    return diagnose_queues(pool, known.pools, [ScheddQueue(known, alike)], True, 60)[0]


def by_cause(groups):
    return {c: sum(g.jobs for g in groups if g.cause == c) for c in {g.cause for g in groups}}
