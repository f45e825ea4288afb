"""The problem log: what is open, what has ended, and what admins have said of it.

Of several servers on one store, the one that holds a pool's lease writes that pool's problems. It
works from memory, so that it can still tell of a store that is down, and saves when it can.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

from cachetools import TTLCache
from pydantic import TypeAdapter

from condorscope.collect.freshness import clock
from condorscope.model.errors import LimitExceeded, NotFound, StoreError, UsageError, about_field
from condorscope.model.problems import Acknowledgement, Problem, Silence
from condorscope.model.units.times import DAY, moment
from condorscope.store.records import ProblemStore

# An ended problem stays current for so long, since it may come back or a notice may be due.
_CURRENT_SECONDS = 2 * 3600
# A change in its words alone, such as a growing age, is saved only this often.
_REWORDING_SECONDS = 300
# After a crash, an open problem is known to have held until at most this long before it.
_ROUND_SECONDS = 30
_LONGEST_NOTE, _MOST_SILENCES, _LONGEST_SILENCE = 1000, 1000, 366 * DAY
_PROBLEM, _SILENCE = TypeAdapter(Problem), TypeAdapter(Silence)
_ACKNOWLEDGEMENT = TypeAdapter(Acknowledgement)


def _month(problem: Problem) -> str:
    return f"{problem.until:%Y-%m}"


def _without_words(problem: Problem | None) -> Problem | None:
    return problem and replace(problem, summary="", evidence=[])


def _checked(note: str) -> str:
    if len(note) > _LONGEST_NOTE:
        with about_field("note"):
            raise UsageError(f"A note can have up to {_LONGEST_NOTE:,} characters.")
    return note.strip()


def _now() -> datetime:
    return datetime.fromtimestamp(int(time.time()), UTC)


class ProblemLog:
    """All problems of a store. Any thread may use it. `server` is this server's identity."""

    def __init__(self, store: ProblemStore, server: str) -> None:
        self._store = store
        # Only on a shared store must a server's own problems be told from another's.
        self.server = server if store.leases.is_shared else None
        self._lock = threading.RLock()
        self._current: dict[str, Problem] = {}
        # Each current problem as it was last saved, and when that was.
        self._saved: dict[str, tuple[Problem, float]] = {}
        self._silences: list[Silence] = []
        self._acknowledgements: dict[str, Acknowledgement] = {}
        self._months: TTLCache[str, list[Problem]] = TTLCache(24, 30)
        self._leases: set[str] = set()
        self._tended: set[str] = set()
        self._last_rounds: dict[str, float] = {}
        self._is_loaded, self._started = False, clock()

    def _lease_of(self, problem: Problem) -> str:
        return f"pool {problem.pool}" if problem.pool else f"server {problem.server}"

    def is_own(self, problem: Problem) -> bool:
        """Whether this server follows a problem, and so is the one to tell of it."""
        return self._lease_of(problem) in self._leases

    def refresh(self, pools: Iterable[str], lease_seconds: float) -> None:
        """Renews the leases, and reads what others have written. It raises no StoreError."""
        names = {f"server {self.server}", *(f"pool {pool}" for pool in pools)}
        try:
            leases = {name for name in names if self._store.leases.claim(name, lease_seconds)}
            if self._store.leases.is_shared or not self._is_loaded:
                self._load(leases)
            self._leases, self._tended = leases, leases | self._store.leases.held()
        except StoreError:
            # No other server can take over either. A pool's are left alone until they were read.
            self._leases |= {f"server {self.server}"}
            self._tended |= self._leases

    def _load(self, leases: set[str]) -> None:
        store = self._store
        stored = [_PROBLEM.validate_python(value) for value in store.current.load().values()]
        silences = [_SILENCE.validate_python(value) for value in store.silences.load().values()]
        notes, last_rounds = store.acknowledgements.load(), store.last_rounds.load()
        with self._lock:
            # What this server has followed all along, it knows better than the store does.
            kept = {
                key: problem
                for key, problem in self._current.items()
                if self._lease_of(problem) in leases & self._leases
            }
            for problem in stored:
                if problem.id not in kept:
                    self._saved[problem.id] = problem, clock()
            # One that was opened before the log could be read may go on from a stored one.
            going_on = {p.key for p in stored if p.until is None and p.id not in kept}
            kept = {key: p for key, p in kept.items() if self._is_loaded or p.key not in going_on}
            self._last_rounds = last_rounds
            # Nobody has followed those that this server takes up, since their last round.
            taken_up = (self._unfollowed(p) if self._lease_of(p) in leases else p for p in stored)
            self._current = {problem.id: problem for problem in taken_up} | kept
            self._saved = {key: it for key, it in self._saved.items() if key in self._current}
            self._silences, self._is_loaded = silences, True
            self._acknowledgements = {
                k: _ACKNOWLEDGEMENT.validate_python(v) for k, v in notes.items()
            }

    @property
    def is_followed(self) -> bool:
        """Whether any server tests the rules, as last read."""
        return bool(self._tended)

    def _require_loaded(self) -> None:
        if not self._is_loaded:
            self._load(set())
            self._tended = self._store.leases.held()

    def _unfollowed(self, problem: Problem) -> Problem:
        if problem.until or problem.unknown_since:
            return problem
        seconds = self._last_rounds.get(self._lease_of(problem), 0)
        last_round = datetime.fromtimestamp(int(seconds), UTC)
        return replace(problem, unknown_since=max(last_round, problem.opened_at))

    def _as_it_stands(self, problem: Problem) -> Problem:
        """Adds what was said of it since, and marks it as unknown if no server follows it."""
        changes: dict[str, Any] = {}
        if problem.id in self._acknowledgements:
            changes["acknowledged"] = self._acknowledgements[problem.id]
        if problem.until is None:
            if any(each.covers(problem.rule, problem.subject) for each in self.silences()):
                changes["silenced"] = True
            if self._lease_of(problem) not in self._tended:
                changes["unknown_since"] = self._unfollowed(problem).unknown_since
        return replace(problem, **changes) if changes else problem

    def own(self) -> list[Problem]:
        """The problems that this server follows: the open ones, and those that ended lately."""
        with self._lock:
            return [self._as_it_stands(p) for p in self._current.values() if self.is_own(p)]

    def record(self, find: Callable[[list[Problem]], Iterable[Problem]]) -> None:
        """Takes in the new states that `find` works out from this server's own problems."""
        with self._lock:
            known = self.own()
            self._current |= {p.id: p for p in find(known) if self.is_own(p)}

    def update(self, changes: Mapping[str, Callable[[Problem], Problem]]) -> None:
        """Changes current problems by their ids, and saves them. It may raise StoreError."""
        with self._lock:
            for key in changes.keys() & self._current.keys():
                self._current[key] = changes[key](self._current[key])
        self.save()

    def save(self) -> None:
        """Stores what has changed. After a StoreError, the next call does."""
        with self._lock:
            due = {}
            for key, problem in self._current.items():
                saved, at = self._saved.get(key, (None, 0))
                if problem == saved or not self.is_own(problem):
                    continue
                is_reworded = clock() - at > _REWORDING_SECONDS
                if is_reworded or _without_words(problem) != _without_words(saved):
                    due[key] = problem
        self._store.current.save_many(
            {k: _PROBLEM.dump_python(p, mode="json") for k, p in due.items()}
        )
        with self._lock:
            self._saved |= {key: (problem, clock()) for key, problem in due.items()}

    def note_round(self) -> None:
        """Stores that the open problems were tested just now. It may raise StoreError."""
        now, followed = time.time(), {self._lease_of(p) for p in self.own() if p.until is None}
        due = [name for name in followed if now - self._last_rounds.get(name, 0) >= _ROUND_SECONDS]
        self._store.last_rounds.save_many(rounds := dict.fromkeys(due, now))
        self._last_rounds |= rounds

    def tidy(self, keep_seconds: float) -> None:
        """Files the problems that ended a while ago under their month, and deletes old months."""
        store, now = self._store, time.time()
        # Right after a start, a recovery may not have been told yet.
        if clock() - self._started < 600:
            return
        over = [p for p in self.own() if p.until and now - p.until.timestamp() > _CURRENT_SECONDS]
        for month in set(map(_month, over)):
            store.months.save(month, True)
            store.ended_in(month).save_many(
                {p.id: _PROBLEM.dump_python(p, mode="json") for p in over if _month(p) == month}
            )
        gone = dict.fromkeys(problem.id for problem in over)
        store.current.save_many(gone)
        store.acknowledgements.save_many(
            {key: None for key in gone if key in self._acknowledgements}
        )
        lapsed = [each.id for each in self._silences if each.until.timestamp() < now]
        store.silences.save_many(dict.fromkeys(lapsed))
        with self._lock:
            self._months.clear()
            self._silences = self.silences()
            for key in gone:
                for kept in (self._current, self._saved, self._acknowledgements):
                    kept.pop(key, None)
        oldest = f"{moment(max(0, now - keep_seconds)):%Y-%m}"
        for month in (month for month in store.months.load() if month < oldest):
            store.ended_in(month).save_many(dict.fromkeys(store.ended_in(month).load()))
            store.months.save(month, None)

    def current(self) -> list[Problem]:
        """The open problems, and those that ended lately. It may raise StoreError."""
        self._require_loaded()
        with self._lock:
            return list(map(self._as_it_stands, self._current.values()))

    def _ended_in(self, month: str) -> list[Problem]:
        with self._lock:
            problems = self._months.get(month)
        if problems is None:
            problems = list(
                map(_PROBLEM.validate_python, self._store.ended_in(month).load().values())
            )
            with self._lock:
                self._months[month] = problems
        return problems

    def between(self, since: float | None, until: float | None) -> list[Problem]:
        """The problems that were open at any time in a range, the latest start first."""
        first = f"{moment(since or 0):%Y-%m}"
        current = self.current()
        months = [month for month in self._store.months.load() if month >= first]
        found = {p.id: p for p in chain(*map(self._ended_in, months), current)}
        within = (problem for problem in found.values() if problem.overlaps(since, until))
        return sorted(within, key=lambda problem: problem.since, reverse=True)

    def acknowledge(self, problem_id: str, by: str, note: str) -> Problem:
        """Notes that an admin knows of a problem, which stops the repeats of its notice."""
        if not (problem := next((p for p in self.current() if p.id == problem_id), None)):
            raise NotFound(f"There is no problem {problem_id}, or it ended long ago.")
        said = Acknowledgement(by, _now(), _checked(note))
        self._store.acknowledgements.save(
            problem_id, _ACKNOWLEDGEMENT.dump_python(said, mode="json")
        )
        with self._lock:
            self._acknowledgements[problem_id] = said
        return replace(problem, acknowledged=said)

    def silences(self) -> list[Silence]:
        """Those that are in force, as last read."""
        return [each for each in self._silences if each.until.timestamp() > time.time()]

    def silence(
        self, rule: str | None, subject: str | None, seconds: float, by: str, note: str = ""
    ) -> Silence:
        """Silences a rule, a subject or both. It replaces an earlier silence of just the same."""
        if not 0 < seconds <= _LONGEST_SILENCE:
            with about_field("for"):
                raise UsageError("A silence lasts from a second to a year.")
        self._require_loaded()
        if len(self.silences()) >= _MOST_SILENCES:
            raise LimitExceeded(f"There are {_MOST_SILENCES:,} silences. Silence a whole rule.")
        same = (each.id for each in self._silences if (each.rule, each.subject) == (rule, subject))
        key, end = (
            next(same, secrets.token_hex(4)),
            _now() + timedelta(seconds=max(1, round(seconds))),
        )
        new = Silence(key, rule, subject, _now(), end, by, _checked(note))
        self._store.silences.save(key, _SILENCE.dump_python(new, mode="json"))
        with self._lock:
            self._silences = [*(each for each in self._silences if each.id != key), new]
        return new

    def end_silence(self, silence_id: str) -> None:
        self._require_loaded()
        if not any(each.id == silence_id for each in self.silences()):
            raise NotFound(f"There is no silence {silence_id} in force.")
        self._store.silences.save(silence_id, None)
        with self._lock:
            self._silences = [each for each in self._silences if each.id != silence_id]
