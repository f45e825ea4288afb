"""`why 123` speaks for all jobs of the cluster."""

from condorscope.analysis.why.answer import Verdict, WhyAnswer
from condorscope.analysis.why.clusters import why_of_cluster

VERDICTS = {"held": Verdict.HELD, "idle": Verdict.WILL_START, "busy": Verdict.BUSY}


def answer_for(*kinds, size=None):
    def row(proc, kind):
        status = "idle" if kind == "busy" else kind if kind in (*VERDICTS, "running") else None
        own = {"status": status or "completed", "outcome": None if status else kind, "kind": kind}
        return own | {
            "job_id": f"7.{proc}",
            "proc_id": proc,
            "hold_reason": None,
            "cluster_size": size,
        }

    def ask(job):
        verdict = VERDICTS.get(job["kind"], Verdict.NOT_WAITING)
        names = {"job_id": job["job_id"], "global_job_id": None, "schedd": "ap", "status": ""}
        return WhyAnswer(verdict, job["kind"], f"It is {job['kind']}.", **names)

    return why_of_cluster([row(proc, kind) for proc, kind in enumerate(kinds)], ask)


def test_a_held_job_leads_and_a_failed_one_is_named():
    answer = answer_for("succeeded", "idle", "failed", "held", "running", "failed")
    assert (answer.verdict, answer.job_id) == ("held", "7.3")
    assert answer.summary.endswith("6 jobs: 1 held, 1 idle, 2 failed, 1 running, 1 succeeded.")
    assert answer.evidence == ["Job 7.1: It is idle.", "Job 7.2: It is failed."]


def test_a_cluster_whose_first_job_succeeded_still_shows_its_failure():
    assert answer_for("succeeded", "running", "failed").job_id == "7.2"


def test_a_start_is_promised_only_if_the_last_idle_job_has_room_too():
    assert answer_for("idle", "idle", "idle").verdict == "will_start"
    assert answer_for("idle", "idle", "busy").verdict == "busy"


def test_jobs_that_are_not_found_are_counted():
    assert "9 in neither the queue nor the known history" in answer_for("running", size=10).summary
    assert answer_for("running").summary == "It is running."
