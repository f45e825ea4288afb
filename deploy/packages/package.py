"""The two packages, and what the .deb and the .rpm of each have in common."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
# Where the interpreter and the libraries are installed.
PREFIX = "usr/lib/condorscope"
SETTINGS_FILE = "etc/condorscope/config.toml"
# That of EL8 and Debian 10, and the oldest that HTCondor's, Arrow's and DuckDB's wheels run on.
OLDEST_GLIBC = "2.28"


@dataclass(frozen=True)
class Package:
    """One package. Only the server's has an account and a settings file."""

    name: str
    # Both own /usr/bin/condorscope, so only one of them can be installed.
    replaces: str
    project: Path
    summary: str
    description: str
    units: tuple[str, ...]
    has_server: bool

    def script(self, name: str) -> str:
        """Returns a piece of shell from scripts/, which may use $units."""
        text = (Path(__file__).with_name("scripts") / f"{name}.sh").read_text()
        return f'units="{" ".join(self.units)}"\n' * ("$units" in text) + text


_GPU_UNITS = ("condorscope-gpu.service", "condorscope-gpu.timer")
FULL = Package(
    name="condorscope",
    replaces="condorscope-worker",
    project=CHECKOUT,
    summary="Monitor for HTCondor pools",
    description="Shows what a pool is doing, why a job is idle or held, and who wastes cores.\n"
    "It has the server, the agent and every command, and brings its own Python.",
    units=("condorscope.service", "condorscope-agent.service", *_GPU_UNITS),
    has_server=True,
)
WORKER = Package(
    name="condorscope-worker",
    replaces="condorscope",
    project=CHECKOUT / "deploy/worker",
    summary="Condorscope's tools for HTCondor workers",
    description="Shows a machine's GPUs and jobs, and checks whether a cluster can join a grid.\n"
    "It has the commands gpu, who and site-check, and brings its own Python.",
    units=_GPU_UNITS,
    has_server=False,
)


def run(*command: object) -> str:
    """Runs a program, and returns its output. Raises CalledProcessError if it fails."""
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def trust_system_certificates(root: Path, bundle: str) -> None:
    """Points the package's OpenSSL at the system's CAs, whose place differs by distribution."""
    link = root / PREFIX / "ssl/cert.pem"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(bundle)
