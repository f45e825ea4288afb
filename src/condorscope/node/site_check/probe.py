"""Runs one real job, and turns what it found into checks."""

import logging
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import join, quote

from condorscope.model.address import Address
from condorscope.node.site_check.batch import (
    BatchSystem,
    NoAnswer,
    ProbeRefused,
    ProbeRequest,
    ProbeState,
)
from condorscope.node.site_check.checks import Check, failed, passed, skipped
from condorscope.sources.files.sandbox import read_small

SHAPE, SHARED, FOLDERS = "job_shape", "shared_home", "scratch_subfolders"
PROGRAMS, OUTBOUND = "scratch_executables", "outbound_connections"
NAMES = (SHAPE, SHARED, FOLDERS, PROGRAMS, OUTBOUND)
# As in probe.sh. No shell or signal gives an exit status in this range.
_FIRST_STATUS, _NOT_SHARED, _NO_FOLDERS, _NO_PROGRAMS, _UNREACHED = 192, 1, 2, 4, 8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Probe:
    """The probe job to run, the addresses that it must reach, and how long to wait for it."""

    system: Callable[[], BatchSystem]
    shape: ProbeRequest
    scratch: str | None
    addresses: Sequence[Address]
    wait_seconds: float


@dataclass
class ProbeResult:
    """The checks that the probe job decides, and the facts that it learned."""

    checks: list[Check]
    facts: dict[str, str] = field(default_factory=dict)


def _script(probe: Probe, shared: Path) -> str:
    addresses = join(f"{address.host}/{address.port}" for address in probe.addresses)
    values = (
        f"shared={quote(str(shared))}\nscratch={quote(probe.scratch or '')}\n"
        f"addresses=({addresses})"
    )
    return Path(__file__).with_name("probe.sh").read_text().replace("#VALUES", values)


def _run(system: BatchSystem, probe: Probe, script: Path) -> ProbeState:
    """Submits the job and waits for it. It is removed afterwards, whatever happens."""
    job_id, until = system.submit(script, probe.shape), time.monotonic() + probe.wait_seconds
    try:
        log.info("Waiting up to %g s for the probe job %s", probe.wait_seconds, job_id)
        pause = 0.5
        while not (now := system.progress(job_id, probe.shape)).ended and time.monotonic() < until:
            time.sleep(pause)
            pause = min(1.2 * pause, 10)
        return now
    finally:
        try:
            system.remove(job_id)
        except NoAnswer as error:
            log.warning("Remove the probe job %s yourself, since %s", job_id, error)


def _outbound(probe: Probe, faults: int, report: Sequence[list[str]]) -> Check:
    if not probe.addresses:
        return skipped(OUTBOUND, "No address was given.", "Give each with --connect HOST:PORT.")
    listed = ", ".join(f"{address.host}:{address.port}" for address in probe.addresses)
    if not faults & _UNREACHED:
        return passed(OUTBOUND, f"The worker connects to {listed}.")
    unreached = ", ".join(line[-1].replace("/", ":") for line in report if line[0] == "unreached")
    return failed(
        OUTBOUND,
        f"The worker cannot connect to {unreached or f'at least one of {listed}'}.",
        "Let workers open connections to the outside, directly or through NAT.",
    )


def _worker_checks(probe: Probe, faults: int, report: Sequence[list[str]]) -> list[Check]:
    scratch = next(
        (line[-1] for line in report if line[0] == "scratch"), probe.scratch or "scratch"
    )
    shared = passed(SHARED, "The worker reads and writes the same home folder.")
    folders = passed(FOLDERS, f"Folders within folders can be made in {scratch}.")
    programs = passed(PROGRAMS, f"A program runs from {scratch}.")
    if faults & _NOT_SHARED:
        detail = "The worker cannot read and write this home folder."
        shared = failed(
            SHARED, detail, "Mount it on the workers at the same path, and run jobs as their owner."
        )
    if faults & _NO_FOLDERS:
        fix = "Let jobs write there, or name another folder with --scratch."
        folders = failed(FOLDERS, f"No folder can be made in {scratch}.", fix)
        programs = skipped(PROGRAMS, "No program could be put there.", "Fix the check above.")
    elif faults & _NO_PROGRAMS:
        programs = failed(
            PROGRAMS, f"No program runs from {scratch}.", "Mount it without `noexec`."
        )
    return [shared, folders, programs, _outbound(probe, faults, report)]


def _with_rest_skipped(check: Check) -> list[Check]:
    rest = (skipped(name, "The probe job did not run.", f"See {SHAPE}.") for name in NAMES[1:])
    return [check, *rest]


def _checks_of_run(
    probe: Probe, caveat: str, last: ProbeState, report: Sequence[list[str]]
) -> list[Check]:
    job = f"A job of {probe.shape}"
    if not last.ended:
        detail = f"{job} was let in, and was still {last.state} after {probe.wait_seconds:g} s."
        return _with_rest_skipped(
            skipped(SHAPE, detail, "Raise --wait, or try when the cluster is less busy.")
        )
    faults = (last.exit_code or 0) - _FIRST_STATUS
    if faults not in range(2 * _UNREACHED):
        code = "" if last.exit_code is None else f", with exit status {last.exit_code}"
        detail = f"{job} ended before its tests did: {last.state}{code}."
        return _with_rest_skipped(
            failed(SHAPE, detail, "Check that workers have bash, and read their logs.")
        )
    return [passed(SHAPE, f"{job} ran.{caveat}"), *_worker_checks(probe, faults, report)]


def run_probe(probe: Probe, home: Path) -> ProbeResult:
    """Runs the probe job. Its exit status carries the results, since home may not be shared."""
    with ExitStack() as stack:
        own = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="site-check-")))
        shared = home / ".site-check-unwritable"
        with suppress(OSError):
            folder = tempfile.TemporaryDirectory(prefix=".site-check-", dir=home)
            shared = Path(stack.enter_context(folder))
            (shared / "token").touch()
        (script := own / "probe.sh").write_text(_script(probe, shared))
        script.chmod(0o755)
        facts = {}
        try:
            system = probe.system()
            facts["batch_system"] = system.version()
            last = _run(system, probe, script)
        except ProbeRefused as error:
            fix = "Raise that limit, or choose another shape with --cores, --memory and --hours."
            refusal = failed(SHAPE, f"A job of {probe.shape} is refused: {error}.", fix)
            return ProbeResult(_with_rest_skipped(refusal), facts)
        except NoAnswer as error:
            fix = "Check that it runs, and that this account can submit from this host."
            silence = failed(SHAPE, f"The batch system cannot be asked: {error}.", fix)
            return ProbeResult(_with_rest_skipped(silence), facts)
        report = [line.split(" ", 1) for line in read_small(shared / "report").splitlines()]
    names = {"system": "worker_system", "scratch": "worker_scratch"}
    facts |= {names[line[0]]: line[-1] for line in report if line[0] in names}
    return ProbeResult(_checks_of_run(probe, system.caveat, last, report), facts)
