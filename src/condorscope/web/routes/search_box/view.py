"""What the search box's page needs worked out."""

from condorscope.analysis.search_box import NameMatch, NameMatches


def has_schedds(found: NameMatches) -> bool:
    """Tells whether a job or a workflow is among the matches. Only those have a schedd."""
    return any(match.schedd for match in found.matches)


def kind_in_words(match: NameMatch) -> str:
    """Tells the two pages of an institution apart."""
    own = {
        "contributor": "Institution: what its sites gave",
        "institution": "Institution: its projects",
    }
    return own.get(match.kind, match.kind.capitalize())
