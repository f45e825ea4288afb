"""Problems that a test writes into the log, with no rule having run."""

import time

from condorscope.model.problems import Problem, SubjectKind
from condorscope.model.units.times import moment


def problem(
    key, rule, subject, began_ago, ended_ago=None, kind=SubjectKind.MACHINE, now=None, **more
):
    now = now or time.time()
    since, until = moment(now - began_ago), None if ended_ago is None else moment(now - ended_ago)
    usual = {"pool": "lab", "severity": "warning", "evidence": [], "link": "/", "until": until}
    usual |= {"summary": f"{subject} is in trouble", "since": since, "opened_at": since}
    return Problem(key, rule, subject, kind, **usual | more)


def logged(log, problems):
    """Has a log follow those problems' pools, and store the problems."""
    log.refresh({each.pool for each in problems}, 600)
    log.record(lambda _: problems)
    log.save()
