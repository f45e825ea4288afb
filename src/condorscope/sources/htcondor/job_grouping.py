"""Groups jobs as a schedd would, for the sources that have none to ask."""

from collections.abc import Iterable, Sequence

from condorscope.model.ads.ad import Ad
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.to_texts import written_values
from condorscope.sources.htcondor.pool_access import LikeJobs


def group_locally(ads: Iterable[tuple[Ad, int]], attributes: Sequence[str]) -> list[LikeJobs]:
    """Groups ads by these attributes and all that they refer to.

    Each ad comes with the number of jobs that it stands for.
    """
    groups: dict[tuple[tuple[str, str], ...], LikeJobs] = {}
    for ad, jobs in ads:
        values = {name.lower(): (name, value) for name, value in written_values(ad).items()}
        names = [name.lower() for name in attributes]
        for name in names:
            inner = references(values[name][1]) if name in values else ()
            names += {reference.name.lower() for reference in inner} - set(names)
        key = tuple(sorted(values[name] for name in set(names) if name in values))
        known = groups.get(key, LikeJobs(dict(key), 0, f"{ad.get('ClusterId')}.{ad.get('ProcId')}"))
        groups[key] = known._replace(jobs=known.jobs + jobs)
    return list(groups.values())
