"""Runs axe-core in a page."""

_VIOLATIONS = """async options => (await axe.run(options)).violations.flatMap(
    rule => rule.nodes.slice(0, 3).map(node => `${rule.id}: ${node.html} ${node.failureSummary}`))
"""


def violations(page, axe):
    """All that axe finds in the light theme, and its faults of contrast in the dark one."""
    page.evaluate(axe)
    found = page.evaluate(_VIOLATIONS, {})
    page.emulate_media(color_scheme="dark")
    found += page.evaluate(_VIOLATIONS, {"runOnly": ["color-contrast"]})
    page.emulate_media(color_scheme="light")
    return found
