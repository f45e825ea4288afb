"""What the figures of a usage report lack, as sentences."""

from collections.abc import Iterator

from condorscope.analysis.accounting.figures import UsageBasis
from condorscope.model.units.formatting import date, plural


def gaps_in_words(basis: UsageBasis) -> Iterator[str]:
    """Yields a sentence for each fault that may make a report's figures too low."""
    if basis.history.store_failure:
        yield f"Nothing new can be stored: {basis.history.store_failure}"
    if basis.history.start_in_words:
        yield basis.history.start_in_words
    for source in basis.missing:
        yield f"The running jobs of {source.name} are missing ({source.reason})."
    yield from basis.history.behind_in_words
    for gap in basis.history.gaps or ():
        between = f"between {date(gap.since)} and {date(gap.until)}"
        yield f"The history of {gap.schedd} has a gap: jobs that ended {between} may be missing."
    if basis.history.gap_count and basis.history.gaps is None:
        yield f"The history has {plural(basis.history.gap_count, 'gap')}."
