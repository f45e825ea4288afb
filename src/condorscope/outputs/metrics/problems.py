"""The series of the problem log."""

from collections import Counter
from collections.abc import Iterable

from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Samples
from condorscope.problems.log import ProblemLog
from condorscope.problems.rule import Rule


def problem_samples(log: ProblemLog, rules: Iterable[Rule]) -> Samples:
    """Counts each rule's problems from memory. There is no series until the rules are tested."""
    samples = Samples()
    if log.is_followed:
        states = (
            (p.rule, "unknown" if p.unknown_since else "open") for p in log.own() if not p.until
        )
        counts = Counter(states)
        for labels in ((r.name, state) for r in rules if r.check for state in ("open", "unknown")):
            samples.set(catalog.PROBLEMS, labels, counts[labels])
    return samples
