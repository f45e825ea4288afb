"""What `check` finds in a submit file or a DAG without any pool."""

import json
import os
import random
from contextlib import chdir

import pytest

from condorscope.analysis.check import descriptions
from condorscope.analysis.check.reading import read_submit
from condorscope.model.errors import LimitExceeded
from condorscope.sources.htcondor.live import bindings
from condorscope.sources.submit import lines
from condorscope.sources.submit.description import queue_statements
from tests.support.command import condorscope as run_command

USUAL = "executable = ok.sh\n"


@pytest.fixture
def read(tmp_path):
    def reading(content, name="job.sub", files=()):
        for file, text in {"ok.sh": "#!/bin/sh\n", name: content, **dict(files)}.items():
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_bytes(os.fsencode(text))
            (tmp_path / file).chmod(0o755)
        return read_submit(name, str(tmp_path), {}, {"requirements"})

    return reading


def found(findings):
    return [(each.file, each.line, each.kind) for each in findings.listed()]


@pytest.mark.parametrize(
    ("line", "kind", "said"),
    [
        ("request_disk = 10", "doubtful_unit", "is 10 KiB"),
        ("request_memory = 4", "doubtful_unit", "request_memory = 4GB"),
        ("requst_memory = 4GB", "misspelt", "`request_memory`"),
        ("request_memroy = 4000", "misspelt", "`request_memory`"),
        ("request_cpu = 2", "misspelt", "`request_cpus`"),
        ("memory = 4GB", "misspelt", "`request_memory`"),
        ("Ouptut = out", "misspelt", "`output`"),
        ("transfer_input_file = ok.sh", "misspelt", "`transfer_input_files`"),
        ("input = gone", "missing_input", "gone does not exist"),
        ("transfer_input_files = ok.sh, *.txt", "missing_input", "no wildcard"),
        ("container_image = gone.sif", "missing_input", "gone.sif"),
        ("error = logs/$(Cluster).err", "missing_folder", "mkdir -p logs"),
        ("log = logs/log", "missing_folder", "mkdir -p logs"),
        ("universe = vanila", "refused", "vanila"),
        ("requirements = (Memory > ", "refused", "Parse error"),
        ("if true", "refused", "no `endif`"),
        ("include : gone.inc", "refused", "gone.inc does not exist"),
        ("include : job.sub", "refused", "include itself"),
        ("a = $(b)\nb = $(a)\narguments = $(a)", "refused", "a and b refer to each other"),
        ("error : Ask first", "refused", "Ask first"),
        ("queue x from blank.txt", "blank_item", "Item 2"),
        ("queue x matching *.gone", "no_jobs", "no item"),
    ],
)
def test_a_fault_is_found_on_its_line(read, line, kind, said):
    checked = read(f"{USUAL}\n{line}\nqueue\n", files={"blank.txt": "a\n\n"})
    (problem,) = checked.findings.problems.listed()
    assert (problem.file, problem.line, problem.kind) == ("job.sub", 3, kind)
    assert said in problem.message


@pytest.mark.parametrize(
    "lines",
    [
        "outputs = out\noutput = $(outputs).txt",
        "inputs = 1\nif defined inputs\narguments = 1\nendif",
        '+Outptu = "x"\nMY.Requst = 3',
        "request_tpus = 1\nRequestMemory = 2048\nrequest_disk = 1000000",
        "request_memory = 1GB\nrequest_disk = 10MB\nmax_idle = 5",
        "transfer_input_files = https://example.org/a, $$(OpSys).bin, ok.sh",
        "output = gone/out\noutput_destination = https://example.org/",
        "container_image = docker://debian\nexecutable = /opt/x\ntransfer_executable = false",
        "include ifexist : gone.inc\n# Gr\udcfc\udcdfe\r\narguments = \udce9",
        "arguments @=end\n  include command : a\n@end",
    ],
)
def test_a_sound_file_has_no_finding(read, lines):
    checked = read(f"{USUAL}{lines}\nqueue\n")
    assert (found(checked.findings.problems), found(checked.findings.notes)) == ([], [])
    assert checked.jobs == 1


@pytest.mark.parametrize(
    "lines",
    [
        "include command : ./trap.sh",
        "@INCLUDE:./trap.sh|",
        "include command into made : ./trap.sh",
        "include into made : ok.sh",
        "bar = |\ninclude : ./trap.sh $(bar)",
        "inc\\\nlude : nested.inc",
        "queue from ./trap.sh |",
        "rest = from ./trap.sh |\nqueue x $(rest)",
        "queue from ./trap.sh $(DOLLAR)ENV(BAR)",
    ],
)
def test_no_program_is_run_and_no_file_is_written(read, tmp_path, monkeypatch, lines):
    monkeypatch.setenv("BAR", "|")
    files = {"trap.sh": "#!/bin/sh\ntouch made\n", "nested.inc": "include : ./trap.sh |\n"}
    content = f"{USUAL}output = kept\nlog = made\n{lines}\nqueue\n"
    checked = read(content, files=files | {"kept": "results"})

    assert sorted(os.listdir(tmp_path)) == ["job.sub", "kept", "nested.inc", "ok.sh", "trap.sh"]
    assert (tmp_path / "kept").read_text() == "results"
    assert [kind for *_, kind in found(checked.findings.notes)] == ["unchecked"]
    assert (found(checked.findings.problems), checked.jobs) == ([], None)


def test_each_item_counts_and_a_shared_fault_is_said_once(read):
    items = "".join(f"in{n}, {'2GB' if n == 700 else '1GB'}\n" for n in range(1000))
    content = f"{USUAL}input = $(f)\nrequest_memory = $(m)\nqueue 2 f, m from [10:] items\n"
    checked = read(content, files={"items": items})

    assert checked.jobs == 1980
    assert [(each.first, each.jobs) for each in checked.sets] == [
        ("item in10 1GB", 1978),
        ("item in700 2GB", 2),
    ]
    (problem,) = checked.findings.problems.listed()
    assert "in10 does not exist. The same goes for in11, in12, in13 and 986 more" in problem.message


def test_over_its_limits_it_samples_or_refuses(read, monkeypatch):
    monkeypatch.setattr(descriptions, "MOST_JOBS", 10)
    checked = read(f"{USUAL}queue 2000000000\n")
    assert (checked.jobs, found(checked.findings.notes)) == (2 * 10**9, [("job.sub", 2, "sample")])
    monkeypatch.setattr(lines, "MOST_BYTES", 10)
    with pytest.raises(LimitExceeded):
        read(f"{USUAL}queue\n")


DAG = """\
JOB first make.sub
JOB second use.sub
VARS second source="made.txt"
JOB typo use.sub
VARS typo source="maed.txt"
JOB small use.sub
VARS small source="ok.sh"
VARS small APPEND request_disk="5"
JOB skipped gone.sub DONE
JOB lost gone.sub
SCRIPT POST small gone.sh $RETURN
SUBMIT-DESCRIPTION shared {
  executable = gone
}
JOB inline shared
SPLICE part part.dag DIR part
SUBDAG EXTERNAL inner inner.dag DIR inner
PARENT first CHILD second typo
"""


def test_each_node_of_a_dag_is_checked_and_what_a_parent_makes_is_not_missing(read):
    files = {
        "make.sub": f"{USUAL}transfer_output_files = made.txt\nqueue\n",
        "use.sub": f"{USUAL}input = $(source)\nrequest_disk = 1GB\nqueue\n",
        "part/part.dag": "JOB a a.sub\n",
        "part/a.sub": f"{USUAL}queue\n",
        "inner/inner.dag": "JOB b {\n executable = ../ok.sh\n reqest_cpus = 2\n}\n",
    }
    checked = read(DAG, "flow", files)

    problems = {(p.node, p.file, p.line, p.kind) for p in checked.findings.problems.listed()}
    assert problems == {
        ("typo", "use.sub", 2, "missing_input"),
        ("small", "flow", 8, "doubtful_unit"),
        ("lost", "flow", 10, "missing_submit_file"),
        ("small", "flow", 11, "missing_script"),
        ("inline", "flow", 13, "missing_executable"),
        ("part+a", "part/a.sub", 1, "missing_executable"),
        ("inner/b", "inner/inner.dag", 3, "misspelt"),
    }


def test_an_input_that_a_parent_may_make_unnamed_is_only_noted(read):
    files = {"a.sub": f"{USUAL}queue\n", "b.sub": f"{USUAL}input = result\nqueue\n"}
    checked = read("JOB a a.sub\nJOB b b.sub\nPARENT a CHILD b\n", "x.dag", files)
    assert found(checked.findings.problems) == []
    assert found(checked.findings.notes) == [("b.sub", 2, "awaited")]


@pytest.mark.parametrize(
    "line",
    ["PARENT a CHILD b", "PARENT a CHILD a", "VARS a x", "RETYR a 3", "SUBDAG EXTERNAL s x.dag"],
)
def test_a_dag_that_dagman_would_not_run(read, line):
    checked = read(f"JOB a a.sub\n{line}\n", "x.dag", {"a.sub": f"{USUAL}queue\n"})
    assert [place for *place, _ in found(checked.findings.problems)] == [["x.dag", 2]]


def test_generated_descriptions_are_read_as_htcondor_reads_them_whole():
    pieces = [
        *("a = 1", "A=$(a) $(b)", "b = x \\", "  y", "# c \\", "# d", "", "+c = $(a)", "b += z"),
        *("if defined a", "if false", "elif true", "else", "endif", "endif", "b =", "a = é\r"),
        *("c @=t", "@t", "-c =", "\\", "a : 1", "a.b = 2", "a$(b) = 3"),
    ]
    for seed in range(3000):
        generator = random.Random(seed)
        text = "\n".join([*generator.choices(pieces, k=generator.randint(1, 6)), "", "queue", ""])
        try:
            whole = bindings().Submit(text)
            expected = {name.lower(): value.strip() for name, value in whole.items()}
        except ValueError:
            expected = None
        try:
            own = lines.submit_lines("f", text.encode())
            commands = next(queue_statements(own, lines.Place("f"), {})).commands
            got = {name.lower(): value.strip() for name, value in commands.items()}
        except lines.SubmitRefusal as refusal:
            # HTCondor reads those, and hangs only once it expands them.
            got = expected if "refer to each other" in refusal.message else None
        assert got == expected, (seed, text)


def test_the_command_checks_the_files_where_there_is_no_pool(tmp_path):
    (tmp_path / "a.sub").write_text("executable = /bin/true\ninput = \u202egone\nqueue\n")
    (tmp_path / "b.sub").write_text("executable = /bin/true\nqueue\n")
    no_pool = {"CONDOR_CONFIG": "/dev/null", "_CONDOR_COLLECTOR_HOST": ""}
    with chdir(tmp_path):
        faulty = run_command("check", "a.sub", environment=no_pool, status=1).stdout
        sound = json.loads(run_command("check", "b.sub", "--json", environment=no_pool).stdout)

    assert "a.sub:2: The input \\u202egone does not exist." in faulty
    assert (sound["verdict"], sound["cause"], sound["problems"]) == ("unknown", "pool_unread", [])


@pytest.mark.parametrize(
    ("lines", "problems", "notes"),
    [
        ("arguments = $(sampel)\nqueue sample in a b", ["misspelt_macro"], []),
        ("arguments = $(sample) $(extra) $(Process)\nqueue sample in a b", [], []),
        ("arguments = $sample\nqueue sample in a b", [], ["bare_macro"]),
        ("output = all.out\nqueue 2", [], ["shared_output"]),
        ("output = $(Process).out\nqueue 2", [], []),
        ("queue\nrequest_memory = 4GB", ["after_queue"], []),
    ],
)
def test_slips_that_htcondor_accepts(read, lines, problems, notes):
    findings = read(f"{USUAL}{lines}\n").findings
    kinds = [[kind for *_, kind in found(each)] for each in (findings.problems, findings.notes)]
    assert kinds == [problems, notes]
