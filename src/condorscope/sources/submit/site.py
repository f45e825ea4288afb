"""What an access point adds to a submit description, and demands of it."""

import getpass
import os
import re
from collections.abc import Mapping

from condorscope.sources.htcondor.live import bindings

# The settings that condor_submit reads on the access point. Their defaults differ by release.
_OF_CONDOR_SUBMIT = (
    *("ARCH", "OPSYS", "FILESYSTEM_DOMAIN", "UID_DOMAIN", "DEFAULT_UNIVERSE"),
    *(f"JOB_DEFAULT_REQUEST{name}" for name in ("CPUS", "MEMORY", "DISK", "GPUS")),
    *("APPEND_REQUIREMENTS", "APPEND_REQ_VANILLA", "SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES"),
    *("SUBMIT_REQUEST_MISSING_UNITS", "SUBMIT_ALLOW_GETENV"),
)
# The pattern of all the settings of a schedd that bear on a submit.
SUBMIT_SETTINGS = "(?i)" + "|".join(
    (
        *_OF_CONDOR_SUBMIT,
        *("JOB_TRANSFORM_.*", "SUBMIT_REQUIREMENT_.*"),
        *("EXTENDED_SUBMIT_COMMANDS", "MAX_JOBS_PER_SUBMISSION"),
    )
)


def adopt_settings(of_schedd: Mapping[str, str]) -> None:
    """Has this process make job ads as the schedd's host would. It lasts as long as the process."""
    for name in _OF_CONDOR_SUBMIT:
        # What a user sets for one command goes first, as it does for condor_submit.
        if name in of_schedd and not any(n.upper() == f"_CONDOR_{name}" for n in os.environ):
            bindings().param[name] = of_schedd[name]


def own_user() -> str:
    """Returns the name@domain under which this account's jobs would be queued."""
    settings = bindings().param
    try:
        name = settings.get("SEC_CLAIMTOBE_USER") or getpass.getuser()
    except (KeyError, OSError):
        name = str(os.getuid())
    return f"{name}@{settings.get('UID_DOMAIN')}"


def extended_commands(of_schedd: Mapping[str, str]) -> dict[str, bool]:
    """Returns the commands that a schedd adds, in lower case, and whether each takes text."""
    lines = of_schedd.get("EXTENDED_SUBMIT_COMMANDS", "").strip().strip("[]")
    pairs = re.findall(r"(?m)(?:^|;)\s*(\w+)\s*=\s*([^;\n]*)", lines)
    return {name.lower(): example.startswith('"') for name, example in pairs}
