"""What the ad of a simulated job says of its file transfers, once it has finished."""

from condorscope.model.ads.ad import MIB, PlainAd
from condorscope.sources.demo.jobs import SimulatedJob, Values

_SIZE, _FAILURE = 11, 12
# By owner: the protocol by which a job fetches its data, and about how many MiB that is.
_DOWNLOADS = {"genomics": ("OSDF", 9000), "vision": ("S3", 14_000), "astro": ("HTTPS", 600)}
_SANDBOX_BYTES = 12 * MIB


def _stats(attempts: int, **sizes: int) -> PlainAd:
    return PlainAd(
        {
            f"{protocol}{figure}{span}": amount * times
            for protocol, size in sizes.items()
            for figure, amount in (("FilesCount", 2), ("SizeBytes", size))
            for span, times in (("LastRun", 1), ("Total", attempts))
        }
    )


def _earlier_hold(job: SimulatedJob, protocol: str | None) -> Values:
    """Downloads fail far more often on glideins. Now and then a job writes no output."""
    luck, slot = job.chance(_FAILURE), job.lane.slot_name
    if protocol and luck < (0.2 if job.lane.machine.hardware.glidein else 0.005):
        code, direction, how = 13, "input", f"using protocol {protocol.lower()}. Details: timeout"
    elif luck > 0.998:
        code, direction, how = 12, "output", "while sending files. Details: no result.tar"
    else:
        return {}
    return {
        "NumHolds": 1,
        "NumHoldsByReason": PlainAd({f"Transfer{direction.title()}Error": 1}),
        "LastHoldReasonCode": code,
        "LastHoldReason": f"Transfer {direction} files failure at execution point {slot} {how}",
    }


def transfer_attributes(job: SimulatedJob, last_start: int, attempts: int) -> Values:
    if job.is_swallowed:
        return {}
    protocol, mib = _DOWNLOADS.get(job.lane.stream.workload.owner, (None, 0))
    scale = 1 + int(4 * job.chance(_SIZE))
    inputs = {"Cedar": _SANDBOX_BYTES} | ({protocol: mib * MIB * scale // 2} if protocol else {})
    output, per_second = 40 * MIB * scale, (15 if job.lane.machine.hardware.glidein else 90) * MIB
    setup, teardown = (1 + size // per_second for size in (sum(inputs.values()), output))
    return _earlier_hold(job, protocol) | {
        "TransferInputStats": _stats(attempts, **inputs),
        "TransferOutputStats": _stats(1, Cedar=output),
        "TransferInStarted": last_start,
        "TransferInFinished": last_start + setup,
        "TransferOutStarted": job.ends_at - teardown,
        "TransferOutFinished": job.ends_at,
    }
