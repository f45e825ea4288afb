"""Words the admin's notices: what is wrong, since when, the evidence, and what to do."""

import socket
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from condorscope.model import pages
from condorscope.model.problems import Problem
from condorscope.model.units.formatting import count, date, plural, span
from condorscope.problems.notices.mail import render_mail
from condorscope.problems.notices.message import Message, Tone
from condorscope.problems.notices.schedule import ENDED, OPENED, REPEATED, returns_of
from condorscope.problems.notices.text import one_line
from condorscope.problems.rule import Rule

# An end that is no recovery.
_CLOSED = "closed"
_KINDS = (OPENED, REPEATED, _CLOSED, ENDED)
_SEVERITIES = ("critical", "warning", "info")
_MOST_SECTIONS, _MOST_LISTED, _MOST_WITH_EVIDENCE = 12, 10, 3


@dataclass(frozen=True)
class _Item:
    """One of several problems in a section."""

    summary: str
    lines: list[str]
    link: str


@dataclass(frozen=True)
class _Section:
    """What a notice says of one rule in one pool."""

    heading: str
    tone: Tone
    # The severity, the rule and the pool.
    tags: list[str]
    lines: list[str]
    listed: list[_Item]
    unlisted: int
    runbook: str | None
    # Addresses by their words.
    links: dict[str, str]


def _lasted(problem: Problem) -> str:
    assert problem.until
    length = span((problem.until - problem.since).total_seconds())
    return f"at most {length}" if problem.unknown_since else length


class NoticeWriter:
    """Makes one message of several tellings, given all `current` problems, at the time `now`."""

    def __init__(
        self, rules: Mapping[str, Rule], public_url: str, current: Sequence[Problem], now: float
    ) -> None:
        self._rules, self._url, self._current, self._now = rules, public_url, current, now
        self._returns = returns_of(current)

    def message(self, kinds: Mapping[str, str]) -> Message:
        """`kinds` has the kind of telling by the problem's id."""
        groups = defaultdict(list)
        for problem in (problem for problem in self._current if problem.id in kinds):
            kind = _CLOSED if kinds[problem.id] == ENDED and problem.ending else kinds[problem.id]
            groups[kind, problem.rule, problem.pool].append(problem)
        # The news of a rule gives its total, which serves as the reminder of the rest.
        keys = [key for key in groups if key[0] != REPEATED or (OPENED, *key[1:]) not in groups]
        keys.sort(key=lambda k: (_KINDS.index(k[0]), _SEVERITIES.index(groups[k][0].severity)))
        sections = [self._section(key[0], groups[key]) for key in keys[:_MOST_SECTIONS]]
        pools = {pool for _, _, pool in keys}
        title = sections[0].heading + (f" (and {len(keys) - 1} more)" if keys[1:] else "")
        title = f"{title} [{pool}]" if len(pools) == 1 and (pool := pools.pop()) else title
        values = {
            "title": title,
            "sections": sections,
            "unshown": len(keys) - len(sections),
            "public_url": self._url,
        }
        text, html = (render_mail(f"problems.{kind}", **values) for kind in ("txt", "html"))
        return Message(title, text, html, tone=sections[0].tone)

    def _section(self, kind: str, problems: list[Problem]) -> _Section:
        problems = sorted(problems, key=lambda problem: (problem.since, problem.subject))
        first, rule, is_open = problems[0], self._rules[problems[0].rule], kind in _KINDS[:2]
        alike = [p for p in self._current if (p.rule, p.pool) == (rule.name, first.pool)]
        still_open = [p for p in alike if p.until is None and not p.unknown_since]
        told_now = {problem.id for problem in problems}
        others = sum(problem.id not in told_now for problem in still_open)
        lines, listed = list[str](), list[_Item]()
        if len(problems) == 1:
            heading, lines = self._heading_of_one(kind, first), self._lines(kind, first, True)
            links = {"Details": self._url + first.link} if is_open else {}
            words = "Acknowledge or silence it" if is_open else "In the log"
            links[words] = self._url + pages.problem(first.id)
        else:
            heading = self._heading_of_several(kind, rule, problems, others)
            with_evidence = len(problems) <= _MOST_WITH_EVIDENCE
            listed = [
                _Item(
                    one_line(p.summary if is_open else p.subject),
                    self._lines(kind, p, with_evidence or p is first),
                    self._url + pages.problem(p.id),
                )
                for p in problems[:_MOST_LISTED]
            ]
            listing = pages.problems(rule=rule.name, pool=first.pool)
            links = {"All of them": self._url + listing}
        if others and not (is_open and listed):
            verb = "is" if others == 1 else "are"
            lines.append(f"{plural(others, 'other problem')} of this kind {verb} open.")
        tones: dict[str, Tone] = {"critical": "failure", "warning": "warning", ENDED: "success"}
        tags = [first.severity] * is_open + [rule.name]
        return _Section(
            heading=one_line(heading, 150),
            tone=tones.get(first.severity if is_open else kind, "info"),
            tags=[*tags, one_line(f"pool {first.pool}")] if first.pool else tags,
            lines=lines,
            listed=listed,
            unlisted=max(0, len(problems) - _MOST_LISTED),
            runbook=rule.runbook if is_open else None,
            links=links,
        )

    def _heading_of_one(self, kind: str, problem: Problem) -> str:
        if kind == ENDED:
            return f"Recovered after {_lasted(problem)} (was: {problem.summary})"
        start = {OPENED: "", REPEATED: "Still open: ", _CLOSED: "Closed without a recovery: "}
        return start[kind] + problem.summary

    def _heading_of_several(
        self, kind: str, rule: Rule, problems: Sequence[Problem], others: int
    ) -> str:
        subjects = len({problem.subject for problem in problems})
        noun = "part" if problems[0].pool is None else problems[0].subject_kind.value
        if kind in (ENDED, _CLOSED):
            start = "Recovered" if kind == ENDED else "Closed without a recovery"
            return f"{start}: {plural(subjects, noun)} with {rule.name}"
        total = subjects + others
        words = f"{count(total)} {rule.of_several or f'{noun}s have {rule.name}'}"
        if kind == REPEATED:
            return f"Still open: {words}"
        return f"{words}, {count(subjects)} of them new" if others else words

    def _lines(self, kind: str, problem: Problem, with_evidence: bool) -> list[str]:
        since, returns = date(problem.since), self._returns[problem.id]
        if kind == OPENED:
            lines = [f"Since {since}."]
        elif kind == REPEATED or problem.until is None:
            lines = [f"Since {since}, for {span(self._now - problem.since.timestamp())} now."]
        elif kind == _CLOSED:
            lines = [f"Open from {since} to {date(problem.until)}.", problem.ending or ""]
        elif problem.unknown_since:
            unseen = f"It could not be checked from {date(problem.unknown_since)}"
            lines = [
                f"It began at {since}, and lasted {_lasted(problem)}.",
                f"{unseen}, and by {date(problem.until)} it was over.",
            ]
        else:
            verb = "came and went for" if problem.recurrences else "lasted"
            lines = [f"It {verb} {_lasted(problem)}, from {since} to {date(problem.until)}."]
        if returns:
            lines.append(f"It came back soon after its end, at least {plural(returns, 'time')}.")
        if with_evidence and kind in (OPENED, REPEATED):
            lines += problem.evidence
        return list(map(one_line, lines))


def trial_message(public_url: str, asked_by: str) -> Message:
    """The message that proves an address."""
    title = "A test from Condorscope"
    sender = one_line(f"{asked_by} on {socket.gethostname()}")
    text = f"This address works. The test was sent by {sender}."
    html = render_mail("trial.html", title=title, text=text, public_url=public_url)
    return Message(title, f"{text}\n{public_url}/problems\n", html)
