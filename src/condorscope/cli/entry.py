"""Where the program starts, and where an error becomes a message and an exit status."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Mapping
from importlib import import_module

from condorscope.cli import light_install
from condorscope.cli.quick_start import plain_arguments
from condorscope.cli.terminal import log_to_stderr, note_caveats, printable
from condorscope.model.errors import UsageError, UserError
from condorscope.model.units import formatting
from condorscope.runtime.inline import first_try_inline
from condorscope.runtime.memory import collect_seldom, do_without_pandas


def _start_and_end_sooner() -> None:
    """Saves a fifth of a short command's time: garbage collection, and numpy's idle threads."""
    collect_seldom()
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    do_without_pandas()


def _run_plainly(name: str, arguments: Mapping[str, object]) -> None:
    first_try_inline()
    gc.disable()
    getattr(import_module(f"condorscope.cli.commands.{name}"), name)(**arguments)
    note_caveats()
    sys.stdout.flush()
    # It has nothing left to close, and unloading Arrow would take as long as its queries.
    os._exit(0)


def main() -> None:
    _start_and_end_sooner()
    is_daemon = sys.argv[1:2] in (["serve"], ["agent"])
    log_to_stderr(with_libraries=is_daemon)
    if not is_daemon:
        formatting.reader_zone.set(None)
    # A name may have letters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # A timer starts this one every 30 s on every worker, and loading Typer would double that.
        if sys.argv[1:2] == ["gpu"]:
            from condorscope.cli.commands.gpu import gpu

            gpu(sys.argv[2:])
        elif light_install.is_installed():
            light_install.run(sys.argv[1:])
        elif (arguments := plain_arguments(sys.argv[1:])) is not None:
            _run_plainly(sys.argv[1], arguments)
        else:
            from condorscope.cli.main import COMMANDS, make_app

            named = COMMANDS.keys() & sys.argv[1:2]
            make_app(named or COMMANDS)(prog_name="condorscope")
    except UserError as error:
        for line in str(error).split("\n"):
            print(f"condorscope: {printable(line)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except UnicodeEncodeError as error:
        # Python hands such bytes on as lone surrogates, which a file's name may rightly have.
        if not any(error.object[error.start] in word for word in sys.argv):
            raise
        print(
            "condorscope: an argument has bytes that are no text. Type it again.", file=sys.stderr
        )
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
