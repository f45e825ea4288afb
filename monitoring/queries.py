"""PromQL that gives nothing where a figure is unknown or only a part, and 0 where it is 0."""

POOL = 'pool=~"$pool"'
SCHEDD = f'{POOL}, schedd=~"$schedd"'
OWNER = f'{SCHEDD}, owner=~"$owner"'
# Workers are matched by short name, since Node Exporter often has no more than that.
HOST = r'"($host)(\\..*)?"'
_EXPORTER_DOWN = 'up{job="htcondor"} == 0'
_SLOTS = f'htcondor_source_up{{{POOL}, kind="slots"}}'
# Two 30 s readings, and a scrape.
_FRESH_GPU_SECONDS = 120


def once(series: str) -> str:
    """Two servers may watch one source."""
    return f"max without (instance, job) ({series})"


def _whole(figure: str, source: str, or_zero: bool, *more: str) -> str:
    lapses = " or ".join((f"{source} == 0", _EXPORTER_DOWN, *more))
    figure = f"({figure} or 0 * max({source}))" if or_zero else f"({figure})"
    return f"{figure} and on () max({source}) == 1 unless on () ({lapses})"


def of_queues(figure: str, kind: str = "job_counts", or_zero: bool = False) -> str:
    source = f'htcondor_source_up{{{POOL}, source=~"$schedd", kind="{kind}"}}'
    # A pool that has never answered may have schedds that nobody knows of.
    unlisted = f"({_SLOTS} == 0 unless on (instance, pool) htcondor_schedd_up)"
    return _whole(figure, source, or_zero, unlisted)


def of_slots(figure: str, or_zero: bool = False) -> str:
    return _whole(figure, _SLOTS, or_zero)


def slot_total(metric: str) -> str:
    """A pool that cannot state it leaves the total unknown."""
    series = f"{metric}{{{POOL}}}"
    return f"{of_slots(f'sum({once(series)})')} unless on () ({_SLOTS} unless on (pool) {series})"


def per_pool(series: str) -> str:
    return once(f"({series}) and on (instance, pool) {_SLOTS} == 1")


def per_schedd(series: str) -> str:
    return once(f"({series}) and on (instance, pool, schedd) htcondor_schedd_up == 1")


def of_exporter(series: str) -> str:
    return f'({series}) and on (instance) up{{job="htcondor"}} == 1'


def of_host(by_instance: str) -> str:
    named = f"node_uname_info{{nodename=~{HOST}}}"
    scraped = f'({by_instance}) and on (instance) up{{job="node"}} == 1'
    return f"({scraped}) * on (instance) group_left (nodename) {named}"


def of_gpus(series: str) -> str:
    read = f"time() - gpu_vram_collector_timestamp_seconds < {_FRESH_GPU_SECONDS}"
    return f"({series}) and on (instance, machine) {read} and on (instance) up == 1"
