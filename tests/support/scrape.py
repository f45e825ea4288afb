"""A scrape, parsed by Prometheus's own client library."""

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, text):
        self.text = text
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def _matching(self, name, labels):
        return [
            sample
            for sample in self.samples
            if sample.name in (name, f"htcondor_{name}") and labels.items() <= sample.labels.items()
        ]

    def value(self, metric, /, **labels):
        """The one matching series, or None."""
        found = self._matching(metric, labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def by(self, metric, /, *keys, **labels):
        sums = {}
        for sample in self._matching(metric, labels):
            group = tuple(sample.labels[key] for key in keys)
            group = group[0] if len(keys) == 1 else group
            sums[group] = sums.get(group, 0) + sample.value
        return sums

    def total(self, metric, /, **labels):
        return self.by(metric, **labels).get(())
