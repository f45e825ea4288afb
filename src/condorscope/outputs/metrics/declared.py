"""The gauges that an admin declares in the settings."""

from collections.abc import Mapping

from condorscope.collect.gauges import GaugeSums
from condorscope.model.errors import UsageError
from condorscope.model.vocabulary import OTHERS
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Labels, Metric, Samples
from condorscope.settings.schema import Settings

_RESERVED_ENDINGS = ("_total", "_count", "_sum", "_bucket")


def declared_metrics(settings: Settings) -> dict[str, Metric]:
    """Makes a metric of each declared gauge, refusing names that are taken or reserved."""
    built_in = {metric.name for metric in catalog.ALL}
    metrics = {}
    for gauge in settings.gauges:
        if gauge.name in built_in:
            raise UsageError(f"gauges: {gauge.name} is a built-in metric. Choose another name.")
        if gauge.name.endswith(_RESERVED_ENDINGS):
            raise UsageError(
                f"gauges: Prometheus keeps the ending of {gauge.name} for counters and "
                "histograms. End the name with its unit, such as _jobs or _bytes."
            )
        source = ("pool", "schedd") if gauge.ads == "jobs" else ("pool",)
        metrics[gauge.name] = Metric(gauge.name, (*source, *gauge.labels), gauge.help)
    return metrics


def declared_samples(
    gauges: Mapping[str, GaugeSums], metrics: Mapping[str, Metric], source: Labels, cap: int
) -> Samples:
    """The series of one source's declared gauges. Groups past the `cap` share one series."""
    samples = Samples()
    for name, gauge in gauges.items():
        ranked = sorted(gauge.sums.items(), key=lambda item: (-abs(item[1] or 0), item[0]))
        for rank, (group, total) in enumerate(ranked):
            labels = group if rank < cap else (OTHERS,) * len(group)
            samples.add(metrics[name], (*source, *labels), total)
        samples.set(catalog.UNEVALUATED, (source[0], source[-1], name), gauge.unevaluated_ads)
    return samples
