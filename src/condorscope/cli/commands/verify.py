"""`condorscope verify`"""

from typing import TYPE_CHECKING, Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import printable
from condorscope.model.units.formatting import plural

if TYPE_CHECKING:
    from condorscope.store.verification import Verification

_JOBS_NAMED = 5


def verify(
    repair: Annotated[
        bool,
        typer.Option(
            "--repair",
            help="Set damaged or missing files of ads aside. Their jobs keep their figures.",
        ),
    ] = False,
    as_json: options.AsJson = False,
    data: options.Data = None,
    config: options.ConfigFile = None,
) -> None:
    """Check the store or a backup for damage.

    It names each damaged file and the jobs that it affects, and then exits with 1. To check a
    backup, give its folder as --data.
    """
    from condorscope.cli.store_check import check_store
    from condorscope.connection.data_folder import server_or_store
    from condorscope.outputs.exports import to_json
    from condorscope.server_client import ServerClient
    from condorscope.settings.load import load_settings
    from condorscope.store.verification import Verification

    check_store(settings := load_settings({"data": data}, config))
    with server_or_store(settings, as_it_is=True) as found:
        if isinstance(found, ServerClient):
            result = found.call(Verification, "POST", "/owner/verify", {"repair": repair})
        else:
            result = found.verify(repair)
    print(to_json(result) if as_json else "\n".join(map(printable, _report(result))))
    raise typer.Exit(1 if result.damaged and not result.repaired else 0)


def _report(result: "Verification") -> list[str]:
    lines = []
    for file in result.damaged:
        more = f", and {len(file.jobs) - _JOBS_NAMED:,} more" if file.jobs[_JOBS_NAMED:] else ""
        named = ", ".join(file.jobs[:_JOBS_NAMED]) + more
        lines += [f"{file.file}: {file.cause}", f"  It held the ads of {named or 'no job'}."]
    if result.unlisted_files:
        lines.append(
            f"No part of the store, and left alone: {', '.join(result.unlisted_files[:20])}."
        )
    checked = f"Checked {plural(result.jobs, 'job')}"
    checked += f" and {plural(result.files, 'file')} of ads" if result.files else ""
    if not result.damaged:
        lines.append(f"{checked}. Nothing is damaged.")
    elif result.repaired:
        lines.append(f"{checked}, and set {len(result.damaged):,} aside.")
    else:
        lines.append(
            f"{checked}: {len(result.damaged):,} cannot be used. Put those back from a backup, "
            "or run `condorscope verify --repair`. `--json` lists every job."
        )
    if result.jobs_without_ads:
        lines.append(
            f"Stored with their figures but no ad: {plural(result.jobs_without_ads, 'job')}. "
            "Import their history files to restore the ads."
        )
    return lines
