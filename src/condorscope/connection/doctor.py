"""Runs `doctor`: checks the settings, tries the daemons, and works out what is missing."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass

from condorscope.analysis.setup.catalog import suggestions_for
from condorscope.analysis.setup.suggestion import Install, Suggestion
from condorscope.collect.doctor import DaemonCheck, Findings, examine
from condorscope.connection.data_folder import holder_of
from condorscope.model.errors import UserError
from condorscope.problems.notices.doctor import address_checks
from condorscope.settings.schema import Settings
from condorscope.startup_checks import check_settings


@dataclass(frozen=True)
class DoctorReport:
    """All that `doctor` tried. It is `ok` if every check is, whatever it suggests."""

    ok: bool
    checks: list[DaemonCheck]
    # None if no collector answered, or if the server is on another host.
    suggestions: list[Suggestion] | None


def run_doctor(settings: Settings, sends_notices: bool) -> DoctorReport:
    check_settings(settings)
    found = examine(settings)
    checks = found.checks + (address_checks(settings) if sends_notices else [])
    return DoctorReport(all(check.ok for check in checks), checks, _suggestions(settings, found))


def _suggestions(settings: Settings, found: Findings) -> list[Suggestion] | None:
    if not found.slots:
        return None
    agents = _agents_of_running_server(settings)
    # These are then a client's settings, which say nothing of what the server lacks.
    if agents is None and settings.server:
        return None
    return suggestions_for(Install(settings, found, agents))


def _agents_of_running_server(settings: Settings) -> dict[str, list[str]] | None:
    with ExitStack() as stack, suppress(UserError):
        if server := holder_of(settings.data_folder, stack):
            seconds = settings.query_deadline
            return server.call(dict[str, list[str]], "GET", "/owner/agents", {}, timeout=seconds)
    return None
