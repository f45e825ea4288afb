"""A batch's failures, their stderr and their items. tests/real_pool resubmits such lists."""

import os

import pytest

from condorscope.analysis.workflows.summary import NodeRow
from condorscope.auth.viewer import Viewer
from condorscope.model.errors import NotFound
from tests.support.ads import NOW, ScriptedPool, as_history, finished, job, snapshot_of
from tests.support.batches import report_of
from tests.support.inputs import detail_of, reader_of
from tests.support.stored import import_text


def write(path, content, at=NOW):
    path.write_text(content)
    os.utime(path, (at, at))


def failed(folder, proc, code=1, cluster=1, **more):
    usual = {"Iwd": str(folder), "JobSubmitFile": "a.sub", "Cmd": f"{folder}/run"}
    return finished(cluster, proc, **usual | {"ExitCode": code} | more)


def test_like_failures_are_grouped_and_what_the_owner_did_is_no_failure(tmp_path):
    removed = {"JobStatus": 3, "CompletionDate": None, "LastJobStatus": 2}
    ads = [
        *(failed(tmp_path, n, code) for n, code in enumerate([0, 2, 1, 2])),
        failed(tmp_path, 4, **removed, RemoveReason="via condor_rm (by user alice)"),
        failed(tmp_path, 5, **removed, RemoveReason="The job attribute PeriodicRemove is TRUE"),
        job(1, 6, JobStatus=5, HoldReasonCode=1, HoldReason="via condor_hold"),
    ]
    report = report_of(ads)
    assert [(g.kind, g.job_ids) for g in report.failures] == [
        ("exit", ["1.1", "1.3"]),
        ("exit", ["1.2"]),
        ("removal", ["1.5"]),
    ]
    assert report.failed_jobs == 4


def test_a_dags_node_that_succeeded_after_all_has_not_failed(tmp_path):
    tries = [("A", 1), ("A", 0), ("B", 1), ("B", 2), ("C", 1)]
    ads = [failed(tmp_path, 0, c, n + 2, DAGNodeName=name) for n, (name, c) in enumerate(tries)]
    nodes = [NodeRow(n, s, 1, "all") for n, s in (("A", "done"), ("B", "failed"), ("C", "done"))]
    report = report_of(ads, nodes=nodes)
    assert ([g.job_ids for g in report.failures], report.failed_items) == ([["5.0"]], [])


@pytest.mark.parametrize(
    ("written", "content", "line", "refusal"),
    [
        (NOW, "first\nKeyError: x\n\n", "KeyError: x", None),
        (NOW + 60, "of a later run\n", None, "written again"),
        (NOW - 700, "of an earlier run\n", None, "older than"),
        (NOW, "", None, "is empty"),
    ],
)
def test_stderr_is_shown_only_if_this_run_wrote_it(tmp_path, written, content, line, refusal):
    write(tmp_path / "e", content, written)
    stderr = report_of([failed(tmp_path, 0, Err="e")]).failures[0].stderr
    assert stderr.line == line
    assert refusal is None or refusal in stderr.refusal


def test_a_stderr_that_other_jobs_write_too_is_not_shown(tmp_path):
    write(tmp_path / "e", "whose?\n")
    own = failed(tmp_path, 0, Err="e")
    long_ago = dict.fromkeys(("JobCurrentStartDate", "EnteredCurrentStatus"), NOW - 900)

    def line(*batch, others=()):
        return report_of([own, *batch], others=others).failures[0].stderr.line

    assert line(failed(tmp_path, 1, 0, Err="e", **long_ago)) is None
    assert line(others=[failed(tmp_path, 0, 0, 2, Err="e")]) is None
    assert line(others=[failed(tmp_path, 0, 0, 2, Err="e", **long_ago)]) == "whose?"
    assert line(failed(tmp_path / "other", 1, 0, Err="e")) == "whose?"


def items_of(folder, submit_file, *ads):
    """Jobs 1 and up fail with these attributes, and job 0 succeeds."""
    if submit_file:
        (folder / "a.sub").write_text(submit_file)
    jobs = [failed(folder, n + 1, **ad) for n, ad in enumerate(ads)]
    (items,) = report_of([failed(folder, 0, 0, Args="other"), *jobs]).failed_items
    return items


@pytest.mark.parametrize(
    ("submit_file", "ad", "queue", "line"),
    [
        ("arguments = -n $(Process)\nqueue 9", {"Args": "-n 1"}, "Process", "1"),
        ("args = $(Item).fq\nqueue matching *", {"Args": "s7.fq"}, "Item", "s7"),
        ("arguments = $(a) $(b)\nqueue a,b from gone", {"Args": "x y z"}, "a, b", "x, y z"),
        (
            "base = r/$(S)_$(s)\nerror = $(base).$(Cluster).$(Step)\nqueue 2 s in (a, b)",
            {"Err": "r/a_b_a_b.1.1"},
            "Step, s",
            "1, a_b",
        ),
        (
            "arguments = \"--t '$(t)' \\\n  $(ProcId)\"\n# queue\nqueue t from cmd |",
            {"Arguments": "--t a' 'b 1"},
            "ProcId, t",
            "1, a b",
        ),
        (
            "arguments = $(s)\nrequest_memory = $(m)\nqueue s, m from (\na 1G\nb, 2G\n)",
            {"Args": "b"},
            "s, m",
            "b, 2G",
        ),
    ],
)
def test_the_items_are_those_that_give_the_ads_again(tmp_path, submit_file, ad, queue, line):
    items = items_of(tmp_path, submit_file, ad)
    assert (items.queue_line, items.lines) == (f"queue {queue} from failed.txt", [line])
    assert (items.submit_file, items.notes) == (f"{tmp_path}/a.sub", [])


def test_items_that_differ_only_in_a_request_are_told_apart_by_their_rows(tmp_path):
    submit_file = "arguments = $(s)\nrequest_memory = $(m)\nqueue s, m from (\n{}\n)"
    ads = [{"Args": "bad", "RequestMemory": m, "TotalSubmitProcs": 3} for m in (3000, 5000)]
    (note,) = items_of(tmp_path, None, *ads).notes[1:]
    assert "also differ in request_memory" in note
    items = items_of(tmp_path, submit_file.format("other 200\nbad 3000\nbad 5000"), *ads)
    assert items.lines == ["bad, 3000", "bad, 5000"]
    # With a row taken out since, the rows tell nothing.
    assert items_of(tmp_path, submit_file.format("bad 3000\nbad 5000"), *ads).lines == []


def test_the_submit_file_is_found_above_an_initialdir(tmp_path):
    submit_file = "initialdir = runs/$(d)\nqueue d from dirs"
    assert items_of(tmp_path, submit_file, {"Iwd": f"{tmp_path}/runs/x"}).lines == ["x"]


@pytest.mark.parametrize(
    ("submit_file", "arguments", "why"),
    [
        ("arguments = $(a)_$(b)\nqueue a, b from gone", "x_y_z", "do not tell the value of a, b"),
        ("arguments = $(s)\nenv = M=$(m)\nqueue s, m from (\nb 1\nb 2\n)", "b", "value of m"),
        ("arguments = $(s)\nqueue s from x", "https://u:pw@host/f", "cannot read"),
        ("arguments = $(s)\nqueue s from x", "#7", "cannot read"),
    ],
)
def test_an_item_is_never_guessed(tmp_path, submit_file, arguments, why):
    items = items_of(tmp_path, submit_file, {"Args": arguments})
    assert (items.queue_line, items.lines) == (None, [])
    assert why in items.notes[0]


@pytest.mark.parametrize(
    "submit_file",
    [None, "arguments = --new $(x)\nqueue x in a", "include : ls |\nqueue", "queue\nqueue"],
)
def test_without_its_submit_file_the_list_sets_the_commands_that_differ(tmp_path, submit_file):
    items = items_of(tmp_path, submit_file, {"Arguments": "a' 'b \"c", "Out": "o1"})
    assert items.queue_line == "queue output, arguments from failed.txt"
    assert items.lines == ['o1, "\'a b\' ""c"']
    assert "Check that no other command" in items.notes[0]


def test_a_server_lists_items_from_either_store_and_only_for_who_may_see_them(store, tmp_path):
    ads = [failed(tmp_path, n, n % 2, Args=f"s{n}", Err=f"e{n}") for n in range(60)]
    import_text(store, as_history(ads))
    reader = reader_of(store, snapshot_of(lab=ScriptedPool(queues={"ap": []})))
    batch = detail_of(reader, store, "cluster:1").batch
    assert batch.failed_items[0].lines == [f'e{n}, "s{n}"' for n in range(1, 60, 2)]
    assert "files.folders" in batch.failures[0].stderr.refusal
    with pytest.raises(NotFound):
        detail_of(reader, store, "cluster:1", Viewer(login="bob", owners=frozenset({"bob"})))


def test_held_jobs_are_listed_with_the_command_that_removes_just_them(tmp_path):
    hold = {"JobStatus": 5, "CompletionDate": None, "HoldReason": "no input"}
    ads = [{"Args": f"s{code}", "HoldReasonCode": code, **hold} for code in (13, 1)]
    items = items_of(tmp_path, None, *ads)
    assert (items.lines, items.remove_command) == (['"s13"'], "condor_rm -name ap 1.1")
    assert "1 still in the queue" in items.notes[-1]
