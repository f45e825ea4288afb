import re
import shutil
import time
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from condorscope.analysis.workflows.node_story import node_story
from condorscope.analysis.workflows.summary import summarize
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.dagman.statements import BadDag
from condorscope.sources.dagman.tail import local_time
from condorscope.sources.files.user_files import OwnFiles

DIAMOND = "JOB A a\nJOB B b\nJOB C c\nJOB D d\nPARENT A CHILD B C\nPARENT B C CHILD D\n"
START = "03/28/26 10:00:00 (D_ALWAYS) ** condor_scheduniv_exec.7.0 (CONDOR_DAGMAN) STARTING UP\n"
EXIT = "03/28/26 11:00:00 (pid:9) (D_ALWAYS) **** x (condor_DAGMAN) pid 9 EXITING WITH STATUS {}\n"


def job(node, cluster, submit, start=None, end=None, code=0):
    """Times are minutes past ten."""

    def event(number, minute, text):
        return f"{number} ({cluster}.000.000) 2026-03-28 10:{minute:02}:00 {text}\n...\n"

    text = event("000", submit, f"Job submitted from host: <h>\n    DAG Node: {node}")
    text += event("001", start, "Job executing on host: <h>") if start else ""
    ending = f"Job terminated.\n\t(1) Normal termination (return value {code})"
    return text + (event("005", end, ending) if end else "")


@pytest.fixture
def dag(tmp_path):
    def write(text, **others):
        for ending, content in {"": text, **others}.items():
            name = ending if "/" in ending or "." in ending else f"x.dag.{ending.replace('_', '.')}"
            (path := tmp_path / name.rstrip(".")).parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return DagReader(OwnFiles(), str(tmp_path / "x.dag"))

    return write


def statuses(reader):
    return {node.name: node.status for node in reader.read().nodes}


def edges(run):
    names = [node.name for node in run.nodes]
    return {
        (names[p], names[c]) for parents, children in run.links for p in parents for c in children
    }


def test_the_syntax_is_dagmans(dag):
    text = """
        # A comment \\
        parent A \\
          child S
        Job A {
            executable = /bin/true
            JOB not_a_node x
        } DIR here
        NODE B @=end
        queue
        @end done
        splice S inner.dag dir sub
        INCLUDE "more nodes.dag"
        Parent S Child F2
        retry ALL_NODES 2 unless-exit 3
        SCRIPT DEFER 4 10 POST A post.sh
        FANCY new thing
        FINAL Z z
    """
    others = {"sub/inner.dag": DIAMOND, "more nodes.dag": "SUBDAG EXTERNAL F2 f.dag\nSERVICE V v"}
    run = dag(text.replace("\n", "\r\n").encode("utf-16"), **others).read()
    assert [node.name for node in run.nodes] == [
        "A",
        "B",
        "S+A",
        "S+B",
        "S+C",
        "S+D",
        "Z",
        "F2",
        "V",
    ]
    assert edges(run) >= {("A", "S+A"), ("S+B", "S+D"), ("S+D", "F2")}
    assert len(edges(run)) == 6
    assert (run.nodes[0].retries, run.nodes[0].unless_exit, run.nodes[0].has_post) == (2, 3, True)
    assert (run.status, run.nodes[1].status, run.nodes[6].retries) == ("not_started", "done", 0)
    assert [note.partition("x.dag:")[2][:9] for note in run.notes] == ["17: FANCY"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (DIAMOND + "PARENT D CHILD A", r"x.dag:7: this line closes a cycle: A -> [BC] -> D -> A"),
        ("JOB A a\nPARENT A CHILD A", "x.dag:2: this line closes a cycle"),
        ("JOB A a\nINCLUDE x.dag", "x.dag:2: .* includes itself"),
        ("JOB A a\nSPLICE S x.dag", "x.dag:2: .* includes itself"),
        ("JOB A a\nSUBDAG EXTERNAL S x.dag", "x.dag:2: .* runs itself"),
        ("JOB A a\nJOB B", "x.dag:2: .*cut off"),
        ("JOB A a\nPARENT A CHI", "x.dag:2: .*cut off"),
        ("JOB A a\nPARENT A \\", "x.dag:2: .*cut off"),
        ("JOB A {\nexecutable = x", "x.dag:1: .*cut off"),
        ("JOB A a\nPARENT A CHILD b", "x.dag:2: there is no node b"),
        ("JOB A a\nJOB A a", "x.dag:2: .*twice"),
        ("JOB A a\nINCLUDE gone", "x.dag:2: .*not there"),
        ("", "x.dag:1: this defines no node"),
    ],
)
def test_a_broken_file_is_named_with_its_line(dag, text, said):
    with pytest.raises(BadDag, match=said):
        dag(text).read()


WORDS = st.sampled_from(
    [
        "JOB A a\n",
        "JOB B b\n",
        *[
            "PARENT",
            "CHILD",
            "A",
            "B",
            "RETRY",
            "2",
            "SCRIPT",
            "POST",
            "{",
            "}",
            "MAXJOBS",
            "CATEGORY",
        ],
        '""',
        "\\\n",
        "\n",
    ]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.lists(WORDS, max_size=10).map(" ".join))
def test_any_text_gives_nodes_or_a_line(dag, text):
    try:
        said = "x.dag:1:" if summarize(dag(text).read(), 0).nodes else ""
    except BadDag as error:
        said = str(error)
    assert re.search(r"x\.dag:\d+:", said)


def test_a_wide_line_costs_its_sum(dag):
    names = [" ".join(f"{side}{n}" for n in range(2000)) for side in "pc"]
    jobs = "".join(f"JOB {name} s\n" for name in " ".join(names).split())
    run = dag(f"{jobs}PARENT {names[0]} CHILD {names[1]}").read()
    assert sum(len(parents) + len(children) for parents, children in run.links) == 4000


def test_it_follows_growing_logs_and_waits_for_a_half_written_event(dag, tmp_path):
    log = job("A", 8, 1, 2, 3) + job("B", 9, 4, 5, 6, code=1) + job("C", 10, 4, 20)
    reader = dag(DIAMOND + "RETRY B 1", nodes_log=log[:-25], dagman_out=START)
    assert statuses(reader) == {"A": "done", "B": "ready", "C": "idle", "D": "waiting"}
    with (tmp_path / "x.dag.nodes.log").open("a") as file:
        file.write(log[-25:] + job("B", 11, 7, 8, 9, code=1))
    assert statuses(reader) == {"A": "done", "B": "failed", "C": "running", "D": "futile"}
    assert [len(node.tries) for node in reader.read().nodes] == [1, 2, 1, 0]
    assert reader.read() is reader.read()


def test_the_critical_path_and_where_its_time_went(dag):
    log = (
        job("A", 8, 1, 2, 3)
        + job("B", 9, 4, 5, 6)
        + job("C", 10, 4, 14, 30)
        + job("D", 11, 32, 33, 34)
    )
    workflow = summarize(dag(DIAMOND, nodes_log=log, dagman_out=START + EXIT.format(0)).read(), 0)
    assert (workflow.status, workflow.critical_path) == ("done", ["A", "C", "D"])
    minutes = {
        phase: seconds / 60 for phase, seconds in workflow.critical_seconds.items() if seconds
    }
    assert minutes == {"queue_wait": 1 + 10 + 1, "run": 1 + 16 + 1, "between": 1 + 2}
    chart = workflow.timeline
    assert sum(chart.series[-1].values) * chart.step_seconds == pytest.approx(19 * 60, abs=2)


def test_a_straggler_is_slow_for_its_own_stage(dag):
    nodes = {"fit1": 2, "fit2": 2, "fit3": 3, "fit4": 2, "fit5": 30, "sum1": 40, "sum2": 41}
    nodes |= {f"sum{n}": 40 for n in range(3, 9)}
    log = "".join(job(name, n + 1, 1, 1, end) for n, (name, end) in enumerate(nodes.items()))
    reader = dag("".join(f"JOB {name} s\n" for name in nodes), nodes_log=log)
    assert [(s.name, s.stage) for s in summarize(reader.read(), 0).stragglers] == [("fit5", "fit")]


def status_file(overall, **nodes):
    node = '[\n  Node = "{}";\n  NodeStatus = {};\n  StatusDetails = "";\n  RetryCount = 0;\n]\n'
    body = "".join(node.format(*pair) for pair in nodes.items())
    return f'[\n  DagStatus = {overall};\n]\n{body}[\n  Type = "StatusEnd";\n]\n'


@pytest.mark.parametrize(
    ("code", "expected"), [(0, "done done done done"), (1, "done failed done futile")]
)
def test_the_exit_status_and_rescue_file_win_over_a_status_file_that_was_not_rewritten(
    dag, code, expected
):
    rescue = {"rescue001": "#   B,<ENDLIST>\nDONE A\nDONE C\n"} if code else {}
    others = {"s.txt": status_file(3, A=5, B=3, C=3, D=0), "dagman_out": START + EXIT.format(code)}
    reader = dag(DIAMOND + "NODE_STATUS_FILE /moved/s.txt", **others, **rescue)
    assert " ".join(statuses(reader).values()) == expected


def test_what_stops_a_dag(dag):
    text = (
        "JOB A a\nJOB B b\nJOB H h\nJOB W w\nPARENT H CHILD W\nCATEGORY ALL_NODES "
        "big\nMAXJOBS big 1"
    )
    out = START + "03/28/26 10:01:00 Running PRE script of Node H...\n"
    now = local_time("03/28/26 10:31:00")
    run = dag(text, nodes_log=job("A", 8, 1, 2), dagman_out=out).read()
    assert summarize(run, now).obstacles == [
        "A PRE script has not ended in 30 min 0 s: H.",
        "The throttle big = 1 holds back B.",
    ]
    assert node_story(run, "W", now).summary == "It waits for 1 unfinished parent: H (pre)."
    assert "Remove x.dag.halt" in summarize(dag(text, halt="").read(), now).obstacles[0]


def test_every_dag_of_the_corpus_agrees_with_dagmans_last_count(corpus, tmp_path):
    shutil.copytree(corpus / "dagman", tmp_path / "copy")
    checked = 0
    for path in (tmp_path / "copy").rglob("*.dag"):
        run, out = (
            DagReader(OwnFiles(), str(path)).read(),
            path.with_name(path.name + ".dagman.out"),
        )
        assert len(run.nodes) == len(
            re.findall(r"^(JOB|FINAL|SERVICE|SUBDAG) ", path.read_text(), re.M)
        )
        assert run.notes == []
        if not out.exists():
            assert run.status == "not_started"
            continue
        text = out.read_text()
        done, *_, failed, _ = map(int, re.findall(r"=== *\n\S+ \S+ +([\d ]+)\n", text)[-1].split())
        ours = Counter(node.status for node in run.nodes if node.kind != "service")
        exited = re.search(r"EXITING WITH STATUS (\d+)\s*$", text)
        assert run.status == ({"0": "done"}.get(exited[1], "failed") if exited else "running"), path
        assert (ours["done"], ours["failed"]) == (done, failed), path
        checked += 1
    assert checked == 9


def test_a_node_that_still_waits_counts_in_full_in_the_timelines_last_step(dag):
    run = dag(DIAMOND, nodes_log=job("A", 8, 0), dagman_out=START).read()
    (waiting,) = summarize(run, local_time("2026-03-28 10:00:00") + 2973).timeline.series
    assert set(waiting.values) == {1}


def test_words_are_split_as_dagmans_lexer_splits_them(dag):
    text = """
        // Another kind of comment
        JOB A a DIR done
        JOB it's b
        JOB C c
        SUBDAG EXTERNAL S 'my \\'own\\'.dag' DIR "a b"
        VARS A x={ y=@=z
        PARENT A\\
        # within a continued line

        it's CHILD C
        SCRIPT DEBUG post ALL PRE C pre.sh POST
        RETRY C 2 UNLESS_EXIT 0
    """
    run = dag(text, **{"a b/my 'own'.dag": "JOB inner i"}).read()
    assert (edges(run), run.notes) == ({("A", "C"), ("it's", "C")}, [])
    assert [node.status for node in run.nodes] == ["waiting"] * 4
    assert (run.nodes[2].has_pre, run.nodes[2].has_post, run.nodes[2].unless_exit) == (
        True,
        False,
        None,
    )
    assert [node.name for node in run.nodes[3].subdag.nodes] == ["inner"]


NAMES = st.lists(
    st.text("abc_.-1", min_size=1, max_size=4).map("n".__add__), min_size=2, max_size=5, unique=True
)
GAPS = st.sampled_from([" ", "\t", "  ", "\\\n", " \\\n# no\n", "\\\n\n// no\n  "])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(NAMES, st.data())
def test_any_spacing_of_a_line_gives_the_same_links(dag, names, data):
    words = ["PARENT", names[0], "child", *names[1:]]
    line = "".join(word + data.draw(GAPS) for word in words[:-1]) + words[-1]
    run = dag("".join(f"JOB {name} s\n" for name in names) + line).read()
    assert edges(run) == {(names[0], name) for name in names[1:]}


def table(done, queued, waiting, failed=0):
    return (
        f"03/28/26 10:40:00 {done:5} {0:7} {queued:8} {0:7} {0:7} {waiting:10} {failed:8} {0:8}\n"
    )


def read_ends(*nodes):
    line = "03/28/26 10:39:00 Event: ULOG_JOB_TERMINATED for HTCondor Node {} (8.0.0) {{}}\n"
    return "".join(map(line.format, nodes))


def counts(workflow):
    return {status: count for status, count in workflow.by_status.items() if count}


def test_where_our_totals_differ_from_dagmans_its_own_are_shown(dag):
    log, now = job("A", 8, 1, 2, 3) + job("B", 9, 4, 5), local_time("03/28/26 10:41:00")
    out = START + read_ends("A") + table(1, 1, 1)
    same = summarize(
        dag("JOB A a\nJOB B b\nJOB C c\nPARENT B CHILD C", nodes_log=log, dagman_out=out).read(),
        now,
    )
    assert (counts(same), same.notes) == ({"done": 1, "running": 1, "waiting": 1}, [])
    edited = summarize(dag(DIAMOND).read(), now)
    assert counts(edited) == {"done": 1, "running": 1, "waiting": 1}
    assert "totals are DAGMan's own" in edited.notes[0]


def test_a_log_that_is_ahead_of_dagmans_table_is_no_disagreement(dag):
    run = dag(
        "JOB A a\nJOB B b",
        nodes_log=job("A", 8, 1, 2, 3) + job("B", 9, 1, 2),
        dagman_out=START + table(0, 2, 0),
    ).read()
    assert ([node.status for node in run.nodes], run.notes) == (["done", "running"], [])


def test_logs_that_were_abandoned_give_no_run_time_and_no_forecast(dag):
    log = "".join(job(name, n + 8, 1, 2, 3) for n, name in enumerate("ABC")) + job("D", 11, 4, 5)
    run = dag(DIAMOND, nodes_log=log, dagman_out=START).read()
    last = local_time("03/28/26 10:05:00")
    live, abandoned = summarize(run, last + 60), summarize(run, last + 660 * 86400)
    assert (live.status, bool(live.estimated_finish)) == ("running", True)
    assert (abandoned.status, abandoned.estimated_finish) == ("unknown", None)
    assert sum(abandoned.critical_seconds.values()) < 3600
    assert "Its logs stop at" in abandoned.notes[0]


def test_the_pause_before_a_rescue_run_is_not_dagmans(dag):
    def run_of(cluster, start, code, more=""):
        lines = [f"** condor_scheduniv_exec.{cluster}.0 (CONDOR_DAGMAN) STARTING UP", more]
        for event in ("SUBMIT", "EXECUTE"):
            lines.append(f"Event: ULOG_{event} for HTCondor Node A ({cluster + 1}.0.0)")
        ending = f"failed with status {code}." if code else "completed successfully."
        ends = f"Node A job proc ({cluster + 1}.0.0) {ending}", f"EXITING WITH STATUS {code}"
        return "".join(
            f"03/28/26 {start}:{m} {line}\n"
            for m, own in (("00:00", lines), ("10:00", ends))
            for line in own
        )

    out = run_of(7, 10, 1) + run_of(9, 15, 0, "USING RESCUE DAG x.dag.rescue001")
    seconds = summarize(dag("JOB A a", dagman_out=out).read(), 0).critical_seconds
    assert (seconds["run"], seconds["between"], seconds["pause"]) == (600, 600, 5 * 3600 - 600)


def test_a_second_dagman_that_is_turned_away_does_not_end_the_first(dag):
    second = "03/28/26 10:30:00 Aborting because it looks like another instance of DAGMan is\n"
    out = START + START.replace(".7.", ".9.") + second + EXIT.format(1)
    run = dag(DIAMOND, nodes_log=job("A", 8, 1, 2), dagman_out=out).read()
    assert (run.status, run.cluster_id, run.nodes[0].status) == ("running", 7, "running")


def test_a_node_that_runs_through_the_repeated_hour(dag, monkeypatch):
    log = job("A", 8, 40, 50, 10).replace("2026-03-28 10:", "2025-11-02 01:")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CST6CDT,M3.2.0,M11.1.0")
        time.tzset()
        (attempt,) = dag("JOB A a", nodes_log=log).read().nodes[0].tries
    time.tzset()
    assert attempt.ended - attempt.started == 20 * 60
