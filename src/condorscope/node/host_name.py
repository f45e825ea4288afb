"""This machine's name."""

import socket
from contextlib import suppress

from condorscope.runtime.deadline import in_background

_LOOKUP_SECONDS = 2


def full_host_name() -> str:
    """Returns this host's fully qualified name, or its short one if the DNS is slow or lacks it."""
    own = socket.gethostname()
    with suppress(TimeoutError):
        full = own if "." in own else in_background(socket.getfqdn).result(_LOOKUP_SECONDS)
        # A host that /etc/hosts lists under 127.0.0.1 is answered with that line's first name.
        return own if full.startswith("localhost") else full
    return own
