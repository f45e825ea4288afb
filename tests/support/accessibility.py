"""Runs axe-core in a page."""

# axe's time grows with the cells of a table, and later rows repeat the markup of the first.
_VIOLATIONS = """async options => {
    document.querySelectorAll("tbody > tr:nth-child(n + 13)").forEach(row => row.remove());
    const { violations } = await axe.run({ ...options, resultTypes: ["violations"] });
    return violations.flatMap(
        ({ id, nodes }) => nodes.slice(0, 3).map(at => `${id}: ${at.html} ${at.failureSummary}`));
}"""


def violations(page, axe, **options):
    """What axe finds in the page as it is now. It shortens the page's long tables."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(axe)
    return page.evaluate(_VIOLATIONS, options)
