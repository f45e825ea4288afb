"""What the simulated workers' own exporters say."""

from condorscope.model.ads.ad import MIB
from condorscope.model.gpus import Card, GpuProcess, ProcessOrigin
from condorscope.model.hosts import ScrapeTarget
from condorscope.sources.demo import story_times
from condorscope.sources.demo.jobs import SimulatedJob
from condorscope.sources.demo.machines import SimulatedMachine
from condorscope.sources.demo.queues import JobsOnMachines
from condorscope.sources.demo.world import SimulatedWorld

_TOTAL, _RESERVED = 46_068 * MIB, 608 * MIB
# By a machine's number, in each 200.
_WRITER_PAUSED, _OUTSIDE_PROCESS, _WRITER_STOPPED, _CARD_LOST, _EXPORTER_DOWN = 2, 10, 18, 26, 34


def _card(machine: SimulatedMachine, position: int, job: SimulatedJob | None, age: float) -> Card:
    """Reads one card. `age` is the time from the pool's origin."""
    uuid = f"GPU-{machine.number:06x}{position:02x}-0000-4000-8000-000000000000"
    if (machine.number % 200, position) == (_CARD_LOST, 3) and age >= story_times.GPU_IS_LOST:
        return Card(uuid, "NVIDIA L40S", missing=True)
    busy, processes = job.gpu_use if job else 0.0, []
    if job:
        held = int(45_000 * busy) or 400
        own = job.cluster.workload.owner, job.place.slot_name.partition("@")[0]
        whose = ProcessOrigin.HTCONDOR, "python", *own, job.job_id, job.global_job_id
        processes = [GpuProcess(4000 + position, held * MIB, *whose)]
    if (machine.number % 200, position) == (_OUTSIDE_PROCESS, 0):
        processes.append(GpuProcess(911, 300 * MIB, ProcessOrigin.OUTSIDE, "jupyter", "chem"))
    used = sum(process.used_bytes or 0 for process in processes)
    figures = _TOTAL, _TOTAL - _RESERVED - used, used, busy, 32 + round(40 * busy), 35 + 290 * busy
    return Card(uuid, "NVIDIA L40S", position, *figures, processes=processes)


def _last_gpu_reading(machine: SimulatedMachine, age: float) -> float:
    """When a machine's cards were last read. Both times count from the pool's origin."""
    if machine.number % 200 == _WRITER_STOPPED and age >= story_times.GPU_WRITER_STOPS:
        return story_times.GPU_WRITER_STOPS
    if machine.number == _WRITER_PAUSED and story_times.GPU_WRITER_PAUSES.covers(age):
        return story_times.GPU_WRITER_PAUSES.since
    return age - (age + machine.number) % 30


def _target(
    world: SimulatedWorld, machine: SimulatedMachine, running: JobsOnMachines, now: float
) -> ScrapeTarget:
    address, hardware, age = f"{machine.name}:9100", machine.hardware, now - world.origin
    is_off = machine.trouble == "silent" and age >= story_times.MACHINE_GOES_SILENT
    if is_off or machine.trouble == "offline" or machine.number % 200 == _EXPORTER_DOWN:
        return ScrapeTarget(address, now, "no connection")
    jobs = {job.place.position: job for job in running.jobs_on(machine)}
    usages = [job.usage(job.attempt_start(now), now) for job in jobs.values()]
    return ScrapeTarget(
        address,
        now,
        cards=[_card(machine, n, jobs.get(n), age) for n in range(hardware.gpus)],
        gpu_dates=[world.origin + _last_gpu_reading(machine, age)] if hardware.gpus else [],
        cpus=hardware.cores,
        cpu_busy=min(1, sum(usage.busy_cores for usage in usages) / hardware.cores),
        memory_bytes=hardware.memory_mb * MIB,
        available_memory_bytes=max(
            0, (hardware.memory_mb - 900) * MIB - 1024 * sum(u.resident_kb for u in usages)
        ),
    )


def host_targets(world: SimulatedWorld, now: float) -> list[ScrapeTarget]:
    """Returns a scrape of each of the pool's own Linux machines, a few of them faulty."""
    own = (m for m in world.machines if m.hardware.system == "LINUX" and not m.hardware.glidein)
    running = JobsOnMachines(world, now)
    return [_target(world, machine, running, now) for machine in own]
