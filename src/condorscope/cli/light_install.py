"""The command line of the light install, which deploy/worker builds."""

from collections.abc import Sequence
from importlib.util import find_spec

from condorscope.model.errors import UserError

# And `gpu`, which every command line has.
WORKER_COMMANDS = ("who", "site-check")
_FULL_INSTALL = (
    "Every other command needs the full install. Install the package `condorscope` (.deb or "
    ".rpm), or run `pip install .` at the top of a checkout. It replaces the light one."
)


def is_installed() -> bool:
    """Whether this is the light install, which leaves out the server's modules."""
    return find_spec("condorscope.server") is None


def run(arguments: Sequence[str]) -> None:
    """Runs a worker's command. For any other, it says what to install."""
    from condorscope.cli.main import COMMANDS, make_app

    if arguments and arguments[0] in COMMANDS.keys() - WORKER_COMMANDS:
        raise UserError(
            f"`{arguments[0]}` is not part of this light install, which has only `gpu`, `who` "
            f"and `site-check`.\n{_FULL_INSTALL}"
        )
    app = make_app(WORKER_COMMANDS)
    app.info.epilog = f"This is the light install, for workers. {_FULL_INSTALL}"
    app(prog_name="condorscope")
