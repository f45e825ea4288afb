"""The `BatchInputs` of a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from condorscope.analysis.batches.inputs import MOST_MATCHES
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.job_reader import JobReader
from condorscope.collect.schedd.ad_values import (
    AdValues,
    ad_values,
)
from condorscope.collect.snapshot import ScheddState
from condorscope.model.errors import SourceError, Unavailable
from condorscope.model.tables import Row
from condorscope.sources.classad.constraints import Expression
from condorscope.sources.files.log_pages import LogPage
from condorscope.store.query import Selection


@dataclass(frozen=True)
class ServerInputs:
    """Reads the store, asks the schedd for queued jobs, and opens files by the `files` settings."""

    reader: JobReader
    files: AccessPointFiles
    schedd: str

    def _state(self) -> ScheddState | None:
        return next((s for s in self.reader.snapshot.schedds if s.name == self.schedd), None)

    def _queued(self, ask: Callable[[ScheddState], AdValues]) -> AdValues:
        if (schedd := self._state()) is None:
            return {}
        try:
            return ask(schedd)
        except SourceError as error:
            raise Unavailable(f"{self.schedd} cannot be asked ({error}).") from None

    def _stored(self, keys: Sequence[str], attributes: Sequence[str]) -> AdValues:
        return ad_values(self.reader.stored.ads_of(keys, ("GlobalJobId", *attributes)), attributes)

    def schedd_version(self) -> str | None:
        schedd = self._state()
        return schedd.address.version if schedd and schedd.address else None

    def ads_of(self, jobs: Sequence[Row], attributes: Sequence[str]) -> AdValues:
        found = self._stored([job["global_job_id"] for job in jobs], attributes)
        rest = [job for job in jobs if job["global_job_id"] not in found]
        ask = partial(self.reader.daemons.values_of_jobs, jobs=rest, attributes=attributes)
        return self._queued(ask) | found if rest else found

    def ads_meeting(self, owner: str, constraint: str, attributes: Sequence[str]) -> AdValues:
        whose = {"schedd": [self.schedd], "owner": [owner]}
        with self.reader.select(
            Selection(whose, constraint=Expression(constraint, constraint))
        ) as jobs:
            keys = jobs.fields(["global_job_id"], MOST_MATCHES)["global_job_id"].to_pylist()
        ask = partial(self.reader.daemons.ad_values, constraint=constraint, attributes=attributes)
        return self._queued(ask) | self._stored(keys, attributes)

    def file_page(self, owner: str, path: str, end: int | None = None) -> LogPage:
        return self.files.owners_page(self.schedd, owner, path, end, None)
