from hypothesis import given
from hypothesis import strategies as st

from condorscope.sources.dagman.last_totals import last_totals
from condorscope.sources.files.job_states import JobStateLog, LoggedState

# Each event as HTCondor writes it, with the state that it leaves a job in.
EVENTS = {
    "001 {} Job executing on host: <127.0.0.1:1>\n\tSlotName: slot1@n\n": LoggedState("running"),
    "004 {} Job was evicted.\n\t(0) CPU times\n": LoggedState("idle"),
    "005 {} Job terminated.\n\t(1) Normal termination (return value 7)\n": LoggedState("ended", 7),
    "005 {} Job terminated.\n\t(0) Abnormal termination (signal 9)\n": LoggedState("ended", -9),
    "009 {} Job was aborted.\n\tvia condor_rm (by user a)\n": LoggedState("removed"),
    "012 {} Job was held.\n\ttoo big\n\tCode 34 Subcode 102\n": LoggedState("held", 34, "too big"),
    "013 {} Job was released.\n\tvia condor_release\n": LoggedState("idle"),
    "006 {} Image size of job updated: 5\n\t1  -  MemoryUsage of job (MB)\n": None,
}
SUBMIT = "000 {} Job submitted from host: <127.0.0.1:1>\n"


def event(form, proc, cluster=12):
    return form.format(f"({cluster:03}.{proc:03}.000) 2026-03-28 14:00:00") + "...\n"


@given(st.lists(st.tuples(st.sampled_from(list(EVENTS)), st.integers(0, 2))), st.data())
def test_a_job_is_in_the_state_of_its_last_event_wherever_a_write_is_cut(
    tmp_path_factory, events, data
):
    expected = dict.fromkeys(range(3), LoggedState("idle"))
    expected |= {proc: EVENTS[form] for form, proc in events if EVENTS[form]}
    text = "".join(event(*each) for each in [*((SUBMIT, proc) for proc in range(3)), *events])
    path = tmp_path_factory.mktemp("log") / "job.log"
    log = JobStateLog(str(path))
    for end in (data.draw(st.integers(0, len(text))), len(text)):
        path.write_text(text[:end])
        log.read()
    assert log.clusters[12].jobs == expected


@given(st.binary(max_size=300))
def test_no_bytes_break_the_readers(tmp_path_factory, noise):
    path = tmp_path_factory.mktemp("log") / "job.log"
    path.write_bytes(event(SUBMIT, 0).encode() + b"005 (012.000.000) " + noise + b"\n...\n")
    log = JobStateLog(str(path))
    log.read()
    assert 0 in log.clusters[12].jobs
    assert last_totals(str(path), 0) is None


def test_an_id_that_is_used_twice_at_once_is_marked_and_a_lost_log_forgets(tmp_path):
    path, removed = tmp_path / "job.log", next(form for form in EVENTS if form.startswith("009"))
    twice = event(SUBMIT, 0) * 2 + "".join(event(f, 0, 13) for f in (SUBMIT, removed, SUBMIT))
    path.write_text(twice)
    log = JobStateLog(str(path))
    assert log.read()
    assert (log.clusters[12].is_mixed, log.clusters[13].is_mixed) == (True, False)
    assert not log.read()
    path.unlink()
    assert log.read()
    assert log.clusters == {}


def test_the_totals_of_an_earlier_dagman_are_not_taken(tmp_path):
    path = tmp_path / "a.dag.dagman.out"
    lines = [" Done Pre", "  ===     " * 8, "    4  0  2  0  1  3  1  5"]
    path.write_text(table := "".join(f"12/29/26 13:01:21 {line.rstrip()}\n" for line in lines))
    totals = last_totals(str(path), 0)
    assert (totals["done"], totals["failed"], sum(totals.values())) == (4, 1, 16)
    assert last_totals(str(path), path.stat().st_mtime + 5) is None
    path.write_text(table + "12/29/26 13:02:00 ** condor_dagman (CONDOR_DAGMAN) STARTING UP\n")
    assert last_totals(str(path), 0) is None
