"""What the simulated workers' own exporters say."""

from condorscope.model.ads.ad import MIB
from condorscope.model.gpus import Card, GpuProcess, ProcessOrigin
from condorscope.model.hosts import ScrapeTarget
from condorscope.sources.demo.jobs import identity, running_job
from condorscope.sources.demo.world import SimulatedMachine, SimulatedWorld

_TOTAL, _RESERVED = 46_068 * MIB, 608 * MIB
# By a machine's number.
_WRITER_STOPPED, _CARD_LOST, _EXPORTER_DOWN = 18, 26, 34


def _card(world: SimulatedWorld, machine: SimulatedMachine, position: int, now: float) -> Card:
    uuid = f"GPU-{machine.number:06x}{position:02x}-0000-4000-8000-000000000000"
    if (machine.number % 200, position) == (_CARD_LOST, 3):
        return Card(uuid, "NVIDIA L40S", missing=True)
    lane, busy, processes = machine.lanes[position] if machine.lanes else None, 0.0, []
    if lane and (job := running_job(lane, now)):
        ids, chance = identity(world, job), lane.chance(job.round_number, 7)
        busy = 0.0 if chance < 0.15 else round(0.6 + 0.4 * lane.chance(int(now) // 30, 8), 2)
        held = 400 if chance < 0.15 else min(45_000, int(20_000 + 45_000 * chance))
        own = lane.stream.workload.owner, lane.slot_name.partition("@")[0]
        job_ids = f"{ids['ClusterId']}.{ids['ProcId']}", str(ids["GlobalJobId"])
        processes = [
            GpuProcess(
                4000 + position, held * MIB, ProcessOrigin.HTCONDOR, "python", *own, *job_ids
            )
        ]
    used = sum(process.used_bytes or 0 for process in processes)
    if (machine.number % 200, position) == (10, 0):
        processes.append(GpuProcess(911, 300 * MIB, ProcessOrigin.OUTSIDE, "jupyter", "chem"))
        used += 300 * MIB
    figures = _TOTAL, _TOTAL - _RESERVED - used, used, busy, 32 + round(40 * busy), 35 + 290 * busy
    return Card(uuid, "NVIDIA L40S", position, *figures, processes=processes)


def _target(world: SimulatedWorld, machine: SimulatedMachine, now: float) -> ScrapeTarget:
    address, hardware = f"{machine.name}:9100", machine.hardware
    if machine.trouble in ("silent", "offline") or machine.number % 200 == _EXPORTER_DOWN:
        return ScrapeTarget(address, now, "no connection")
    jobs = [job for lane in machine.lanes if (job := running_job(lane, now))]
    age = 3600 if machine.number % 200 == _WRITER_STOPPED else (now + machine.number) % 30
    return ScrapeTarget(
        address,
        now,
        cards=[_card(world, machine, position, now) for position in range(hardware.gpus)],
        gpu_dates=[now - age] if hardware.gpus else [],
        cpus=hardware.cores,
        cpu_busy=min(1, sum(job.use_at(now)[0] for job in jobs) / hardware.cores),
        memory_bytes=hardware.memory_mb * MIB,
        available_memory_bytes=max(
            0, (hardware.memory_mb - 900) * MIB - 1024 * sum(job.use_at(now)[2] for job in jobs)
        ),
    )


def host_targets(world: SimulatedWorld, now: float) -> list[ScrapeTarget]:
    """Returns a scrape of each of the pool's own Linux machines, a few of them faulty."""
    own = (m for m in world.machines if m.hardware.system == "LINUX" and not m.hardware.glidein)
    return [_target(world, machine, now) for machine in own]
