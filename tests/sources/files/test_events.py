import json
import os
import time
from datetime import UTC, datetime

import pytest

from tests.support.ads import as_long, finished
from tests.support.stored import import_paths, import_text, stored

USAGE = "\t\tUsr 0 00:0{}:00, Sys 0 00:00:00  -  Run Remote Usage\n"
BODIES = {
    "submit": ("000", "Job submitted from host: <10.0.0.9:9618>\n    DAG Node: A\n"),
    "run": ("001", "Job executing on host: <10.0.0.1:9618?alias=node1>\n"),
    "evict": ("004", "Job was evicted.\n\t(0) CPU times\n" + USAGE.format(1)),
    "end": (
        "005",
        "Job terminated.\n\t(1) Normal termination (return value 0)\n" + USAGE.format(2),
    ),
    "abort": ("009", "Job was aborted.\n\tvia condor_rm (by user alice)\n"),
}


def log(*events, day="2026-03-28 ", job="001.000.000"):
    """Each event is "name time"."""
    parts = (event.split(" ", 1) for event in events)
    return "".join(f"{BODIES[n][0]} ({job}) {day}{at} {BODIES[n][1]}...\n" for n, at in parts)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def six_hours_behind_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CST6")
        time.tzset()
        yield patch
    time.tzset()


PLAIN = log("submit 10:00:00", "run 10:01:00", "end 10:11:00")
AD = finished(QDate=int(utc("2026-03-28 16:00")) - 1, CompletionDate=int(utc("2026-03-28 16:11")))


def test_dates_are_local_time(embedded):
    import_text(embedded, PLAIN)
    (job,) = stored(embedded)
    assert job["submitted_at"] == utc("2026-03-28 16:00")
    assert (job["queue_wait_seconds"], job["wall_seconds"], job["cpu_seconds"]) == (60, 600, 120)
    assert (job["provisional"], job["machine"], job["dag_node"]) == (True, "node1", "A")


def dated_file(tmp_path, text, modified):
    path = tmp_path / "old.log"
    path.write_text(text)
    os.utime(path, (utc(modified), utc(modified)))
    return path


def test_a_missing_year_is_inferred_across_new_year(embedded, tmp_path):
    text = log("submit 12/31 23:50:00", "run 12/31 23:59:00", "end 01/01 00:09:00", day="")
    import_paths(embedded, dated_file(tmp_path, text, "2021-06-01"))
    (job,) = stored(embedded)
    assert (job["submitted_at"], job["wall_seconds"]) == (utc("2021-01-01 05:50"), 600)
    assert import_paths(embedded, dated_file(tmp_path, text, "2024-06-01")).new_jobs == 0


def test_a_terminate_event_alone_or_repeated_is_one_job_with_no_start(store):
    import_text(store, log("end 10:11:00", "end 10:11:02"))
    (job,) = stored(store)
    assert (job["outcome"], job["started_at"], job["wall_seconds"]) == ("succeeded", None, None)


def test_a_retry_with_no_start_has_no_run_time(store):
    import_text(store, log("submit 10:00:00", "run 10:01:00", "evict 10:02:00", "end 11:00:00"))
    assert stored(store)[0]["wall_seconds"] is None


def test_each_attempt_is_timed_from_its_own_events(store):
    events = ("submit 10:00:00", "run 10:01:00", "evict 10:03:00", "run 11:00:00", "end 11:05:00")
    import_text(store, log(*events))
    (job,) = stored(store)
    assert (job["wall_seconds"], job["wasted_seconds"], job["cpu_seconds"]) == (420, 120, 180)
    attempts = store.jobs.attempts(job["global_job_id"]).to_pylist()
    assert [(a["ended_at"] - a["started_at"], a["ending"]) for a in attempts] == [
        (120, "evicted"),
        (300, "exited"),
    ]


def test_an_id_that_is_used_again_is_another_job(store):
    import_text(store, PLAIN + log("submit 10:00:00", "abort 10:00:30", day="2026-03-29 "))
    assert sorted(job["outcome"] for job in stored(store)) == ["removed", "succeeded"]


EVENTS = [
    {"EventTypeNumber": 0, "EventTime": "2026-03-28T10:00:00.241"},
    {"EventTypeNumber": 1, "EventTime": "2026-03-28T10:01:00", "SlotName": "slot1@node1"},
    {"EventTypeNumber": 5, "EventTime": "2026-03-28T10:11:00", "ReturnValue": 0},
]
EVENTS = [event | {"Cluster": 1, "Proc": 0, "TerminatedNormally": True} for event in EVENTS]


def as_xml(event):
    forms = {bool: '<b v="t"/>', int: "<i>{}</i>", str: "<s>{}</s>"}
    lines = (f'    <a n="{n}">{forms[type(v)].format(v)}</a>\n' for n, v in event.items())
    return f"<c>\n{''.join(lines)}</c>\n"


@pytest.mark.parametrize(
    "text",
    [PLAIN, "".join(map(as_xml, EVENTS)), "\n".join(json.dumps(e, indent=2) for e in EVENTS)],
    ids=["plain", "xml", "json"],
)
def test_a_half_written_last_event_is_read_later(store, text):
    first = import_text(store, text[:-12])
    assert (first.new_jobs, first.unfinished_jobs, len(first.problems)) == (0, 1, 1)
    assert import_text(store, text).problems == []
    assert [(j["wall_seconds"], j["machine"]) for j in stored(store)] == [(600, "node1")]


@pytest.mark.parametrize("order", [(0, 1, 0, 1), (1, 0, 1, 0)])
def test_the_ad_replaces_the_logged_job_whichever_came_first(store, order):
    for which in order:
        import_text(store, (PLAIN, as_long([AD]))[which])
    assert [(job["global_job_id"], job["owner"]) for job in stored(store)] == [
        (AD["GlobalJobId"], "alice")
    ]


def test_a_log_and_its_ad_in_one_import_are_one_job(store, tmp_path):
    (tmp_path / "a.log").write_text(PLAIN)
    (tmp_path / "b.ads").write_text(as_long([AD]))
    import_paths(store, tmp_path / "a.log", tmp_path / "b.ads")
    assert [job["provisional"] for job in stored(store)] == [False]


def test_an_ad_with_that_id_from_another_day_is_another_job(store):
    later = {name: AD[name] + 86400 for name in ("QDate", "CompletionDate")}
    import_text(store, PLAIN)
    import_text(store, as_long([AD | later]))
    assert len(stored(store)) == 2


# Outcome, wall and CPU seconds, and the line of a problem, worked out from each file's text.
CORPUS = {
    "job.log": ("succeeded", 241, 0, None),
    "wrong_host.log": ("succeeded", 4, 2, None),
    "wrong_user_address.log": ("failed", 4, 2, None),
    "faulty_cpu.log": ("succeeded", 4, 2, 20),
    "faulty_disk.log": ("succeeded", 4, 2, 21),
    "abnormal_termination.log": ("killed", 19, 0, None),
    "aborted_before_submission.log": ("removed", None, None, None),
    "gpu_usage.log": ("succeeded", 32936, 22248 + 7098, None),
    "job_evicted.log": ("succeeded", 1083 + 337, 228 + 186, None),
    "my_own_log.logging": ("unknown", None, None, 26),
    "normal_log.log": ("failed", 356, 235, None),
}


@pytest.mark.parametrize("name", CORPUS)
def test_a_log_of_the_corpus(embedded, corpus, name):
    result = import_paths(embedded, *(corpus / "eventlog").rglob(name))
    (job,) = stored(embedded)
    line = result.problems[0].line if result.problems else None
    assert (job["outcome"], job["wall_seconds"], job["cpu_seconds"], line) == CORPUS[name]


@pytest.mark.parametrize("name", ["test_log.txt", "just_submission.log", "running_process.log"])
def test_a_log_of_the_corpus_with_no_ended_job(embedded, corpus, name):
    result = import_paths(embedded, *(corpus / "eventlog").rglob(name))
    assert (result.new_jobs, result.problems) == (0, [])
    assert result.unfinished_jobs


def test_the_dag_logs_of_the_corpus(embedded, corpus):
    for path in (corpus / "dagman").rglob("*.log"):
        ends = {
            line.split()[1] for line in path.read_text().split("\n") if line[:4] in ("005 ", "009 ")
        }
        # Cluster 0 is a NOOP node.
        ends = {end for end in ends if not end.startswith("(000.")}
        result = import_paths(embedded, path)
        assert (result.new_jobs + result.known_jobs, result.problems) == (len(ends), []), path


@pytest.mark.parametrize(
    ("times", "slot_seconds", "wait", "wall"),
    [
        (("01:40:00", "01:50:00", "01:10:00"), None, 600, 1200),
        (("01:50:00", "01:05:00", "01:10:00"), None, 900, 300),
        (("00:30:00", "00:40:00", "01:10:00"), 1800, 600, 1800),
        (("00:30:00", "00:40:00", "01:10:00"), 5400, 600, 5400),
    ],
)
def test_the_hour_that_repeats_when_clocks_go_back(
    embedded, six_hours_behind_utc, times, slot_seconds, wait, wall
):
    six_hours_behind_utc.setenv("TZ", "CST6CDT,M3.2.0,M11.1.0")
    time.tzset()
    text = log(*map(" ".join, zip(("submit", "run", "end"), times, strict=True)), day="2026-11-01 ")
    if slot_seconds:
        table = "\tPartitionable Resources :    Usage  Request Allocated\n"
        text = f"{text[:-4]}{table}\t   TimeSlotBusy (s)     : {slot_seconds:8}\n...\n"
    import_text(embedded, text)
    (job,) = stored(embedded)
    assert (job["queue_wait_seconds"], job["wall_seconds"]) == (wait, wall)
    assert job["finished_at"] - job["submitted_at"] == wait + wall


def test_a_gpu_row_with_no_usage_beside_a_column_of_fractions(embedded):
    table = (
        "\tPartitionable Resources :    Usage  Request Allocated Assigned\n"
        "\t   Cpus                 :     0.50        1         1\n"
        '\t   GPUs                 :                 2         2 "GPU-a0223334,GPU-b1223334"\n'
        "\t   Memory (MB)          :     4         200       256\n"
    )
    assert import_text(embedded, f"{PLAIN[:-4]}{table}...\n").problems == []
    (job,) = stored(embedded)
    assert (job["gpus"], job["gpu_efficiency"], job["memory_used_bytes"]) == (2, None, 4 * 2**20)


def test_noop_nodes_and_skipped_ones_are_no_jobs_and_dagman_is_no_work(embedded):
    noop = log("submit 10:00:00", "end 10:00:00", job="000.2147483647.001")
    skip = "034 (000.2147483647.002) 2026-03-28 10:00:00 PRE script return value is PRE_SKIP\n...\n"
    result = import_text(embedded, noop + skip)
    assert (result.new_jobs, result.unfinished_jobs) == (0, 0)
    import_text(embedded, PLAIN, "a.dag.dagman.log")
    assert [(job["role"], job["core_hours"]) for job in stored(embedded)] == [("dagman", 0)]
