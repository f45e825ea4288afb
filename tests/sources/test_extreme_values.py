"""Well-formed files with values that no tool writes. The fuzzer found this kind."""

import io
import re
from contextlib import suppress

import pytest

from condorscope.analysis.workflows.summary import summarize
from condorscope.collect.intake import AdIntake
from condorscope.model.errors import UsageError
from condorscope.settings.load import load_settings
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.dagman.statements import BadDag
from condorscope.sources.files.dumps import read_any
from condorscope.sources.files.user_files import OwnFiles
from condorscope.sources.names.reader import DirectoryReader
from tests.support.ads import NOW
from tools.fuzz_seeds import DAG_FILES, SEEDS

ODD_TOML = ["9" * 5000, "[" * 900 + "]" * 900]


@pytest.mark.parametrize("value", ["9" * 5000, "9" * 12, "\u00b2"], ids=len)
@pytest.mark.parametrize("ending", DAG_FILES)
def test_any_number_in_a_dags_files(tmp_path, ending, value):
    for name, text in DAG_FILES.items():
        (tmp_path / f"x.dag{name}").write_text(text.replace("SUBDAG EXTERNAL C x.dag", "JOB C c"))
    sound = (path := tmp_path / f"x.dag{ending}").read_text()
    for number in re.finditer("[0-9]+", sound):
        path.write_text(sound[: number.start()] + value + sound[number.end() :])
        with suppress(*[BadDag] * (ending == "")):
            run = DagReader(OwnFiles(), str(tmp_path / "x.dag")).read()
            assert len(summarize(run, NOW).nodes) == 3


def test_a_size_past_any_float_in_an_event_log_is_unknown():
    log = SEEDS["ads"][5].replace("        3      128", f"{'9' * 400}      128")
    (job,) = (
        AdIntake()
        .jobs(next(read_any(io.BytesIO(log.encode()), "f", NOW)).ads)
        .batch.jobs.to_pylist()
    )
    assert (job["memory_used_bytes"], job["exit_code"]) == (None, 1)


@pytest.mark.parametrize("value", ODD_TOML, ids=len)
def test_toml_that_python_cannot_hold_is_refused_with_its_name(tmp_path, value):
    (path := tmp_path / "odd.toml").write_text(f"interval = {value}\n")
    with pytest.raises(UsageError, match=r"odd\.toml is not valid TOML"):
        load_settings({}, path, {})
    assert "not valid TOML" in DirectoryReader([path], ()).current().problems[0]


@pytest.mark.parametrize("depth", [101, 600, 5000])
def test_a_record_that_is_nested_too_deep_is_named_and_the_next_is_read(depth):
    dump = f'{{"A": {"[" * depth}{"]" * depth}}}\n{{"ClusterId": 2}}\n'
    problem, block = read_any(io.BytesIO(dump.encode()), "f", NOW)
    assert (problem.line, block.ads.ad(0)) == (1, {"ClusterId": "2"})
