"""The inputs of analyses, over a store and scripted pools, with no server."""

from dataclasses import replace

from condorscope.analysis.accounting.usage_totals import UsageInputs
from condorscope.analysis.workflows.detail import workflow_detail
from condorscope.analysis.workflows.lookup import WorkflowSources
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.analysis.workflows.server_lookup import ServerLookup
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.files.agents import AgentRegistry
from condorscope.collect.intake import AdIntake
from condorscope.collect.job_reader import JobReader
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.schedd.reads import read_detail
from condorscope.collect.snapshot import StoreState
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.settings.schema import Settings
from condorscope.sources.names.reader import DirectoryReader
from tests.support.ads import answered, snapshot_of


class QueuesOnly(OnDemand):
    """Gives queued jobs: those of a scripted pool, or with none, those of the last reading.

    Their ads have no further values, and no daemon answers any other question.
    """

    def __init__(self, pool=None):
        self.pool = pool

    def matching_jobs(self, schedd, constraint, local=None):
        if self.pool is None:
            return schedd.detail.last
        detail = read_detail(self.pool, schedd.address, 0, (), AdIntake(), constraint, local)
        return answered(detail).last

    def await_histories(self, read_at):
        return set()

    def ad_values(self, schedd, constraint, attributes):
        return {}

    def values_of_jobs(self, schedd, jobs, attributes):
        return {}

    def _ask(self, daemon, function, *arguments):
        raise SourceError(Cause.REFUSED)


def reader_asking(store, pool):
    """Its schedds are those of a scripted pool, and are really asked."""
    return JobReader(store.jobs, snapshot_of(lab=pool), QueuesOnly(pool), 60)


def reader_of(store, snapshot):
    """Asked on demand, a schedd has no more jobs than at its last reading."""
    return JobReader(store.jobs, snapshot, QueuesOnly(), 60)


def workflows_of(reader, store):
    """No folder is on offer, so each workflow is read from its ads."""
    files = AccessPointFiles(Settings().files, AgentRegistry(), None, 60, True)
    return WorkflowSources(ServerLookup(reader, LOCAL_USER), files, store.workflows)


def usage_of(store, settings=None, **pools):
    snapshot = replace(snapshot_of(**pools), store=StoreState(store.history.ledger, None))
    own = Settings(**settings or {}).accounting
    names = DirectoryReader(own.names, ()).current()
    reader = reader_of(store, snapshot)
    return UsageInputs(reader, store.usage, store.trends, store.machines, names, own.time_zone)


def detail_of(reader, store, key, viewer=LOCAL_USER):
    sources = workflows_of(reader, store)
    return workflow_detail(
        WorkflowReader(sources, viewer, "ap", key), reader, sources.files, viewer
    )
