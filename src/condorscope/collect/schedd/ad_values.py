"""A few attributes of many jobs, for what their rows do not hold."""

from collections.abc import Iterable, Sequence
from typing import Any

from condorscope.model.ads.secrets import without_secrets
from condorscope.model.ads.texts import AdTexts
from condorscope.model.history import HistoryKind
from condorscope.model.tables import Row
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.classad.expressions import is_job
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.pool_access import HistoryQuery, PoolAccess, ScheddAddress
from condorscope.sources.htcondor.queue_constraints import with_ids

# By GlobalJobId, each attribute's text or number. It is None where the ad has neither.
AdValues = dict[str, dict[str, Any]]
# Up to so many jobs are asked for by name.
FEW_JOBS = 20


def ad_values(parts: Iterable[AdTexts], attributes: Sequence[str]) -> AdValues:
    """Evaluates some attributes of ads, without their secrets."""
    found: AdValues = {}
    for part in filter(len, parts):
        ads, columns = EvaluatedAds(without_secrets(part)), []
        for name in ("GlobalJobId", *attributes):
            positions, values = ads.values(name)
            plain = [value if isinstance(value, (str, int, float)) else None for value in values]
            columns.append([plain[at] if at >= 0 else None for at in positions.tolist()])
        for key, *row in zip(*columns, strict=True):
            found[str(key)] = dict(zip(attributes, row, strict=True))
    return found


def among(jobs: Sequence[Row]) -> str:
    """A constraint for these jobs. For more than `FEW_JOBS`, it may match others too."""
    ids = [(job["cluster_id"] or 0, job["proc_id"] or 0) for job in jobs]
    # This cheap test rules out most of a queue first.
    clusters = f"{min(ids)[0]} <= ClusterId && ClusterId <= {max(ids)[0]}"
    if len(jobs) <= FEW_JOBS:
        return f"{clusters} && ({' || '.join(is_job(job['global_job_id']) for job in jobs)})"
    return f"{clusters} && ({with_ids(ids)})"


def read_ad_values(
    access: PoolAccess,
    schedd: ScheddAddress,
    constraint: str,
    attributes: Sequence[str],
    most_finished: int,
) -> AdValues:
    """Reads the queue, and up to `most_finished` records of the history. It runs in a worker."""
    asked = ("GlobalJobId", *attributes)
    found = ad_values(map(texts_of, access.job_pages(schedd, asked, constraint)), attributes)
    if most_finished:
        query = HistoryQuery(HistoryKind.JOBS, most_finished, constraint=constraint)
        found |= ad_values([texts_of(access.history(schedd, query, asked))], attributes)
    return found


def read_values_of_jobs(
    access: PoolAccess, schedd: ScheddAddress, ids: str, attributes: Sequence[str]
) -> AdValues:
    """Reads the queued jobs that `among` has named. It is a lookup, and waits for no search."""
    return read_ad_values(access, schedd, ids, attributes, 0)
