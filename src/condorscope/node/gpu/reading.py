"""One checked reading of all cards, with each process traced to its job."""

import json
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from condorscope.model.ads.ad import text
from condorscope.model.errors import UserError
from condorscope.model.gpus import (
    MEMORY_FIELDS,
    Card,
    GpuProcess,
    MigInstance,
    ProcessOrigin,
    is_same_card,
)
from condorscope.node.gpu import nvml, smi
from condorscope.runtime.deadline import in_background, run_program

_TRACE_SECONDS = 2


@dataclass(frozen=True)
class GpuReading:
    """All of a machine's cards at one moment."""

    machine: str
    # nvml or nvidia-smi
    source: str
    read_at: float
    cards: list[Card]


def _card(fields: dict[str, Any]) -> Card:
    card = Card(**fields)
    card.instances = [MigInstance(**each) for each in fields["instances"]]
    if card.processes is not None:
        card.processes = [GpuProcess(**each) for each in fields["processes"]]
    return card


def _from_driver(seconds: float) -> tuple[str, list[Card]]:
    """Reads the cards by NVML, or else by nvidia-smi. Returns which it was, and the cards."""
    started = time.monotonic()
    try:
        # -P keeps the current folder, which may be anyone's, out of the import path.
        ended = run_program([sys.executable, "-P", "-m", nvml.__name__], seconds)
        with suppress(ValueError):
            if not ended.status:
                return "nvml", list(map(_card, json.loads(ended.out.splitlines()[-1])))
        return "nvidia-smi", smi.read_cards(seconds - (time.monotonic() - started))
    except TimeoutError:
        raise UserError(
            f"The GPU driver gave no answer in {seconds:g} s. Look for Xid errors in `dmesg`, or "
            "raise --deadline."
        ) from None
    except OSError as error:
        raise UserError(
            f"No GPU can be read. NVML: {ended.last_line}. nvidia-smi: {error.strerror}. "
            "Check that NVIDIA's driver is installed."
        ) from None


def checked(cards: list[Card]) -> list[Card]:
    """Blanks figures that cannot be true. Raises UserError if the whole answer is unusable."""
    if not cards:
        raise UserError("The driver lists no GPU. Check `nvidia-smi -L`, and `dmesg`.")
    if len({card.uuid for card in cards}) < len(cards):
        raise UserError("The driver lists one UUID twice, so its readings cannot be told apart.")
    for card in cards:
        total, parts = card.total_bytes, (card.free_bytes or 0, card.used_bytes or 0)
        if total is not None and not 0 <= min(parts) <= max(parts) <= total > 0:
            card.faults.append("its memory figures contradict each other")
            for name in MEMORY_FIELDS:
                setattr(card, name, None)
        if (card.utilization or 0) > 1:
            card.utilization = None
    if not any(card.name for card in cards):
        raise UserError("The driver's answer has no whole row. Check `nvidia-smi`.")
    return cards


def traced(process: GpuProcess) -> GpuProcess:
    """Returns the process with its command and owner, and its job if HTCondor started it."""
    import psutil

    from condorscope.node.ancestry import claim_of, starters_above

    try:
        own = psutil.Process(process.pid)
        process = replace(process, command=own.name(), owner=own.username())
        starters = starters_above(own)
    except (psutil.Error, ValueError):
        return process
    if not starters:
        return replace(process, origin=ProcessOrigin.OUTSIDE)
    # The outermost is the one to which this machine's own startd gave the card.
    claim = claim_of(starters[-1])
    return replace(
        process,
        origin=ProcessOrigin.HTCONDOR,
        owner=claim.owner or process.owner,
        slot=claim.slot,
        job_id=claim.job_id,
        global_job_id=text(claim.job, "GlobalJobId"),
    )


def _trace_all(cards: list[Card]) -> None:
    """Traces every process, under a deadline: reading about one stuck in the driver can hang."""
    until = time.monotonic() + _TRACE_SECONDS
    tracing = [
        (card.processes, place, in_background(traced, process))
        for card in cards
        if card.processes
        for place, process in enumerate(card.processes)
    ]
    for processes, place, future in tracing:
        with suppress(TimeoutError):
            processes[place] = future.result(max(0, until - time.monotonic()))


def with_missing(cards: list[Card], listed: Sequence[str], seen: Mapping[str, str]) -> list[Card]:
    """Adds a missing card for each UUID that is `listed`, or was `seen`, and is not there now."""
    known = list(cards)
    for uuid in sorted({*seen, *listed}, key=lambda uuid: (-len(uuid), uuid)):
        if not any(is_same_card(card.uuid, uuid) or card.uuid == uuid for card in known):
            known.append(Card(uuid, seen.get(uuid, ""), missing=True))
    for card in known:
        card.name = card.name or seen.get(card.uuid, "")
    return known


@dataclass(frozen=True)
class GpuReader:
    """Reads this machine's cards within `seconds`. `listed` are the UUIDs that should be there."""

    machine: str
    seconds: float
    listed: Sequence[str] = ()
    with_processes: bool = True

    def read(self, seen: Mapping[str, str]) -> GpuReading:
        """Takes a reading, or raises UserError. `seen` has the names of earlier cards, by UUID."""
        source, cards = _from_driver(self.seconds)
        read_at = time.time()
        for card in checked(cards):
            card.processes = card.processes if self.with_processes else None
        _trace_all(cards)
        return GpuReading(self.machine, source, read_at, with_missing(cards, self.listed, seen))
