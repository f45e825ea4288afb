import time
from dataclasses import replace

import pytest

from condorscope.analysis.gpus.listing import list_gpus
from condorscope.auth.viewer import LOCAL_USER
from condorscope.model.gpus import Card, GpuProcess, MigInstance, ProcessOrigin
from condorscope.model.hosts import HostReading, ScrapeTarget
from condorscope.settings.sections.hosts import HostSettings
from tests.support.ads import ScriptedPool, answered, child, parent, slot, snapshot_of
from tests.support.gpus import A, B


def listed(slots, *targets, **settings):
    snapshot = snapshot_of(lab=ScriptedPool(slots))
    if targets:
        hosts = answered(HostReading(time.time(), list(targets)))
        snapshot = replace(snapshot, extra_sources={HostReading: hosts})
    return list_gpus(snapshot, HostSettings(**settings), LOCAL_USER, None, None, (), range(99))


def target(*cards, address="node1.example:9100", age=1, **more):
    return ScrapeTarget(
        address, time.time(), cards=list(cards), gpu_dates=[time.time() - age], **more
    )


def offering(ids, left=None, **more):
    count = len(ids.split(","))
    return parent(
        AssignedGPUs=ids, TotalSlotGPUs=count, GPUs=count if left is None else left, **more
    )


def holding(ids, number=1):
    return child(number, AssignedGPUs=ids, JobId=f"{number}.0", RemoteOwner="alice@lab")


def test_from_ads_alone_two_shares_are_one_card():
    slots = [holding("GPU-aaaaaaaa"), offering("GPU-aaaaaaaa, GPU-aaaaaaaa, GPU-bbbbbbbb", 2)]
    found = listed(slots)
    assert [(g.shares, g.free_shares, len(g.holders)) for g in found.gpus] == [(2, 1, 1), (1, 1, 0)]
    assert [(g.reading, g.free_bytes, g.call_outs) for g in found.gpus] == [
        ("no_source", None, [])
    ] * 2


def test_static_slots_that_share_a_card_and_a_draining_machine():
    slots = [
        slot(f"slot{n}", AssignedGPUs="CUDA0", GPUs=1, State=s)
        for n, s in enumerate(("Claimed", "Unclaimed"))
    ]
    slots.append(offering("CUDA0", machine="node2.example", State="Drained"))
    assert [(g.shares, g.free_shares) for g in listed(slots).gpus] == [(2, 1), (1, 0)]


def test_numbered_cards_join_by_uuid_or_among_like_cards_and_never_by_guess():
    like = Card(A, "T4", 0, free_bytes=1), Card(B, "T4", 1, free_bytes=2)
    unlike = like[0], replace(like[1], name="A100")

    def joined(cards, **more):
        gpus = listed([offering("CUDA0,CUDA1", **more)], target(*cards)).gpus
        return sorted((*gpu.ids, gpu.free_bytes, gpu.reading) for gpu in gpus)

    assert joined(like) == [("CUDA0", 1, "fresh"), ("CUDA1", 2, "fresh")]
    assert joined(unlike) == [("CUDA0", None, "ambiguous"), ("CUDA1", None, "ambiguous")]
    swapped = joined(unlike, CUDA0DeviceUuid=B[4:], CUDA1DeviceUuid=A[4:])
    assert swapped == [("CUDA0", 2, "fresh"), ("CUDA1", 1, "fresh")]


def test_mig_instances_are_shares_of_their_card():
    ids = ["MIG-11111111-0000", "MIG-22222222-0000"]
    card = Card(A, "H100", instances=[MigInstance(uuid, "1g") for uuid in ids])
    (gpu,) = listed([offering(",".join(ids), 1), holding(ids[0])], target(card)).gpus
    assert (gpu.uuid, gpu.shares, gpu.free_shares) == (A, 2, 1)


def test_a_card_that_is_not_offered_is_listed_and_one_that_is_gone_is_missing():
    card = Card(B, "T4", processes=[GpuProcess(1, 2**30, ProcessOrigin.OUTSIDE)])
    found = listed([offering("GPU-aaaaaaaa")], target(card))
    assert [(g.shares, g.call_outs) for g in found.gpus] == [(0, ["outside"]), (1, ["missing"])]


def test_an_old_reading_gives_no_figure_and_no_other_call_out():
    slots, card = [offering(A, 0), holding(A)], Card(A, "T4", free_bytes=2**33, utilization=0)
    assert listed(slots, target(card, age=80)).gpus[0].call_outs == ["assigned_idle", "no_share"]
    (gpu,) = listed(slots, target(card, age=100)).gpus
    assert (gpu.reading, gpu.call_outs, gpu.free_bytes) == ("writer_stopped", ["stale"], None)
    unscraped = replace(target(card, age=200), scraped_at=time.time() - 190)
    assert listed(slots, unscraped).gpus[0].reading == "not_scraped"
    assert listed(slots, target(card, age=100), stale_after=120).gpus[0].reading == "fresh"


@pytest.mark.parametrize(
    ("address", "names", "override", "machine"),
    [
        ("NODE1.example:9100", [], {}, "node1.example"),
        ("node1:9100", [], {}, "node1.example"),
        ("10.0.0.1:9100", [], {}, "node1.example"),
        ("10.9.9.9:9100", ["node1"], {}, "node1.example"),
        ("node1.example:9100", [], {"node1.example": "Twin.a"}, "twin.a"),
        ("node1.elsewhere:9100", [], {}, None),
        ("twin:9100", [], {}, None),
        ("10.0.0.2:9100", [], {}, None),
    ],
)
def test_a_target_is_matched_only_where_that_is_certain(address, names, override, machine):
    slots = [
        parent(),
        parent(machine="twin.a", ip="10.0.0.2"),
        parent(machine="twin.b", ip="10.0.0.2"),
    ]
    found = listed(slots, target(Card(A, "T4"), address=address, names=names), names=override)
    assert [gpu.machine for gpu in found.gpus] == [machine] * bool(machine)
    assert [each.target for each in found.unmatched] == [address] * (not machine)


def test_targets_take_ranges_and_ipv6():
    written = HostSettings(targets="n[08-10]:9889 https://m[1-2].x/y [::1]:9100").all_targets
    assert written == [
        "n08:9889",
        "n09:9889",
        "n10:9889",
        "https://m1.x/y",
        "https://m2.x/y",
        "[::1]:9100",
    ]
