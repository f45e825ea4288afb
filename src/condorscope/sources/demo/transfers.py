"""The file transfers of the simulated pool's jobs."""

from functools import cache

from condorscope.model.ads.ad import MIB, PlainAd
from condorscope.sources.demo.jobs import DOWNLOAD, TRANSFER_SIZE, Fate, SimulatedJob, Values

# By owner: the protocol by which a job fetches its data, and about how many MiB that is.
_DOWNLOADS = {"genomics": ("OSDF", 9000), "vision": ("S3", 14_000), "neuro": ("HTTPS", 600)}
_SANDBOX_BYTES = 12 * MIB


@cache
def _stats(attempts: int, **sizes: int) -> PlainAd:
    return PlainAd(
        {
            f"{protocol}{figure}{span}": amount * times
            for protocol, size in sizes.items()
            for figure, amount in (("FilesCount", 2), ("SizeBytes", size))
            for span, times in (("LastRun", 1), ("Total", attempts))
        }
    )


def failed_download(job: SimulatedJob) -> tuple[int, int, str, str] | None:
    """Returns the short hold that a job had just before it started. Most are on glideins."""
    download, lane = _DOWNLOADS.get(job.cluster.workload.owner), job.place
    likely = 0.2 if lane.machine.hardware.glidein else 0.005
    if job.fate or not download or job.chance(DOWNLOAD) >= likely:
        return None
    message = (
        f"Transfer input files failure at execution point {lane.slot_name} "
        f"using protocol {download[0].lower()}. Details: timeout"
    )
    return 13, 0, "TransferInputError", message


def transfer_attributes(job: SimulatedJob) -> Values:
    """Returns what the ad of a finished job says of its transfers."""
    if job.fate in (Fate.BLACK_HOLE, Fate.LOSES_STORAGE) or job.is_removed:
        return {}
    protocol, mib = _DOWNLOADS.get(job.cluster.workload.owner, (None, 0))
    scale, started = 1 + int(4 * job.chance(TRANSFER_SIZE)), job.attempt_start(job.ends_at)
    inputs = {"Cedar": _SANDBOX_BYTES} | ({protocol: mib * MIB * scale // 2} if protocol else {})
    output, per_second = 40 * MIB * scale, (15 if job.place.machine.hardware.glidein else 90) * MIB
    setup, teardown = (1 + size // per_second for size in (sum(inputs.values()), output))
    return {
        "TransferInputStats": _stats(1 + (started > job.starts_at), **inputs),
        "TransferOutputStats": _stats(1, Cedar=output),
        "TransferInStarted": started,
        "TransferInFinished": started + setup,
        "TransferOutStarted": job.ends_at - teardown,
        "TransferOutFinished": job.ends_at,
    }
