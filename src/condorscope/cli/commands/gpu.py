"""`condorscope gpu`"""

import argparse
import re
import sys
from pathlib import Path

from condorscope.cli.terminal import note, print_table
from condorscope.model.errors import UsageError
from condorscope.model.gpus import CARD_METRICS, MEMORY_FIELDS, Card, GpuProcess, ProcessOrigin
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.node.gpu.reading import GpuReader
from condorscope.node.host_name import full_host_name


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "condorscope gpu",
        description="Show this machine's GPUs, and the jobs that use them.",
        allow_abbrev=False,
    )
    add, form = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    form(
        "--textfile",
        metavar="FILE",
        type=Path,
        help="Write the metrics to this file once, for Node Exporter.",
    )
    form("--listen", metavar="HOST:PORT", help="Keep serving the metrics at /metrics.")
    form("--json", action="store_true", help="Print JSON.")
    form("--csv", action="store_true", help="Print CSV.")
    add(
        "--expect",
        metavar="UUID",
        action="append",
        default=[],
        help="Report this card as missing if it is not there. Repeat for more.",
    )
    add("--machine", metavar="NAME", help="The machine's name. By default, this host's full name.")
    add("--no-processes", action="store_true", help="Leave out processes, jobs and owners.")
    add(
        "--deadline",
        metavar="SECONDS",
        type=float,
        default=8,
        help="How long the GPU driver may take to answer.",
    )
    return parser


def gpu(arguments: list[str]) -> None:
    """Runs the command. It uses argparse, since loading Typer would double its start."""
    given = _parser().parse_args(arguments)
    listed = " ".join(given.expect).replace(",", " ").split()
    for uuid in listed:
        if not re.fullmatch(r"(?i)(GPU-)?[0-9a-f]{8}[0-9a-f-]*", uuid):
            raise UsageError(f"{uuid!r} is not a GPU's UUID. `nvidia-smi -L` lists them.")
    if not 0 < given.deadline <= 600:
        raise UsageError("--deadline takes seconds, above 0 and up to 600.")
    machine = given.machine or full_host_name()
    reader = GpuReader(machine, given.deadline, listed, not given.no_processes)
    if given.textfile:
        from condorscope.node.gpu.textfile import write_textfile

        write_textfile(reader, given.textfile)
    elif given.listen:
        from condorscope.node.gpu.listener import listen

        listen(reader, given.listen)
    elif given.json or given.csv:
        _export(reader, given.json)
    else:
        _print_cards(reader.read({}).cards)


def _export(reader: GpuReader, as_json: bool) -> None:
    from condorscope.outputs.exports import csv_lines, to_json

    reading = reader.read({})
    if as_json:
        print(to_json(vars(reading) | {"read_at": moment(reading.read_at)}))
        return
    header = ("index", "uuid", "name", *CARD_METRICS, "missing")
    rows = ([*(getattr(c, name) for name in header), "; ".join(c.faults)] for c in reading.cards)
    sys.stdout.writelines(csv_lines((*header, "faults"), rows))


def _memory(part: object) -> list[str]:
    return [formatting.size(getattr(part, name)) for name in MEMORY_FIELDS]


def _whose(process: GpuProcess) -> str:
    if process.origin is ProcessOrigin.HTCONDOR:
        return f"{process.job_id or 'a job'} in {process.slot or 'its slot'}"
    return "outside HTCondor" if process.origin is ProcessOrigin.OUTSIDE else "unknown"


def _print_cards(cards: list[Card]) -> None:
    rows = []
    for card in cards:
        load = formatting.count(card.temperature_celsius), formatting.count(card.power_watts)
        state = "MISSING" if card.missing else "; ".join(card.faults) or "ok"
        named = formatting.count(card.index), card.name, card.uuid
        rows.append([*named, *_memory(card), formatting.percent(card.utilization), *load, state])
        rows += (["", f"  MIG {p.name}", p.uuid, *_memory(p), *[""] * 4] for p in card.instances)
    header = ["GPU", "Name", "UUID", "Total", "Free", "Used", "Busy", "°C", "Watts", "State"]
    print_table(header, rows, numbers=(0, *range(3, 9)))
    held = [(card, process) for card in cards for process in card.processes or ()]
    if held:
        print()
        header = ["GPU", "PID", "Memory", "Command", "Owner", "Job"]
        print_table(header, (_process_row(*pair) for pair in held), numbers=(0, 1, 2))
    if any(p.origin is ProcessOrigin.HTCONDOR and not p.job_id for _, p in held):
        note("Run this as root to see which jobs those are.")


def _process_row(card: Card, process: GpuProcess) -> list[str]:
    names = (name or formatting.DASH for name in (process.command, process.owner))
    figures = formatting.count(card.index), str(process.pid), formatting.size(process.used_bytes)
    return [*figures, *names, _whose(process)]
