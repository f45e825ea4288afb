"""Running jobs whose slots report what a test says, through the recorder and the judge."""

from dataclasses import replace

from condorscope.analysis.curves.job_curve import CurveInputs
from condorscope.analysis.curves.judging import JobJudge
from condorscope.collect.curves.recorder import CurveRecorder, curve_timing
from condorscope.collect.freshness import clock
from condorscope.settings.schema import Settings
from tests.support.ads import NOW, ScriptedPool, child, job, snapshot_of
from tests.support.inputs import reader_asking

START = NOW - 900
UPDATE = 300


def running(age, cores, cluster=1, proc=0, queued=None, start=START, **reported):
    """The slot's ad and the queue's ad of a job, `age` seconds after `START`."""
    in_queue = {"JobStatus": 2, "NumJobStarts": 1, "ServerTime": START + age}
    in_queue |= dict.fromkeys(("JobStartDate", "JobCurrentStartDate", "ShadowBday"), start)
    ad = job(cluster, proc, **in_queue | (queued or {}))
    claim = {"GlobalJobId": ad["GlobalJobId"], "JobStart": start, "LastHeardFrom": START + age}
    use = {"CpusUsage": cores, "ResidentSetSize": 100 * 1024, "DiskUsage": 50}
    return child(f"{cluster}_{proc}", **claim | use | reported), ad


class CurveRig:
    def __init__(self, store, **settings):
        self.store, self.settings = store, Settings(**settings)
        self.restart()

    def restart(self):
        self.recorder, self.judge = CurveRecorder(self.store.curves, self.settings), JobJudge()

    def report(self, *jobs):
        """Takes pairs from `running`. A job whose slot is None is only in the queue."""
        self._pool = ScriptedPool([slot for slot, _ in jobs if slot])
        self.snapshot, self._queue = snapshot_of(lab=self._pool), [ad for _, ad in jobs]
        self.recorder.record(self.snapshot, clock())

    def inputs(self, age):
        self.reader = reader_asking(self.store, replace(self._pool, queues={"ap": self._queue}))
        timing = curve_timing(self.reader.snapshot, self.settings)
        verdicts = self.judge.judge(self.reader, self.recorder.trends, timing, START + age)
        return CurveInputs(self.store.curves, verdicts, timing)

    def findings(self, age):
        """By job id and kind."""
        flagged = self.inputs(age).verdicts.of_owner("alice", "ap")
        return {(each.job_id, each.finding.kind): each.finding for each in flagged}

    def watch(self, until, jobs_at, since=UPDATE):
        """Reports `jobs_at(age)` at each update, and returns the findings at the last."""
        for age in range(since, until + 1, UPDATE):
            self.report(*jobs_at(age))
        return self.findings(until)
