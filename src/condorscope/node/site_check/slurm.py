"""The probe job under Slurm, through its commands."""

import re
from pathlib import Path

from condorscope.node.site_check.batch import NoAnswer, ProbeRefused, ProbeRequest, ProbeState
from condorscope.runtime.deadline import ProgramResult, run_program

_SECONDS = 60
_GOING = ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "SUSPENDED", "REQUEUED")
# Reasons for which a job waits for ever, though it was let in.
_NEVER = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config|Inactive|Down)|BadConstraints|Invalid(Account|QOS)"
    r"|\w*Max\w*PerJob\w*|\w*MaxMem\w*|QOSMin\w+|\w+NotAllowed|JobHeldAdmin"
)
_TROUBLE = re.compile(r"Unable to contact|timed out|configuration (source|file)|[Mm]unge")


def _run(*command: str) -> ProgramResult:
    try:
        return run_program(command, _SECONDS)
    except TimeoutError:
        raise NoAnswer(f"{command[0]} gave no answer in {_SECONDS} s") from None
    except OSError as error:
        raise NoAnswer(f"{command[0]}: {error.strerror}") from None


def _minutes(limit: str) -> int | None:
    found = re.fullmatch(r"(?:([0-9]+)-)?([0-9]+):([0-9]+):[0-9]+", limit)
    return (int(found[1] or 0) * 24 + int(found[2])) * 60 + int(found[3]) if found else None


class Slurm:
    """The `BatchSystem` that calls sbatch, scontrol and scancel."""

    caveat = ""

    def version(self) -> str:
        return f"Slurm {_run('sbatch', '--version').out.strip().rpartition(' ')[2]}"

    def submit(self, script: Path, shape: ProbeRequest) -> str:
        sizes = f"--cpus-per-task={shape.cores}", f"--mem={shape.memory_mb}M"
        ended = _run(
            *("sbatch", "--parsable", "--job-name=site-check", "--no-requeue", "--ntasks=1"),
            # The job must start also where the home folder is missing.
            *("--chdir=/", "--output=/dev/null", *sizes, f"--time={shape.minutes}"),
            *([f"--partition={shape.partition}"] if shape.partition else []),
            str(script),
        )
        if not ended.status and (found := re.search(r"^[0-9]+", ended.out, re.M)):
            return found[0]
        said = "; ".join(re.sub(r"sbatch: (error: )?", "", ended.err).strip().splitlines())[:400]
        raise (NoAnswer if _TROUBLE.search(said) else ProbeRefused)(said or ended.last_line)

    def progress(self, job_id: str, shape: ProbeRequest) -> ProbeState:
        ended = _run("scontrol", "--oneliner", "show", "job", job_id)
        job = dict(re.findall(r"(\w+)=(\S*)", ended.out)[::-1])
        if ended.status or "JobState" not in job:
            raise NoAnswer(ended.last_line)
        state, reason = job["JobState"], job.get("Reason", "None")
        if state == "PENDING" and _NEVER.fullmatch(reason):
            limits = " (see `scontrol show partition`)" if reason.startswith("Partition") else ""
            raise ProbeRefused(f"it would wait for ever, for the reason {reason}{limits}")
        if (_minutes(job.get("TimeLimit", "")) or shape.minutes) < shape.minutes:
            raise ProbeRefused(f"its time limit was cut to {job['TimeLimit']}")
        code = re.fullmatch(r"([0-9]+):0", job.get("ExitCode", ""))
        said = state if reason == "None" else f"{state} ({reason})"
        return ProbeState(said, state not in _GOING, int(code[1]) if code else None)

    def remove(self, job_id: str) -> None:
        _run("scancel", "--quiet", job_id)
