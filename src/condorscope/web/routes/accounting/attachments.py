"""A usage report as the files that are attached to a mail."""

from condorscope.analysis.accounting.report import UsageReport
from condorscope.outputs.report_columns import report_csv
from condorscope.problems.notices.message import Attachment
from condorscope.web.rendering import standalone_file


def report_attachments(report: UsageReport) -> list[Attachment]:
    """The same page and CSV as `/api/v1/usage.html` and `/api/v1/usage.csv` give."""
    html = standalone_file("accounting/report_file.html", report=report, is_simulated=False)
    table = "".join(report_csv(report.rows, report.basis))
    return [
        Attachment("usage.html", html.encode(errors="replace"), "text/html"),
        Attachment("usage.csv", table.encode(errors="replace"), "text/csv"),
    ]
