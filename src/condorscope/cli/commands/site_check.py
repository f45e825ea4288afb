"""`condorscope site-check`"""

import getpass
import math
import os
import shutil
import signal
import sys
from dataclasses import astuple, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from condorscope.cli import options
from condorscope.cli.terminal import printable
from condorscope.model.address import Address, parse_address
from condorscope.model.errors import UsageError

if TYPE_CHECKING:
    from condorscope.node.site_check.batch import BatchSystem
    from condorscope.node.site_check.survey import Readiness

_COLOURS = {"pass": "green", "fail": "red", "skipped": "yellow"}


class BatchSystemName(StrEnum):
    """The values of the flag that names the batch system."""

    SLURM = "slurm"
    HTCONDOR = "htcondor"


def _option(metavar: str, meaning: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=meaning, **more)


def site_check(
    key: Annotated[
        Path | None, _option("FILE", "The grid's public key, which must be installed.")
    ] = None,
    authorized_keys: Annotated[
        Path | None, _option("FILE", "The file in which sshd looks for that key.")
    ] = None,
    host: Annotated[
        str | None, _option("NAME", "The login node's name as seen from outside.")
    ] = None,
    min_space: Annotated[
        float, _option("GB", "The free space that the home folder must have.", min=0, max=1e9)
    ] = 10,
    min_inodes: Annotated[
        int, _option("N", "The free inodes that the home folder must have.", min=0)
    ] = 100_000,
    remote: Annotated[
        str | None, _option("[USER@]HOST", "Try to log in to this login node, from outside.")
    ] = None,
    identity: Annotated[Path | None, _option("FILE", "The private key to log in with.")] = None,
    user: Annotated[str | None, _option("NAME", "The grid's account. By default, yours.")] = None,
    port: Annotated[int, _option("N", "The SSH port.", min=1, max=65535)] = 22,
    jump: Annotated[
        str | None, _option("[USER@]HOST[:PORT]", "The jump host to log in through.")
    ] = None,
    probe: Annotated[
        BatchSystemName | None,
        typer.Option(help="Submit one short probe job to this batch system."),
    ] = None,
    partition: Annotated[str | None, _option("NAME", "The probe job's Slurm partition.")] = None,
    schedd: Annotated[
        str | None, _option("NAME", "The probe job's schedd. By default, this host's.")
    ] = None,
    cores: Annotated[
        int, _option("N", "The cores that the probe job asks for.", min=1, max=10**6)
    ] = 1,
    memory: Annotated[
        float, _option("GB", "The memory that the probe job asks for.", min=0.001, max=1e9)
    ] = 2,
    hours: Annotated[
        float, _option("N", "The time limit that the probe job asks for.", min=0.01, max=1e5)
    ] = 24,
    scratch: Annotated[str | None, _option("DIR", "The scratch folder on workers.")] = None,
    connect: Annotated[
        list[str] | None,
        _option("HOST:PORT", "An address that workers must be able to reach. Repeat for more."),
    ] = None,
    wait: Annotated[
        float, _option("SECONDS", "How long to wait for the probe job to run.", min=1, max=1e6)
    ] = 600,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Check that this cluster is ready to contribute to a grid.

    Run it on the login node as the grid's account, or with --remote from outside the campus. It
    submits a job only with --probe. It exits with 1 if any check fails.
    """
    from condorscope.node.host_name import full_host_name
    from condorscope.node.site_check import survey
    from condorscope.node.site_check.batch import ProbeRequest
    from condorscope.node.site_check.keys import read_public_key
    from condorscope.node.site_check.probe import Probe
    from condorscope.node.site_check.remote import SshTarget

    if any(map(math.isnan, (min_space, memory, hours, wait))):
        raise UsageError("--min-space, --memory, --hours and --wait take numbers.")
    if remote and probe:
        raise UsageError("Run --probe on the login node, and --remote from outside.")
    if partition and probe is BatchSystemName.HTCONDOR:
        raise UsageError("HTCondor has no partitions. Leave out --partition.")
    if remote and not (identity and os.access(identity, os.R_OK)):
        raise UsageError("--remote needs --identity FILE, a private key that you may read.")
    if probe is BatchSystemName.SLURM and not shutil.which("sbatch"):
        raise UsageError("sbatch is not on the PATH. Run this on Slurm's login node.")
    named_user, _, named_host = (remote or "").rpartition("@")
    site = survey.Site(
        SshTarget(
            named_user or user or getpass.getuser(),
            named_host or host or full_host_name(),
            port,
            jump,
        ),
        Path.home(),
        read_public_key(key) if key else None,
        authorized_keys,
        min_space * 1024**3,
        min_inodes,
    )
    shape = ProbeRequest(cores, math.ceil(memory * 1024), math.ceil(hours * 60), partition)
    addresses = list(map(_address, connect or ()))
    # So that the probe job is removed then too.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    if remote and identity:
        found = survey.from_outside(site, identity, min(wait, 60))
    else:
        job = Probe(lambda: _system(probe, schedd), shape, scratch, addresses, wait)
        found = survey.on_login_node(site, job if probe else None)
    _print(found, as_json, as_csv)
    raise typer.Exit(0 if found.ok else 1)


def _address(written: str) -> Address:
    address = parse_address(written, 0)
    if address is None or not address.port:
        raise UsageError(f"{written!r} is not HOST:PORT, such as cm.example.org:9618.")
    return address


def _system(kind: BatchSystemName | None, schedd: str | None) -> "BatchSystem":
    if kind is BatchSystemName.SLURM:
        from condorscope.node.site_check.slurm import Slurm

        return Slurm()
    from condorscope.node.site_check.condor import HTCondor

    return HTCondor(schedd)


def _print(found: "Readiness", as_json: bool, as_csv: bool) -> None:
    from condorscope.node.site_check.checks import Check
    from condorscope.node.site_check.survey import FACTS
    from condorscope.outputs.exports import csv_lines, to_json

    if as_json:
        print(to_json(found))
        return
    if as_csv:
        header = [field.name for field in fields(Check)]
        sys.stdout.writelines(csv_lines(header, map(astuple, found.checks)))
        return
    for check, following in zip(found.checks, [*found.checks[1:], None], strict=True):
        verdict = typer.style(f"{check.status:<7}", _COLOURS[check.status])
        typer.echo(f"{verdict}  {check.name:<20}  {printable(check.detail)}")
        if check.fix and not (following and following.fix == check.fix):
            print(f"{'':<31}Fix: {printable(check.fix)}")
    tally = (f"{sum(c.status == status for c in found.checks)} {status}" for status in _COLOURS)
    print(f"\n{', '.join(tally)}.\n\nFor the grid's operators:")
    for name, title in FACTS.items():
        unknown = "none" if name == "jump_host" else "not known"
        print(f"  {title + ':':<21}{printable(found.facts[name] or unknown)}")
