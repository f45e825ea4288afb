"""`condorscope gpu`"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_table
from condorscope.model import words
from condorscope.model.failure import UsageError
from condorscope.model.gpus import CARD_METRICS, MEMORY_FIELDS, Card, GpuProcess, Origin
from condorscope.model.times import moment


def gpu(
    textfile: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the metrics once, for Node Exporter."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve them at /metrics.")
    ] = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(metavar="UUID", help="A card that should be there. Repeat for more."),
    ] = None,
    machine: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, this host's full name.")
    ] = None,
    processes: Annotated[
        bool, typer.Option(help="Name each process, with its job and owner.")
    ] = True,
    deadline: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, max=600, help="For the driver's answer.")
    ] = 8,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Show this machine's GPUs, and the jobs that use them."""
    from condorscope.node.gpu.reading import Reader, full_host_name

    if sum(map(bool, (textfile, listen, as_json, as_csv))) > 1:
        raise UsageError("Give only one of --textfile, --listen, --json and --csv.")
    listed = " ".join(expect or ()).replace(",", " ").split()
    for uuid in listed:
        if not re.fullmatch(r"(?i)(GPU-)?[0-9a-f]{8}[0-9a-f-]*", uuid):
            raise UsageError(f"{uuid!r} is not a GPU's UUID. `nvidia-smi -L` lists them.")
    reader = Reader(machine or full_host_name(), deadline, listed, processes)
    if textfile or listen:
        from condorscope.node.gpu import publishing

        if textfile:
            publishing.write_textfile(reader, textfile)
        else:
            publishing.listen(reader, str(listen))
        return
    reading = reader.read({})
    if not (as_json or as_csv):
        _print_cards(reading.cards)
        return
    from condorscope.outputs.exports import csv_lines, to_json

    if as_json:
        print(to_json(vars(reading) | {"read_at": moment(reading.read_at)}))
    else:
        header = ("index", "uuid", "name", *CARD_METRICS, "missing")
        rows = (
            [*(getattr(c, name) for name in header), "; ".join(c.faults)] for c in reading.cards
        )
        sys.stdout.writelines(csv_lines((*header, "faults"), rows))


def _memory(part: object) -> list[str]:
    return [words.size(getattr(part, name)) for name in MEMORY_FIELDS]


def _whose(process: GpuProcess) -> str:
    if process.origin is Origin.HTCONDOR:
        return f"{process.job_id or 'a job'} in {process.slot or 'its slot'}"
    return "outside HTCondor" if process.origin is Origin.OUTSIDE else "unknown"


def _print_cards(cards: list[Card]) -> None:
    rows = []
    for card in cards:
        load = words.count(card.temperature_celsius), words.count(card.power_watts)
        state = "MISSING" if card.missing else "; ".join(card.faults) or "ok"
        named = words.count(card.index), card.name, card.uuid
        rows.append([*named, *_memory(card), words.percent(card.utilization), *load, state])
        rows += (["", f"  MIG {p.name}", p.uuid, *_memory(p), *[""] * 4] for p in card.instances)
    header = ["GPU", "Name", "UUID", "Total", "Free", "Used", "Busy", "°C", "Watts", "State"]
    print_table(header, rows, numbers=(0, *range(3, 9)))
    held = [(card, process) for card in cards for process in card.processes or ()]
    if held:
        print()
        print_table(
            ["GPU", "PID", "Memory", "Command", "Owner", "Job"],
            (
                [words.count(card.index), str(p.pid), words.size(p.used_bytes)]
                + [p.command or words.DASH, p.owner or words.DASH, _whose(p)]
                for card, p in held
            ),
            numbers=(0, 1, 2),
        )
    if any(p.origin is Origin.HTCONDOR and not p.job_id for _, p in held):
        note("Run this as root to see which jobs those are.")
