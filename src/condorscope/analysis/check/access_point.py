"""The schedd that a file would be submitted to, and its pools as they are now."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from condorscope.analysis.check.past_use import MOST_PAST_JOBS
from condorscope.analysis.check.schedd_rules import attributes_of_requirements
from condorscope.analysis.pool.health import lapsed_pools
from condorscope.analysis.why import queues
from condorscope.analysis.why.answer import Situation
from condorscope.analysis.why.situation import (
    FactsByPool,
    MatchSource,
    pool_facts,
    schedd_situation,
)
from condorscope.auth.viewer import Viewer
from condorscope.collect.direct import DirectPool
from condorscope.collect.freshness import clock
from condorscope.collect.intake import AdIntake
from condorscope.collect.pool.match_reads import defined_settings
from condorscope.collect.snapshot import ScheddState, Snapshot
from condorscope.model.errors import SourceError, Unavailable, UsageError
from condorscope.model.history import HistoryKind
from condorscope.model.jobs.job import JOB_ATTRIBUTES, Job
from condorscope.model.tables import rows_of
from condorscope.model.units.formatting import short_list
from condorscope.runtime.workers import Lane
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.pool_access import HistoryQuery, PoolAccess, ScheddAddress
from condorscope.sources.submit.site import SUBMIT_SETTINGS


def _read_settings(access: PoolAccess, schedd: ScheddAddress) -> dict[str, str]:
    return defined_settings(access.daemon_settings(schedd.address, SUBMIT_SETTINGS, schedd.pool))


def _read_past_jobs(access: PoolAccess, schedd: ScheddAddress, constraint: str) -> list[Job]:
    query = HistoryQuery(HistoryKind.JOBS, MOST_PAST_JOBS, constraint=constraint)
    table = AdIntake().rows(texts_of(access.history(schedd, query, JOB_ATTRIBUTES)))
    return [Job(**row) for row in rows_of(table)]


@dataclass(frozen=True)
class SubmitRules:
    """What reading a submit file needs to know of the schedd that it is for."""

    schedd: str
    # True if it is one of several, and neither named nor this host's own.
    is_assumed: bool
    # Its settings that bear on a submit.
    settings: dict[str, str]
    # The job attributes that slots, policies and submit requirements test, in lower case.
    matched_attributes: list[str]


@dataclass(frozen=True)
class AccessPoint:
    """A schedd, with all that judging a new job there depends on."""

    source: MatchSource
    # The longest that a query, and that a search of the slots, may take.
    deadline: float
    search_seconds: float
    snapshot: Snapshot
    schedd: ScheddState
    facts: FactsByPool
    situation: Situation
    # Its settings that bear on a submit, or None if it does not give them.
    settings: dict[str, str] | None
    # True if it is one of several, and neither named nor this host's own.
    is_assumed: bool

    @property
    def matched_attributes(self) -> set[str]:
        """The job attributes that slots, policies and submit requirements test, in lower case."""
        of_slots = queues.slots_job_attributes(self.situation.pools)
        names = {name.lower() for name in queues.idle_attributes(self.situation, of_slots)}
        # The order of a user's own jobs does not decide whether one matches.
        return (names - {"jobprio"}) | attributes_of_requirements(self.settings or {})

    @property
    def rules(self) -> SubmitRules:
        attributes = sorted(self.matched_attributes)
        return SubmitRules(self.schedd.name, self.is_assumed, self.settings or {}, attributes)

    def past_jobs(self, constraint: str) -> list[Job]:
        """Returns the newest jobs of its history that meet a constraint."""
        arguments = self.source.access, self.schedd.address, constraint
        return self.source.workers.call(_read_past_jobs, *arguments, deadline=self.deadline).value


def _chosen(known: Collection[str], name: str | None, own_name: str | None) -> tuple[str, bool]:
    """Returns the schedd that is meant, and whether it had to be picked from several."""
    if not known:
        raise Unavailable("The pool lists no schedd.")
    named = [each for each in sorted(known) if each.lower() == (name or own_name or "").lower()]
    if name and not named:
        raise UsageError(f"The pool has no schedd {name}. It has {short_list(sorted(known), 5)}.")
    return min(named or known), not named and len(known) > 1


def _read_access_point(
    source: MatchSource, name: str, is_assumed: bool, deadline: float, search_seconds: float
) -> AccessPoint:
    snapshot = source.snapshot_for(name, with_slots=True, with_hosts=False)
    schedd = next(each for each in snapshot.schedds if each.name == name)
    pools = [pool for pool in snapshot.pools if pool.name in schedd.pools]
    facts = [(pool, pool_facts(snapshot, pool, source.slot_ads(pool))) for pool in pools]
    situation, settings = schedd_situation(source, snapshot, schedd, facts), None
    with suppress(SourceError):
        if not situation.schedd.failure:
            asked = _read_settings, source.access, schedd.address
            settings = source.workers.call(*asked, deadline=deadline, lane=Lane.LOOKUP).value
    limits = deadline, search_seconds
    return AccessPoint(source, *limits, snapshot, schedd, facts, situation, settings, is_assumed)


def watched_access_point(
    source: MatchSource, snapshot: Snapshot, viewer: Viewer, name: str | None, seconds: float
) -> AccessPoint:
    """Reads the schedd of that name, or else the first, among those that a server watches."""
    known = [schedd.name for schedd in snapshot.schedds if schedd.address]
    is_listed = name.lower() in map(str.lower, known) if name else bool(known)
    if not is_listed and (lapsed := lapsed_pools(snapshot, clock(), viewer)):
        pool = lapsed[0]
        raise Unavailable(
            f"Pool {pool.name} is down ({pool.reason}), so its schedds are not known."
        )
    return _read_access_point(source, *_chosen(known, name, None), seconds, seconds)


def find_access_point(direct: DirectPool, name: str | None) -> AccessPoint:
    """Reads the schedd of that name, or else this host's own. Raises UserError if it cannot."""
    known = {entry.name: entry for entry in reversed(direct.named(None)) if entry.address}
    chosen, is_assumed = _chosen(known, name, direct.own_name)
    direct.use(known[chosen])
    limits = direct.options.deadline, direct.options.search_seconds
    return _read_access_point(direct, chosen, is_assumed, *limits)
