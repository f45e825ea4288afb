"""Checks the settings that only other parts can judge, for `serve` and for `doctor`."""

from condorscope.mailings import check_mail_addresses
from condorscope.problems.catalog import configured_rules
from condorscope.problems.notices.routing import check_notify_settings
from condorscope.settings.schema import Settings


def check_settings(settings: Settings) -> None:
    """Raises UsageError for a rule or an address that a server could not work with."""
    configured_rules(settings)
    check_mail_addresses(settings)
    check_notify_settings(settings, pools=None)
