"""Finds out why a query failed. The bindings report most causes with the same words."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from condorscope.model.address import Address, parse_address
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError

_CONNECT_SECONDS = 3.0
# The bindings give up on a silent daemon after 20 s, in words that sound like a refusal.
_SILENCE_SECONDS = 19.0


@contextmanager
def diagnosed(written_address: str) -> Iterator[None]:
    """Turns an error of the bindings, about the daemon at that address, into a SourceError."""
    import htcondor2

    started = time.monotonic()
    try:
        yield
    except (htcondor2.HTCondorException, OSError, RuntimeError) as error:
        raise _diagnose(written_address, str(error), time.monotonic() - started) from error


def _diagnose(written_address: str, message: str, seconds: float) -> SourceError:
    if "undefined in remote configuration" in message:
        return SourceError(Cause.NOT_OFFERED)
    address = parse_address(written_address)
    if address is None:
        return SourceError(Cause.OTHER, f"{written_address!r} is not an address")
    where = f"{address.host} port {address.port}"
    if seconds > _SILENCE_SECONDS:
        return SourceError(Cause.TIMED_OUT, f"{where} gave no answer in {seconds:.0f} s")
    said = message.partition("errmsg=")[2]
    if address.behind_ccb and "CCB" in said:
        return SourceError(Cause.UNREACHABLE, f"its CCB broker could not connect us: {said}")
    if not address.behind_ccb and (error := _network_error(address, where)):
        return error
    said = said or _logged_error(written_address)
    if any(word in said for word in ("AUTHENTICATE", "DENIED", "SECMAN:2010", "No auth methods")):
        return SourceError(Cause.AUTHENTICATION, f"{where} said: {said}")
    return SourceError(Cause.OTHER, f"{where} accepts connections, but: {said or message}")


def _network_error(address: Address, where: str) -> SourceError | None:
    try:
        socket.create_connection((address.host, address.port), _CONNECT_SECONDS).close()
    except (socket.gaierror, UnicodeError):
        return SourceError(Cause.NAME_LOOKUP, f"no address for {address.host}")
    except ConnectionRefusedError:
        return SourceError(Cause.REFUSED, where)
    except TimeoutError:
        return SourceError(Cause.TIMED_OUT, f"no connection to {where}")
    except OSError as error:
        return SourceError(Cause.UNREACHABLE, f"{where}: {error.strerror}")
    return None


def _logged_error(collector: str) -> str:
    """Queries a collector again with debugging on, since only that log gives the reason."""
    import htcondor2

    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        htcondor2.enable_debug()
        try:
            with suppress(htcondor2.HTCondorException, OSError, RuntimeError):
                htcondor2.Collector(collector).query(htcondor2.AdType.Collector, "false", ["Name"])
        finally:
            htcondor2.disable_debug()
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        return log.read().decode(errors="replace").partition("ERROR: ")[2].partition("\n")[0]
