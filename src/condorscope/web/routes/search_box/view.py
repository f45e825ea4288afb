"""What the search box's page needs worked out."""

from condorscope.analysis.search_box import NameMatches


def has_schedds(found: NameMatches) -> bool:
    """Tells whether a job or a workflow is among the matches. Only those have a schedd."""
    return any(match.schedd for match in found.matches)
