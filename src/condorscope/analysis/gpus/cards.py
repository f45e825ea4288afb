"""One machine's physical cards: each advertised share joined to the card that it is part of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from condorscope.analysis.machines.host_readings import STALE, GpuReadingStatus, ReadingState
from condorscope.model.ads.ad import MIB
from condorscope.model.gpus import (
    CARD_METRICS,
    Card,
    GpuProcess,
    MigInstance,
    ProcessOrigin,
    is_same_card,
)
from condorscope.model.slots import ClaimedSlot, GpuCard

_IDLE_BELOW = 0.05
_USEFUL_BYTES = 1024 * MIB
# A desktop or a monitoring agent holds less.
_TRIFLING_BYTES = 64 * MIB


class GpuWarning(StrEnum):
    """Something about a GPU that needs a look."""

    MISSING = "missing"
    FAULTY = "faulty"
    STALE = "stale"
    OUTSIDE = "outside"
    ASSIGNED_IDLE = "assigned_idle"
    NO_SHARE = "no_share"


@dataclass
class Gpu:
    """One physical GPU: what HTCondor advertises of it, and what its driver reports."""

    machine: str
    pool: str | None
    # The ids that HTCondor gives the card, or its MIG instances.
    ids: list[str]
    uuid: str | None
    name: str | None
    # Null while its ads are unknown. 0 for a card that is not offered to HTCondor.
    shares: int | None
    free_shares: int | None
    advertised_bytes: float | None
    holders: list[ClaimedSlot]
    reading: ReadingState
    reading_age_seconds: float | None
    call_outs: list[GpuWarning] = field(default_factory=list)
    # From here on, null or empty unless the reading is fresh.
    total_bytes: float | None = None
    free_bytes: float | None = None
    used_bytes: float | None = None
    utilization: float | None = None
    temperature_celsius: float | None = None
    power_watts: float | None = None
    faults: list[str] = field(default_factory=list)
    instances: list[MigInstance] = field(default_factory=list)
    processes: list[GpuProcess] | None = None


def _matching_card(offer: GpuCard, cards: Sequence[Card]) -> Card | None:
    """Finds the card that the driver lists for a GPU that a slot ad advertises."""
    for written in filter(None, (offer.uuid, offer.gpu_id)):
        # Old drivers name an instance MIG-GPU-uuid/1/0.
        parent = written.removeprefix("MIG-").partition("/")[0]
        for card in cards:
            parts = (part.uuid.removeprefix("MIG-") for part in card.instances)
            if any(is_same_card(uuid, parent) for uuid in (card.uuid, *parts)):
                return card
    numbered = re.fullmatch(r"(?:CUDA|OCL)([0-9]{1,9})", offer.gpu_id)
    # CUDA numbers the fastest card first, so its order is the driver's only among like cards.
    if numbered and not offer.uuid and len({card.name for card in cards}) == 1:
        return next((card for card in cards if card.index == int(numbered[1])), None)
    return None


def _is_named_by_uuid(offer: GpuCard) -> bool:
    return bool(offer.uuid) or offer.gpu_id.startswith("GPU-")


def _is_used_outside(gpu: Gpu) -> bool:
    if gpu.processes is None:
        is_unassigned = gpu.shares is not None and gpu.free_shares == gpu.shares
        return is_unassigned and (gpu.utilization or 0) >= _IDLE_BELOW
    outside = (p for p in gpu.processes if p.origin is ProcessOrigin.OUTSIDE)
    return any(p.used_bytes is None or p.used_bytes > _TRIFLING_BYTES for p in outside)


def _call_outs(gpu: Gpu, missing: bool) -> list[GpuWarning]:
    if gpu.reading is not ReadingState.FRESH:
        return [GpuWarning.STALE] if gpu.reading in STALE else []
    is_idle = gpu.utilization is not None and gpu.utilization < _IDLE_BELOW
    has_room = (gpu.free_bytes or 0) >= _USEFUL_BYTES
    holding = {
        GpuWarning.MISSING: missing,
        GpuWarning.FAULTY: bool(gpu.faults),
        GpuWarning.OUTSIDE: _is_used_outside(gpu),
        GpuWarning.ASSIGNED_IDLE: bool(gpu.holders) and is_idle,
        GpuWarning.NO_SHARE: gpu.free_shares == 0 and has_room,
    }
    return [call_out for call_out, holds in holding.items() if holds]


def _gpu_row(blank: Gpu, offers: Sequence[GpuCard], card: Card | None) -> Gpu:
    gpu = replace(blank, ids=[offer.gpu_id for offer in offers])
    gpu.uuid = card.uuid if card else offers[0].uuid
    gpu.name = (card.name if card else None) or next((offer.model for offer in offers), None)
    if blank.shares is not None:
        gpu.shares = sum(offer.shares for offer in offers)
        gpu.free_shares = sum(offer.free_shares for offer in offers)
        gpu.holders = [holder for offer in offers for holder in offer.holders]
        gpu.advertised_bytes = offers[0].memory_bytes if len(offers) == 1 else None
    if card and gpu.reading is ReadingState.FRESH:
        for name in (*CARD_METRICS, "faults", "instances", "processes"):
            setattr(gpu, name, getattr(card, name))
    elif gpu.reading is ReadingState.FRESH and not _is_named_by_uuid(offers[0]):
        gpu.reading = ReadingState.AMBIGUOUS
    gpu.call_outs = _call_outs(gpu, card is None or card.missing)
    return gpu


def physical_cards(
    machine: str,
    pool: str | None,
    offers: Sequence[GpuCard],
    known: bool,
    reading: GpuReadingStatus,
) -> list[Gpu]:
    """Joins a machine's advertised GPUs to its driver's cards, one row for each card.

    `known` says whether the machine's ads are current.
    """
    none = 0 if known else None
    blank = Gpu(
        machine, pool, [], None, None, none, none, None, [], reading.state, reading.age_seconds
    )
    joined: dict[str, list[GpuCard]] = {card.uuid: [] for card in reading.cards}
    unmatched: dict[str, list[GpuCard]] = {}
    for offer in sorted(offers, key=lambda offer: offer.gpu_id):
        if card := _matching_card(offer, reading.cards):
            joined[card.uuid].append(offer)
        else:
            unmatched.setdefault(offer.uuid or offer.gpu_id, []).append(offer)
    # A card that seems not to be offered may be an unmatched offer, and would then have two rows.
    is_sure = all(_is_named_by_uuid(same_card[0]) for same_card in unmatched.values())
    cards = sorted(reading.cards, key=lambda card: (card.index is None, card.index, card.uuid))
    return [
        *(
            _gpu_row(blank, joined[card.uuid], card)
            for card in cards
            if is_sure or joined[card.uuid]
        ),
        *(_gpu_row(blank, same_card, None) for same_card in unmatched.values()),
    ]
