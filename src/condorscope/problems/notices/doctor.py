"""The part of `doctor` that proves the admin's addresses, by sending to each."""

from concurrent.futures import ThreadPoolExecutor

from condorscope.collect.doctor import DaemonCheck
from condorscope.model.causes import Cause
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.delivery import PRELOAD, send
from condorscope.problems.notices.mail import public_url
from condorscope.problems.notices.wording import trial_message
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings

_AT_ONCE = 8
_ADVICE = "Check this address under [notify], and that this machine may connect to its host."


def address_checks(settings: Settings) -> list[DaemonCheck]:
    url = public_url(settings)
    message = trial_message(url, "condorscope doctor")

    def check(address: NoticeAddress) -> DaemonCheck:
        named = "notices", address.shown, None
        if failure := send(workers, address, message, url).failure:
            return DaemonCheck(*named, False, Cause.OTHER, failure, _ADVICE)
        return DaemonCheck(*named, True, None, "it took a test message", None)

    with WorkerPool(_AT_ONCE, preload=PRELOAD) as workers, ThreadPoolExecutor(_AT_ONCE) as threads:
        return list(threads.map(check, map(NoticeAddress, settings.notify.all_urls)))
