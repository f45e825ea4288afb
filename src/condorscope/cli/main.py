"""The command line. Commands import what they need when they run, so that each starts fast."""

from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from condorscope import __version__
from condorscope.cli import options
from condorscope.cli.help import FIRST_STEPS, CommandsByTask, examples_of
from condorscope.cli.terminal import note_caveats

# Each command with its module in `commands/` and its function there. `help.py` orders them.
COMMANDS = {
    "status": "status.status",
    "job": "job.job",
    "wait": "wait.wait",
    "serve": "serve.serve",
    "doctor": "doctor.doctor",
    "import": "stored_data.import_files",
    "jobs": "jobs.jobs",
    "stats": "stats.stats",
    "why": "why.why",
    "check": "check.check",
    "dag": "dag.dag",
    "failures": "failures.failures",
    "problems": "problems.problems",
    "silence": "silence.silence",
    "report": "report.report",
    "machines": "machines.machines",
    "waste": "waste.waste",
    "digest": "digest.digest",
    "notify": "notify.notify",
    "backup": "stored_data.backup",
    "verify": "verify.verify",
    "migrate": "stored_data.migrate",
    "monitoring": "monitoring.monitoring",
    "agent": "agent.agent",
    "login": "accounts.login",
    "logout": "accounts.logout",
    "user": "accounts.user",
    "token": "accounts.token",
    "who": "who.who",
    "site-check": "site_check.site_check",
}


def gpu(arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Show this machine's GPUs, and the jobs that use them."""
    from condorscope.cli.commands.gpu import gpu

    gpu(arguments or [])


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"condorscope {__version__}")
        raise typer.Exit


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


def make_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """Makes the command line. With only the command that is run, it starts sooner."""
    app = typer.Typer(
        callback=condorscope,
        cls=CommandsByTask,
        epilog=FIRST_STEPS,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module, _, function = COMMANDS[name].partition(".")
        names_there = vars(import_module(f"condorscope.cli.commands.{module}"))
        # Those that `quick_start` runs import neither, and Typer needs both for their annotations.
        names_there.update(typer=typer, options=options)
        command = names_there[function]
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, epilog=examples_of(name))
        else:
            app.command(name, epilog=examples_of(name))(command)
    app.command(add_help_option=False, context_settings={"ignore_unknown_options": True})(gpu)
    return app
