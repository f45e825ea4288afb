"""What a result lacks, as sentences for a terminal or a warning."""

from condorscope.analysis.failures.report import FailureReport
from condorscope.analysis.jobs.search import SearchResult
from condorscope.analysis.jobs.waste import WasteReport
from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.stats.result import Stats
from condorscope.model.units.formatting import date, plural

FINISHED_ONLY = "No server is running, so these are finished jobs only."
_MOST_GAPS = 5


def _missing(jobs: str, sources: list[SourceStatus]) -> list[str]:
    return [f"The {jobs} jobs of {each.name} are missing ({each.reason})." for each in sources]


def history_shortfalls(history: HistoryCompleteness) -> list[str]:
    lines = [f"Nothing new can be stored: {history.store_failure}"] if history.store_failure else []
    lines += history.behind_in_words
    lines += history.reach_in_words if history.lacks_jobs else []
    lines += filter(None, [history.start_in_words])
    for gap in (history.gaps or ())[:_MOST_GAPS]:
        between = f"between {date(gap.since)} and {date(gap.until)}"
        lines.append(f"The history of {gap.schedd} has a gap {between}. {gap.remedy}")
    if history.gap_count > _MOST_GAPS:
        lines.append(f"There are {history.gap_count:,} gaps in all.")
    return lines


def search_shortfalls(result: SearchResult | Stats) -> list[str]:
    lines = [FINISHED_ONLY] * (not result.includes_queues) + _missing("queued", result.missing)
    if result.only_own:
        lines.append("Only your own jobs were searched, as others' details are hidden from you.")
    if result.unread_jobs:
        unread = plural(result.unread_jobs, "job")
        lines.append(
            f"Not searched, as their ads cannot be read: {unread}. Run `condorscope verify`."
        )
    return lines + (history_shortfalls(result.history) if result.history else []) + result.hints


def stats_shortfalls(stats: Stats) -> list[str]:
    if stats.of == "jobs":
        return search_shortfalls(stats)
    return [f"The machines of {s.name} are missing ({s.reason}). {s.advice}" for s in stats.missing]


def failure_shortfalls(report: FailureReport) -> list[str]:
    return history_shortfalls(report.history) + _missing("held", report.missing)


def waste_shortfalls(report: WasteReport) -> list[str]:
    lines = [FINISHED_ONLY] * (not report.includes_queues) + _missing("running", report.missing)
    if report.more_users:
        lines.append(f"The list leaves out {plural(report.more_users, 'user')} with less waste.")
    return lines + history_shortfalls(report.history)
