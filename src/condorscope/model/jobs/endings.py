"""How a process ended, in words."""

import signal
from contextlib import suppress

_WINDOWS = {
    0xC0000005: "ACCESS_VIOLATION",
    0xC0000006: "IN_PAGE_ERROR",
    0xC0000017: "NO_MEMORY",
    0xC000001D: "ILLEGAL_INSTRUCTION",
    0xC0000022: "ACCESS_DENIED",
    0xC000007B: "INVALID_IMAGE_FORMAT",
    0xC0000094: "INTEGER_DIVIDE_BY_ZERO",
    0xC00000FD: "STACK_OVERFLOW",
    0xC0000135: "DLL_NOT_FOUND",
    0xC0000139: "ENTRYPOINT_NOT_FOUND",
    0xC000013A: "CONTROL_C_EXIT",
    0xC0000142: "DLL_INIT_FAILED",
    0xC0000374: "HEAP_CORRUPTION",
    0xC0000409: "STACK_BUFFER_OVERRUN",
}
_SHELL = {126: "cannot be executed", 127: "command not found"}


def signal_name(number: int | None) -> str:
    """Words a signal, as in `signal 9 (SIGKILL)`."""
    with suppress(ValueError):
        if number is not None:
            return f"signal {number} ({signal.Signals(number).name})"
    return "a signal" if number is None else f"signal {number}"


def exit_name(code: int) -> str:
    """Words an exit code, with its meaning if a shell or Windows gives it one.

    Windows reports a crash as an exit code, which an ad may hold as a negative number.
    """
    status = code & 0xFFFFFFFF
    if status >> 28 == 0xC:
        return f"exit code 0x{status:08X} ({_WINDOWS.get(status, 'a Windows status')})"
    meaning = _SHELL.get(code)
    if 128 < code < 160:
        meaning = f"from a shell, {signal.Signals(code - 128).name}"
    return f"exit code {code}" + (f" ({meaning})" if meaning else "")


def result_name(result: int) -> str:
    """Words a result as DAGMan gives it: an exit code, or a signal as a negative number."""
    return signal_name(-result) if -65 < result < 0 else exit_name(result)
