"""All suggestions, with those first that keep data from being lost."""

from condorscope.analysis.setup import access_points, machines, people
from condorscope.analysis.setup.suggestion import Install, Suggestion

_SUGGESTERS = (
    access_points.history,
    access_points.attempts,
    access_points.job_sites,
    access_points.agent,
    people.notices,
    people.public_url,
    access_points.files,
    machines.node_list,
    machines.host_metrics,
    machines.gpu_readings,
    machines.site_names,
    people.sign_in,
    people.digest,
    people.user_notices,
)


def suggestions_for(install: Install) -> list[Suggestion]:
    return [found for suggest in _SUGGESTERS if (found := suggest(install))]
