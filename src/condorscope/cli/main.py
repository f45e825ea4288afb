"""The command line. Commands import what they need when they run, so that each starts fast."""

from typing import Annotated

import typer

from condorscope import __version__
from condorscope.cli.commands import accounts
from condorscope.cli.commands.agent import agent
from condorscope.cli.commands.dag import dag
from condorscope.cli.commands.doctor import doctor
from condorscope.cli.commands.failures import failures
from condorscope.cli.commands.jobs import jobs
from condorscope.cli.commands.monitoring import monitoring
from condorscope.cli.commands.report import report
from condorscope.cli.commands.serve import serve
from condorscope.cli.commands.site_check import site_check
from condorscope.cli.commands.stored_data import backup, import_files, migrate
from condorscope.cli.commands.verify import verify
from condorscope.cli.commands.who import who
from condorscope.cli.commands.why import why
from condorscope.cli.terminal import note_caveats

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serve)
app.command()(doctor)
app.command("import")(import_files)
app.command()(jobs)
app.command()(why)
app.command()(dag)
app.command()(failures)
app.command()(report)
app.command()(backup)
app.command()(verify)
app.command()(migrate)
app.command()(monitoring)
app.command()(agent)
app.command()(accounts.login)
app.add_typer(accounts.user, name="user")
app.add_typer(accounts.token, name="token")
app.command()(who)
app.command("site-check")(site_check)


@app.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
def gpu(arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Show this machine's GPUs, and the jobs that use them."""
    from condorscope.cli.commands.gpu import gpu

    gpu(arguments or [])


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"condorscope {__version__}")
        raise typer.Exit


@app.callback()
def condorscope(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """A monitor for HTCondor pools."""
    context.call_on_close(note_caveats)
