"""The schedd that a file would be submitted to, and its pools as they are now."""

from dataclasses import dataclass

from condorscope.analysis.check.past_use import MOST_PAST_JOBS
from condorscope.analysis.check.schedd_rules import attributes_of_requirements
from condorscope.analysis.why import queues
from condorscope.analysis.why.answer import Situation
from condorscope.analysis.why.situation import FactsByPool, pool_facts, schedd_situation
from condorscope.collect.direct import DirectPool
from condorscope.collect.intake import AdIntake
from condorscope.collect.pool.match_reads import defined_settings
from condorscope.collect.snapshot import ScheddState, Snapshot
from condorscope.model.errors import Unavailable, UsageError
from condorscope.model.history import HistoryKind
from condorscope.model.jobs.job import JOB_ATTRIBUTES, Job
from condorscope.model.tables import rows_of
from condorscope.model.units.formatting import short_list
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
class AccessPoint:
    """A schedd, with all that judging a new job there depends on."""

    direct: DirectPool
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

    def past_jobs(self, constraint: str) -> list[Job]:
        """Returns the newest jobs of its history that meet a constraint."""
        direct = self.direct
        arguments = direct.access, self.schedd.address, constraint
        return direct.workers.call(
            _read_past_jobs, *arguments, deadline=direct.options.deadline
        ).value


def find_access_point(direct: DirectPool, name: str | None) -> AccessPoint:
    """Reads the schedd of that name, or else this host's own. Raises UserError if it cannot."""
    known = sorted((entry for entry in direct.named(None) if entry.address), key=lambda e: e.name)
    if not known:
        raise Unavailable("The pool lists no schedd.")
    named = [
        entry for entry in known if entry.name.lower() == (name or direct.own_name or "").lower()
    ]
    if name and not named:
        names = short_list([entry.name for entry in known], 5)
        raise UsageError(f"The pool has no schedd {name}. It has {names}.")
    address = (named or known)[0].address
    assert address is not None
    direct.use((named or known)[0])
    snapshot = direct.snapshot_for(address.name, with_slots=True, with_hosts=False)
    schedd = next(each for each in snapshot.schedds if each.name == address.name)
    pools = [pool for pool in snapshot.pools if pool.name in schedd.pools]
    facts = [(pool, pool_facts(snapshot, pool, direct.slot_ads(pool))) for pool in pools]
    situation = schedd_situation(direct, snapshot, schedd, facts)
    said = None if situation.schedd.failure else direct.ask(_read_settings, address).last
    settings, is_assumed = said.value if said else None, not named and len(known) > 1
    return AccessPoint(direct, snapshot, schedd, facts, situation, settings, is_assumed)
