"""What a job asked for against what it used, and the request that would have fitted."""

import math
from dataclasses import dataclass, replace

from condorscope.model.ads.ad import MIB
from condorscope.model.jobs.job import Job
from condorscope.model.vocabulary import Outcome, Role

GIB = 1024 * MIB
HEADROOM = 1.25
# Usage reaches the schedd late, and a job may still be reading its input.
SETTLED_SECONDS = 1200


@dataclass(frozen=True)
class RequestFit:
    """A job's request for one resource against its use, with a better request if one is due."""

    resource: str
    requested: float | None
    used: float | None
    better: float | None = None
    # The better request as a line for the submit file.
    line: str | None = None
    # What the slot had, where that is known apart from the request.
    held: float | None = None


def fitting_size(used: float) -> float:
    """Adds headroom to bytes used, and rounds up to 128 MiB, or above 4 GiB to 1 GiB."""
    step = GIB if used * HEADROOM > 4 * GIB else 128 * MIB
    return float(max(1, math.ceil(used * HEADROOM / step)) * step)


def size_after_limit(known: float) -> float:
    """The request for a job that was stopped at so many bytes, and so needs more than that."""
    return fitting_size(known * 1.2)


def is_too_little(requested: float, used: float) -> bool:
    """Whether a job used more bytes than it asked for. Every job gets a small slot's worth."""
    return used > max(requested, 128 * MIB)


def is_worth_lowering(requested: float, better: float) -> bool:
    """Whether asking for fewer bytes saves enough to be worth a user's trouble."""
    return better <= requested * 0.625 and requested - better >= GIB / 2


def busy_cores(cpu_efficiency: float | None, cores: float | None) -> float | None:
    """The cores that a job kept busy on average."""
    return None if cpu_efficiency is None else cpu_efficiency * (cores or 0)


def fitting_cores(busy: float) -> float:
    """Rounds busy cores up to a whole number, forgiving a tenth of a core."""
    return float(max(1, math.ceil(busy - 0.1)))


def size_in_submit_file(amount: float) -> str:
    """Writes bytes as HTCondor reads them, for which `GB` and `MB` are binary units."""
    return f"{amount / GIB:.0f} GB" if amount % GIB == 0 else f"{amount / MIB:.0f} MB"


def request_line(resource: str, amount: float) -> str:
    """Writes a request as a line of a submit file, such as `request_memory = 2 GB`."""
    if resource in ("cores", "gpus"):
        return f"request_{'cpus' if resource == 'cores' else resource} = {amount:.0f}"
    return f"request_{resource.removesuffix('_bytes')} = {size_in_submit_file(amount)}"


def fit_request(
    resource: str, requested: float | None, used: float | None, is_final: bool
) -> RequestFit:
    """Compares a request with its use. It suggests less only if the use `is_final`."""
    if requested is None or used is None:
        return RequestFit(resource, requested, used)
    if resource in ("cores", "gpus"):
        # A job that never touched its GPU needs none.
        better = 0.0 if resource == "gpus" and used < 0.01 else fitting_cores(used)
        too_little, too_much = used > requested * 1.25, better <= requested / 2
    else:
        better = fitting_size(used)
        too_little, too_much = is_too_little(requested, used), is_worth_lowering(requested, better)
    if too_little or (too_much and is_final):
        return RequestFit(resource, requested, used, better, request_line(resource, better))
    return RequestFit(resource, requested, used)


def has_shown_its_needs(job: Job) -> bool:
    """Whether a job succeeded, or has run long enough, to justify a smaller request."""
    return job.outcome == Outcome.SUCCEEDED or (
        job.status == "running" and (job.last_wall_seconds or 0) >= SETTLED_SECONDS
    )


def request_fits(job: Job) -> list[RequestFit]:
    """Compares a job's requests for cores, memory, disk and any GPUs with its use."""
    if job.role != Role.WORK:
        return []
    is_final = has_shown_its_needs(job)
    busy = busy_cores(job.cpu_efficiency, job.cores)
    busy_gpus = None if job.gpu_efficiency is None else job.gpu_efficiency * (job.gpus or 0)
    # A request above the slot's size has grown since, as an expression for the next attempt does.
    asked, held = job.memory_requested_bytes, job.memory_bytes
    memory = fit_request(
        "memory_bytes",
        min(asked, held) if asked and held else asked,
        job.memory_used_bytes,
        is_final,
    )
    return [
        fit_request("cores", job.requested_cores, busy, is_final),
        replace(memory, requested=asked, held=held),
        fit_request("disk_bytes", job.disk_requested_bytes, job.disk_used_bytes, is_final),
        *(
            [fit_request("gpus", job.requested_gpus, busy_gpus, is_final)]
            if job.requested_gpus
            else []
        ),
    ]
