"""The simulated pool's users, and the kind of job that each of them runs."""

from dataclasses import dataclass, replace

from condorscope.sources.demo.story_times import HOUR

FILE_SERVER = "/mnt/projects"


@dataclass(frozen=True)
class Workload:
    """One user's kind of job. `weight` is how often it is chosen to fill a machine."""

    owner: str
    project: str
    command: str
    cores: int
    memory_mb: int
    round_seconds: int
    cpu_efficiency: float
    memory_share: float
    failure_rate: float = 0.02
    gpus: int = 0
    system: str = "LINUX"
    weight: int = 3

    @property
    def is_on_file_server(self) -> bool:
        return self.owner in ("genomics", "climate", "chem", "econ")

    @property
    def home(self) -> str:
        return f"{FILE_SERVER if self.is_on_file_server else '/home'}/{self.owner}"

    @property
    def program(self) -> str:
        """The command without its file name's ending."""
        return self.command.partition(".")[0]


GENOMICS = Workload("genomics", "PlantGenomes", "align_reads", 4, 12288, 7200, 0.81, 0.7, weight=6)
CLIMATE = Workload("climate", "OceanModel", "run_ensemble", 8, 16384, 21600, 0.93, 0.6, weight=2)
# The wasteful user, whose program runs on one of the four cores that it asks for.
CHEM = Workload("chem", "Catalysis", "dft_scan", 4, 16384, 10800, 0.24, 0.11, 0.06, weight=6)
ECON = Workload("econ", "LaborMarkets", "bootstrap.R", 1, 4096, 1800, 1.7, 0.3, 0.12, weight=5)
VISION = Workload("vision", "CellImaging", "train.py", 4, 24576, 14400, 0.55, 0.75, gpus=1)
# These fill the machines with one cluster after another.
WORKLOADS = (
    Workload("neuro", "BrainMaps", "trace_fibres", 1, 2048, 2400, 0.96, 0.8, weight=22),
    GENOMICS,
    CLIMATE,
    CHEM,
    Workload("hep", "Neutrinos", "simulate", 1, 2048, 3600, 0.98, 0.85, weight=18),
    ECON,
    VISION,
    Workload("civil", "Bridges", "solver.exe", 1, 2048, 5400, 0.88, 0.6, system="WINDOWS"),
)
# This user runs only DAGs, on a machine of their own.
ASTRO = Workload("astro", "SkySurvey", "stack_frames", 1, 2048, 3600, 0.96, 0.8, 0)


@dataclass(frozen=True)
class Pace:
    """How long jobs run, and how far ahead they are submitted."""

    stretch: int
    rounds_ahead: int
    # So many clusters in a row share a batch name.
    rounds_per_batch: int

    def applied_to(self, workload: Workload) -> Workload:
        seconds = min(self.stretch * workload.round_seconds, 8 * HOUR)
        return replace(workload, round_seconds=seconds)


# Long jobs keep a whole week small enough to be read as the demo starts.
CAMPUS_PACE = Pace(stretch=6, rounds_ahead=0, rounds_per_batch=1)
# Short jobs and deep queues put a grid's load on the server.
GRID_PACE = Pace(stretch=1, rounds_ahead=7, rounds_per_batch=24)
LARGEST_CAMPUS = 5000
