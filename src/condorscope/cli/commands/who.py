"""`condorscope who`"""

import sys
from dataclasses import astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_table, printable
from condorscope.model.units import formatting

if TYPE_CHECKING:
    from condorscope.node.who.jobs import RunningJob
    from condorscope.node.who.survey import Startd

_COLUMNS = "PROJECT USER AP_HOSTNAME JOBID RUNTIME MEMORY DISK CPUs EFCY PID STARTER"
_STATES = {
    "no_startd": (
        "Its lease is live, and no startd of it runs here. It is starting, or runs elsewhere."
    ),
    "unreadable": "Its files gave no answer in time, or may not be read.",
}


def who(
    pid: Annotated[
        int | None,
        typer.Option(
            "--pid", min=1, metavar="PID", help="Show only the job that this process belongs to."
        ),
    ] = None,
    scratch: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Look for glidein folders here too. Repeat for more."),
    ] = None,
    deadline: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0.1, max=600, help="How long reading a glidein's files may take."
        ),
    ] = 5,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Show the glideins, startds and jobs on this machine.

    It reads only the process table and files. Run it as root to see the details of other users'
    jobs.
    """
    from condorscope.node.who.jobs import RunningJob
    from condorscope.node.who.survey import survey, survey_of
    from condorscope.outputs.exports import csv_lines, to_json

    found = survey_of(pid, deadline) if pid else survey(scratch or [], deadline)
    if as_json:
        print(to_json(found))
    elif as_csv:
        rows = ((s.name, s.batch_job, *astuple(job)) for s in found.startds for job in s.jobs)
        header = ("startd", "batch_job", *(each.name for each in fields(RunningJob)))
        sys.stdout.writelines(csv_lines(header, rows))
    elif not found.startds:
        print("No glidein or startd was found on this machine.")
    else:
        for place, startd in enumerate(found.startds):
            print(end="\n" if place else "")
            _print_startd(startd)
    for folder in found.unsearched:
        note(f"{folder} gave no answer in time, so glideins there may be missing.")
    if any(job.job_id is None for startd in found.startds for job in startd.jobs):
        note("Some jobs' files could not be read. Run this as root to see them.")


def _runtime(seconds: float | None) -> str:
    if seconds is None:
        return formatting.DASH
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 1440}+{minutes // 60 % 24:02}:{minutes % 60:02}:{rest:02}"


def _row(job: "RunningJob") -> list[str]:
    usage = job.measured_cores if job.cpus_usage is None else job.cpus_usage
    cells = (
        *(job.project, job.user, job.ap_hostname, job.job_id, _runtime(job.runtime_seconds)),
        *(
            formatting.size(job.memory_bytes),
            formatting.size(job.disk_bytes),
            formatting.count(job.cpus),
        ),
        *(None if usage is None else f"{usage:.2f}", job.pid, job.starter_pid),
    )
    return [formatting.DASH if cell is None else str(cell) for cell in cells]


def _print_startd(startd: "Startd") -> None:
    facts = {
        "Batch System": startd.batch_system,
        "Batch Job": startd.batch_job,
        "Birthdate": formatting.date(startd.birthdate),
        "Temp Dir": startd.temp_dir,
        "Glidein": startd.glidein_folder or "no, an ordinary startd",
        "Version": startd.version,
        "Startd": f"{startd.name or formatting.DASH}{f' (PID {startd.pid})' if startd.pid else ''}",
    }
    for title, fact in facts.items():
        print(f"{title:<12} : {printable(fact or formatting.DASH)}")
    if startd.state == "stale":
        age = startd.lease_age_seconds
        lease = "It has no lease" if age is None else f"Its lease is {formatting.duration(age)} old"
        rest = "but its startd still runs" if startd.pid else "and no startd of it runs here"
        print(f"STALE: {lease}, {rest}.")
    elif startd.state in _STATES:
        print(_STATES[startd.state])
    if startd.jobs:
        print_table(_COLUMNS.split(), map(_row, startd.jobs), numbers=range(4, 11))
    elif startd.state == "running":
        print("It runs no job.")
    for job in startd.jobs:
        if job.exceeds_cores:
            used, given = (
                max(job.cpus_usage or 0, job.measured_cores or 0),
                formatting.count(job.cpus),
            )
            print(
                printable(f"OVER: Job {job.job_id} uses {used:.1f} cores, and was given {given}.")
            )
