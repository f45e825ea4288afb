"""A record that is too large is named and left out, and those around it are read."""

import gzip
import io
import json

import pytest

from condorscope.model.history import Cursor
from condorscope.sources.files.dumps import read_any
from condorscope.sources.files.history_files import read_history_chunk
from condorscope.sources.files.long_format import AdBlock
from condorscope.sources.files.problems import LARGEST_RECORD, FileProblem
from tests.support.ads import NOW, as_history, as_long, finished

ADS = [finished(1), finished(2, Args="HUGE"), finished(3)]
EVENT = "005 ({}.000.000) 2026-03-28 10:00:00 Job terminated.\n"
EVENT += "\t(1) Normal termination (return value 0)\n{}...\n"
FORMS = {
    "history": as_history(ADS),
    "long": as_long(ADS),
    "json": json.dumps(ADS, indent=1),
    "json lines": "\n".join(map(json.dumps, ADS)),
    "events": EVENT.format(1, "") + EVENT.format(2, "HUGE\n") + EVENT.format(3, ""),
}


def enlarged(text):
    return text.replace("HUGE", "x" * (2 * LARGEST_RECORD + 5_000_000)).encode()


def clusters(blocks):
    return [block.ads.ad(row)["ClusterId"] for block in blocks for row in range(len(block.ads))]


@pytest.mark.parametrize("form", FORMS)
def test_in_an_import(form):
    items = list(read_any(io.BytesIO(gzip.compress(enlarged(FORMS[form]), 1)), "f", NOW))
    (problem,) = [item for item in items if isinstance(item, FileProblem)]
    assert "larger than 16 MiB" in problem.message
    lines = FORMS[form].split("\n")
    assert 1 < problem.line <= next(n for n, line in enumerate(lines, 1) if "HUGE" in line)
    assert clusters(i for i in items if isinstance(i, AdBlock) and not i.is_epochs) == ["1", "3"]


def test_in_a_history_that_is_followed(tmp_path):
    (path := tmp_path / "history").write_bytes(enlarged(FORMS["history"]))
    stretches = [read_history_chunk(path, Cursor(0))]
    while (last := stretches[-1]).more:
        stretches.append(
            read_history_chunk(path, Cursor(0, banner=last.banner, offset=last.offset))
        )
    assert clusters(stretch.block for stretch in stretches) == ["1", "3"]
    assert sum(len(stretch.problems) for stretch in stretches) == 1
