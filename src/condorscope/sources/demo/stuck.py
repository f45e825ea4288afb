"""Jobs of the simulated pool that never start, each for a reason of its own."""

from collections.abc import Iterator

from condorscope.sources.demo.jobs import IDLE, Values, expression, requirements
from condorscope.sources.demo.world import DOMAIN, SimulatedWorld

_FIRST_CLUSTER = 90_000_001
# The owner, how many, and what they ask for.
_STUCK: tuple[tuple[str, int, Values], ...] = (
    ("genomics", 12, {"RequestMemory": 512_000}),
    ("chem", 30, {"Requirements": requirements("LINUX", 'TARGET.OpSysAndVersion == "Rocky9"')}),
    ("vision", 4, {"RequestGPUs": 1, "RequireGPUs": expression("Capability >= 9.0")}),
    ("climate", 6, {"ProjectName": "Unfunded"}),
    ("econ", 20, {"ConcurrencyLimits": "matlab:60"}),
)
_WITH_GPUS = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"


def stuck_ads(world: SimulatedWorld, schedd: str, now: float) -> Iterator[Values]:
    """Yields the ads of one schedd's jobs that can never start."""
    submitted = int(now) // 86400 * 86400
    for cluster, (owner, jobs, wants) in enumerate(
        _STUCK if world.machines else (), _FIRST_CLUSTER
    ):
        if schedd != world.schedds[cluster % len(world.schedds)]:
            continue
        usual: Values = {
            "MyType": "Job",
            "ClusterId": cluster,
            "Owner": owner,
            "User": f"{owner}@{DOMAIN}",
            "Cmd": f"/home/{owner}/bin/experiment",
            "JobUniverse": 5,
            "JobStatus": IDLE,
            "QDate": submitted,
            "EnteredCurrentStatus": submitted,
            "ServerTime": int(now),
            "NumJobStarts": 0,
            "RemoteWallClockTime": 0.0,
            "RequestCpus": 1,
            "RequestMemory": 2048,
            "RequestDisk": 1024,
            "Requirements": requirements("LINUX", *[_WITH_GPUS] * ("RequireGPUs" in wants)),
        }
        for proc in range(jobs):
            key = f"{schedd}#{cluster}.{proc}#{submitted}"
            yield usual | wants | {"ProcId": proc, "GlobalJobId": key}
