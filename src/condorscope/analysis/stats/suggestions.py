"""The names and the common values of attributes and fields, for suggestions as one types."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from condorscope.analysis.stats.of_jobs import JOBS
from condorscope.analysis.stats.of_machines import MACHINES
from condorscope.analysis.stats.question import Subject
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.secrets import is_hidden
from condorscope.model.ads.texts import AdTexts
from condorscope.model.errors import SourceError
from condorscope.model.jobs.job import JOB_ATTRIBUTES
from condorscope.store.query import Order, Selection

_JOBS, _MACHINES, _MOST_NAMES, _MOST_VALUES = 2000, 4, 1000, 20
_PLAIN_VALUE = re.compile(r'true|false|-?[0-9]{1,18}|"[^"\\]{0,80}"')


@dataclass(frozen=True)
class Suggestions:
    """What can be typed. The attributes are those of a sample, and so not all that there are."""

    fields: list[str]
    measures: list[str]
    # The commonest first, each with its commonest values as one would type them.
    attributes: dict[str, list[str]]


def _suggestions(
    subject: Subject, samples: Iterable[AdTexts], usual: Iterable[str] = ()
) -> Suggestions:
    spellings, values = {name.lower(): name for name in usual}, dict[str, Counter[str]]()
    for ads in samples:
        for name, attribute in ads.attributes.items():
            counts = np.bincount(attribute.codes)
            top = np.argsort(-counts)[:_MOST_VALUES]
            found = zip(attribute.values.take(top).to_pylist(), counts[top].tolist(), strict=True)
            values.setdefault(name, Counter()).update(dict(found))
            spellings[name] = attribute.name

    def typed(name: str) -> list[str]:
        texts = (text for text, _ in values.get(name, Counter()).most_common(_MOST_VALUES))
        return list(filter(_PLAIN_VALUE.fullmatch, texts))

    ranked = sorted(spellings, key=lambda name: (-values.get(name, Counter()).total(), name))
    attributes = {spellings[n]: typed(n) for n in ranked[:_MOST_NAMES] if not is_hidden(n)}
    return Suggestions([*subject.fields, *subject.quantities], list(subject.measures), attributes)


def job_suggestions(reader: JobReader, viewer: Viewer) -> Suggestions:
    """Looks at the newest finished jobs whose ads the viewer may see."""
    owners = policy.searchable_owners(viewer, {}, (), reads_ads=True)
    with reader.select(Selection({} if owners is None else {"owner": owners})) as selected:
        newest: pa.Table = selected.page(Order(), _JOBS)
    return _suggestions(
        JOBS, reader.stored.ads_of(newest["global_job_id"].to_pylist(), None), JOB_ATTRIBUTES
    )


def machine_suggestions(reader: JobReader) -> Suggestions:
    """Looks at the slots of a few machines of each pool."""
    samples = []
    for pool in reader.snapshot.pools:
        if (reading := pool.fresh_slots(clock())) and reading.value.slots is not None:
            names = reading.value.slots["machine"].unique().to_pylist()
            for name in names[:: len(names) // _MACHINES + 1]:
                with suppress(SourceError):
                    samples.append(
                        AdTexts.from_dicts(list(reader.daemons.ads_of_machine(pool, name).values()))
                    )
    return _suggestions(MACHINES, samples)
