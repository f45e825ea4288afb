"""Coverage-guided fuzzing of each parser. Anything but a clear refusal is a finding.

uv run --group fuzz python -m tools.fuzz_parsers TARGET [libFuzzer's flags, as -max_total_time=60]
"""

import io
import os
import random
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["condorscope"]):
    from condorscope.analysis.workflows.summary import summarize
    from condorscope.collect.intake import AdIntake
    from condorscope.model.address import parse_address
    from condorscope.model.errors import UserError
    from condorscope.model.units.times import parse_time
    from condorscope.node.gpu import smi
    from condorscope.settings.load import load_settings
    from condorscope.sources.classad.constraints import parse_constraint
    from condorscope.sources.dagman.reader import DagReader
    from condorscope.sources.files.dumps import UnknownFormat, read_any
    from condorscope.sources.files.long_format import AdBlock
    from condorscope.sources.files.node_list import read_node_list
    from condorscope.sources.files.user_files import OwnFiles
    from condorscope.sources.hosts.exporters import samples_in
    from condorscope.sources.names.reader import DirectoryReader
    from tests.support.ads import NOW, finished, texts
    from tools.fuzz_seeds import DAG_FILES, EXTREMES, SEEDS

FOLDER = Path(tempfile.mkdtemp(prefix="condorscope-fuzz-"))
VALUE = re.compile(rb'[0-9]+|"[^"\n]*"|true|false')
JOBS = texts(finished(1), finished(2, Owner="bob"))


def saved(name: str, content: bytes) -> Path:
    (FOLDER / name).write_bytes(content)
    return FOLDER / name


def records(content: bytes) -> None:
    """As `ads`, many times as fast, since it makes no rows."""
    with suppress(UnknownFormat):
        list(read_any(io.BytesIO(content), "file", NOW))


def ads(content: bytes) -> None:
    with suppress(UnknownFormat):
        for item in read_any(io.BytesIO(content), "file", NOW):
            if isinstance(item, AdBlock) and len(item.ads):
                (AdIntake().attempts if item.is_epochs else AdIntake().jobs)(item.ads)


def dag(content: bytes) -> None:
    """A form feed stands between its files."""
    parts = content.split(b"\f") + [b""] * len(DAG_FILES)
    for ending, part in zip(DAG_FILES, parts, strict=False):
        saved(f"x.dag{ending}", part)
    summarize(DagReader(OwnFiles(), str(FOLDER / "x.dag")).read(), NOW)


def constraint(content: bytes) -> None:
    parsed = parse_constraint(content.decode(errors="replace"))
    assert parsed.canonical
    parsed.evaluate(JOBS)


def lists(content: bytes) -> None:
    read_node_list(saved("nodes", content))
    DirectoryReader([saved("names.csv", content), saved("names.toml", content)], ()).current()


def settings(content: bytes) -> None:
    load_settings({}, saved("config.toml", content), {})


def short_texts(content: bytes) -> None:
    text = content.decode(errors="replace")
    for read in (smi.parse_cards, smi.parse_processes, smi.parse_instances, parse_address):
        read(text)
    # Its caller reports this as the target's fault.
    with suppress(ValueError):
        samples_in(text)
    parse_time(text, NOW)


TARGETS = {t.__name__: t for t in (records, ads, dag, constraint, lists, settings, short_texts)}


def mutated(content: bytes, most: int, seed: int) -> bytes:
    """Random bytes seldom make a value that is well formed and extreme."""
    dice, values = random.Random(seed), list(VALUE.finditer(content))
    if not values or dice.random() < 0.5:
        return atheris.Mutate(content, most)
    start, end = dice.choice(values).span()
    return (content[:start] + dice.choice(EXTREMES).encode() + content[end:])[:most]


def main(name: str, flags: list[str]) -> None:
    def run(content: bytes) -> None:
        with suppress(UserError):
            TARGETS[name](content)

    (corpus := FOLDER / "corpus").mkdir()
    for number, seed in enumerate(SEEDS[name]):
        (corpus / str(number)).write_text(seed)
    os.chdir(FOLDER)
    atheris.Setup(
        [sys.argv[0], str(corpus), "-timeout=10", "-max_len=9000", *flags],
        run,
        custom_mutator=mutated,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    if not sys.argv[1:] or sys.argv[1] not in TARGETS:
        sys.exit(f"Name a target: {', '.join(TARGETS)}")
    main(sys.argv[1], sys.argv[2:])
