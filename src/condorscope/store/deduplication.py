"""Decides which of a batch's jobs are new, and which take the place of a stored one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.texts import Mask, as_indices, as_mask, encoded
from condorscope.model.history import JobBatch, WriteCounts
from condorscope.model.jobs.provisional_keys import distance

FOR_MATCHING = (
    *("global_job_id", "provisional", "cluster_id", "proc_id", "owner", "submitted_at"),
    *("finished_at", "exit_code", "exit_signal"),
)
Rows = list[dict[str, Any]]


def by_certainty(batch: JobBatch) -> Iterator[Mask]:
    """Splits a batch, best-known jobs first, so that the others can be matched to those."""
    provisional = as_mask(batch.jobs["provisional"].combine_chunks())
    dated = as_mask(batch.jobs["submitted_at"].combine_chunks().is_valid())
    parts = ~provisional, provisional & dated, provisional & ~dated
    return (some for some in parts if some.any())


class Deduplication:
    """Which of a batch's jobs to store, as `keep`, and which stored jobs they are `replacing`.

    `stored` has the `global_job_id`, `handle` and `attribute_count` of the jobs that the store
    knows. A handle is whatever the store finds a job by. `same_job_ids` returns the stored jobs
    with the same job ids as some others, or only the provisional ones among them.
    """

    def __init__(
        self, batch: JobBatch, stored: pa.Table, same_job_ids: Callable[[pa.Table, bool], Rows]
    ) -> None:
        keys, self.sizes = batch.jobs["global_job_id"].combine_chunks(), batch.ads.sizes()
        self.keep: Mask = np.zeros(len(keys), np.bool_)
        fullest_first = np.argsort(-self.sizes, kind="stable")
        firsts = np.unique(encoded(keys)[0][fullest_first], return_index=True)[1]
        self.keep[fullest_first[firsts]] = True

        found = as_indices(pc.index_in(keys, stored["global_job_id"].combine_chunks()))
        known = np.flatnonzero(self.keep & (found >= 0))
        # A dump of some attributes gives way to the whole ad.
        fuller = self.sizes[known] - 2 > 1.1 * np.asarray(stored["attribute_count"])[found[known]]
        self.keep[known[~fuller]] = False
        handles = stored["handle"].take(found[known[fuller]]).to_pylist()
        # By position in the batch.
        self.replacing: dict[int, Any] = dict(zip(known[fuller].tolist(), handles, strict=True))

        positions = pa.array(np.arange(len(keys)))
        incoming = batch.jobs.select(FOR_MATCHING).append_column("position", positions)
        if len(incoming := incoming.filter(self.keep)):
            only_provisional = not pc.any(incoming["provisional"]).as_py()
            self._settle_provisional(incoming, same_job_ids(incoming, only_provisional))

    def _settle_provisional(self, incoming: pa.Table, same_job_ids: Rows) -> None:
        """A job from an event log and its ad are one job. The ad stays, whichever came first."""
        keep, replacing = self.keep, self.replacing
        candidates: dict[tuple[int, int], Rows] = {}
        for row in same_job_ids:
            candidates.setdefault((row["cluster_id"], row["proc_id"]), []).append(row)
        pairs = []
        for new in incoming.to_pylist() if candidates else ():
            for old in candidates.get((new["cluster_id"], new["proc_id"]), ()):
                if new["provisional"] or old["provisional"]:
                    apart = distance(new, old) if new["provisional"] else distance(old, new)
                    if apart is not None and new["position"] not in replacing:
                        pairs.append((apart, new, old))
        taken = set(replacing.values())
        for _, new, old in sorted(pairs, key=lambda pair: pair[0]):
            if old["handle"] in taken or new["position"] in replacing or not keep[new["position"]]:
                continue
            taken.add(old["handle"])
            # Of two logs, the one that has the submit event knows more.
            adds_start = old["provisional"] and old["submitted_at"] is None and new["submitted_at"]
            if new["provisional"] and not adds_start:
                keep[new["position"]] = False
            else:
                replacing[new["position"]] = old["handle"]

    @property
    def new(self) -> Mask:
        new = self.keep.copy()
        new[list(self.replacing)] = False
        return new

    @property
    def written(self) -> WriteCounts:
        return WriteCounts(int(self.new.sum()), int((~self.keep).sum()), len(self.replacing))
