"""Puts the digest and the accounting report into the outbox."""

from collections.abc import Callable, Iterator, Sequence

from condorscope.analysis.accounting.report import UsageReport, usage_report
from condorscope.analysis.accounting.usage_totals import UsageTotals
from condorscope.auth.viewer import LOCAL_USER
from condorscope.model.errors import LimitExceeded
from condorscope.model.units.times import DAY
from condorscope.problems.digest.content import DigestInputs, make_digest, range_of
from condorscope.problems.digest.figures import Digest
from condorscope.problems.digest.schedule import Schedule
from condorscope.problems.digest.wording import digest_letter, report_letter
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.mail import public_url
from condorscope.problems.notices.message import Attachment, Message
from condorscope.problems.notices.outbox import Outbox
from condorscope.settings.schema import Settings
from condorscope.settings.sections.digest import ScheduleSettings

# After an outage, one send covers all that was missed, up to so much.
_LONGEST_DIGEST, _LONGEST_REPORT = 31 * DAY, 366 * DAY


def addresses_of(settings: Settings, section: ScheduleSettings) -> list[NoticeAddress]:
    return [NoticeAddress(url) for url in dict.fromkeys(section.urls or settings.notify.urls)]


def schedule_of(settings: Settings, section: ScheduleSettings) -> Schedule:
    return Schedule(section.every or "day", section.at, settings.zone_of(section), section.weekday)


def digest_message(settings: Settings, digest: Digest) -> Message:
    return digest_letter(digest).message(public_url(settings))


def _put(outbox: Outbox, key: str, addresses: Sequence[NoticeAddress], message: Message) -> None:
    """Queues it for every address that has room, before it raises for one that has none."""
    refusals = []
    for address in addresses:
        try:
            outbox.put(key, address, message)
        except LimitExceeded as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]


class ScheduledMails:
    """The sends of the digest and of the report, for a `RecurringSend` each.

    `files_of` writes a report as the files that its page offers.
    """

    def __init__(
        self,
        settings: Settings,
        inputs: Callable[[], DigestInputs],
        outbox: Outbox,
        files_of: Callable[[UsageReport], Sequence[Attachment]],
    ) -> None:
        self._settings, self._inputs = settings, inputs
        self._outbox, self._files_of = outbox, files_of
        outbox.add_addresses(self._addresses)

    def _addresses(self) -> Iterator[NoticeAddress]:
        for section in (self._settings.digest, self._settings.mailed_report):
            yield from addresses_of(self._settings, section)

    def send_digest(self, last: int, due: int) -> None:
        settings = self._settings
        digest = make_digest(self._inputs(), LOCAL_USER, max(last, due - _LONGEST_DIGEST), due)
        addresses = addresses_of(settings, settings.digest)
        _put(self._outbox, f"digest {due}", addresses, digest_message(settings, digest))

    def send_report(self, last: int, due: int) -> None:
        """Sends the report of the whole days between the two, so that a month is a calendar's."""
        settings, own = self._settings, self._settings.mailed_report
        schedule = schedule_of(settings, own)
        days = map(schedule.midnight_before, (max(last, due - _LONGEST_REPORT), due))
        totals = UsageTotals(self._inputs().usage, LOCAL_USER, *range_of(*days), schedule.zone.key)
        report = usage_report(totals, own.by, {})
        message = report_letter(report).message(public_url(settings), self._files_of(report))
        _put(self._outbox, f"report {due}", addresses_of(settings, own), message)
