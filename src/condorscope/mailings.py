"""Joins the loops that send the digest, the accounting report, advice and users' notices."""

from collections.abc import Callable

from condorscope.analysis.failures.evidence import FailureInputs
from condorscope.auth.viewer import LOCAL_USER
from condorscope.model.errors import UsageError
from condorscope.model.units.periods import time_zone
from condorscope.problems.digest.content import DigestInputs
from condorscope.problems.digest.recurring import RecurringSend
from condorscope.problems.digest.schedule import Schedule
from condorscope.problems.digest.sending import ScheduledMails, schedule_of
from condorscope.problems.notices.addresses import parse_notice_address
from condorscope.problems.users.addresses import allowed_forms
from condorscope.problems.users.advising import preview_advice, send_advice
from condorscope.problems.users.watch import SubscriberWatch
from condorscope.runtime.loop import Loop
from condorscope.settings.schema import Settings
from condorscope.web.context import Services, usage_inputs
from condorscope.web.routes.accounting.attachments import report_attachments


def check_mail_addresses(settings: Settings) -> None:
    """Refuses an address that Apprise cannot use now, rather than when a message is due."""
    for key, urls in {
        "digest.urls": settings.digest.urls,
        "mailed_report.urls": settings.mailed_report.urls,
        "user_notices.mail_server": filter(None, [settings.user_notices.mail_server]),
    }.items():
        for url in urls:
            try:
                parse_notice_address(url)
            except UsageError as error:
                raise UsageError(f"{key}: {error}") from None


def recurring_sends(services: Services) -> list[RecurringSend]:
    """The sends that the settings put on a schedule."""
    settings, store, outbox = services.settings, services.store, services.outbox

    def digest_inputs() -> DigestInputs:
        jobs = services.job_reader()
        failures = FailureInputs(jobs, store.machines, store.workflows, services.workers)
        usage = usage_inputs(jobs, store, services.names, settings)
        return DigestInputs(usage, failures, services.problems, settings)

    def advise(last: int, due: int) -> None:
        preview = preview_advice(
            services.job_reader(), services.files, store.problems, settings, LOCAL_USER
        )
        send_advice(preview, store.problems, settings, outbox, due)

    mails = ScheduledMails(settings, digest_inputs, outbox, report_attachments)
    sends: list[tuple[str, Schedule, Callable[[int, int], None]]] = []
    if settings.digest.every:
        sends.append(("digest", schedule_of(settings, settings.digest), mails.send_digest))
    if settings.mailed_report.every:
        sends.append(("report", schedule_of(settings, settings.mailed_report), mails.send_report))
    if settings.advice.enabled:
        daily = Schedule("day", settings.advice.at, time_zone(settings.accounting.time_zone))
        sends.append(("advice", daily, advise))
    return [RecurringSend(*send, store.problems, services.snapshot) for send in sends]


def subscriber_watch(services: Services) -> SubscriberWatch:
    return SubscriberWatch(
        *(services.settings, services.store.problems, services.subscriptions, services.outbox),
        *(services.job_reader, services.unmatched),
    )


def mail_loops(services: Services) -> list[Loop]:
    """The loops for what is turned on, not yet started."""
    # It is made in any case, since it tells the outbox of the mail server that advice uses too.
    watch = subscriber_watch(services)
    loops = [send.loop for send in recurring_sends(services)]
    return [*loops, watch.loop] if allowed_forms(services.settings.user_notices) else loops
