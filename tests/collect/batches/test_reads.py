"""A busy queue moves on between the queries of one reading. No job may then count twice."""

import time

from condorscope.analysis.status.batches import batches_of
from condorscope.analysis.status.scope import BatchScope
from condorscope.collect.batches.reads import read_finished, read_queue, with_finished
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.ad import PlainAd
from condorscope.sources.htcondor.pool_access import ScheddAddress

NOW = int(time.time())
CLUSTER = {"ClusterId": 7, "Owner": "ann", "QDate": NOW - 60, "TotalSubmitProcs": 10}


class Schedd:
    def __init__(self, idle, ended, next_proc=None):
        self.idle, self.ended, self.next_proc = idle, ended, next_proc

    def factories(self, *_):
        factory = CLUSTER | {"JobMaterializeNextProcId": self.next_proc}
        return [PlainAd(factory)] if self.next_proc else []

    def grouped_jobs(self, *_):
        ids = f"7.{self.idle[0]} ... 7.{self.idle[-1]}"
        return [(PlainAd(CLUSTER | {"JobStatus": 1, "JobIds": ids, "JobCount": len(self.idle)}), 0)]

    def job_pages(self, *_):
        yield []

    def history(self, *_):
        job = CLUSTER | {"JobStatus": 4, "CompletionDate": NOW}
        return [
            PlainAd(job | {"ProcId": proc, "GlobalJobId": f"ap#7.{proc}#1", "ExitCode": code})
            for proc, code in reversed(self.ended)
        ]


def counts(schedd):
    asked = schedd, ScheddAddress("ap", ""), AdIntake(), "true"
    jobs = with_finished(read_queue(*asked), read_finished(*asked, NOW - 100))
    (batch,) = batches_of(jobs, {}, BatchScope(None, NOW - 100), NOW)
    names = "total", "done", "failed", "idle", "pending", "unknown"
    return {name: getattr(batch, name) for name in names if getattr(batch, name)}


def test_a_job_that_ends_after_the_queue_was_read_counts_once():
    schedd = Schedd(idle=range(2, 10), ended=[(0, 0), (1, 0), (2, 1)])
    assert counts(schedd) == {"total": 10, "done": 2, "idle": 8}


def test_a_job_that_is_materialized_after_its_factory_was_read_counts_once():
    schedd = Schedd(idle=range(1, 5), ended=[(0, 1)], next_proc=3)
    assert counts(schedd) == {"total": 10, "failed": 1, "idle": 4, "pending": 5}


def test_jobs_with_no_record_are_unknown_and_never_done():
    assert counts(Schedd(idle=range(4, 10), ended=[])) == {"total": 10, "idle": 6, "unknown": 4}
