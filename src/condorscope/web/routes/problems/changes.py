"""What an admin can say of problems: acknowledgements and silences."""

from dataclasses import dataclass

from fastapi import Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from condorscope.auth import policy
from condorscope.model.errors import about_field
from condorscope.model.problems import Silence
from condorscope.problems.entries import ProblemEntry, entry_of
from condorscope.problems.silencing import SilenceResult, add_silence, parse_length
from condorscope.web import links
from condorscope.web.context import Form, TheProblems, TheRules, TheViewer
from condorscope.web.routing import router

routes = router()


@dataclass(frozen=True)
class AcknowledgementRequest:
    """What the admin has to say of a problem."""

    note: str = ""


class SilenceRequest(BaseModel):
    """A rule, a subject or both, and for how long no notice is sent about them."""

    rule: str | None = Field(None, description="By default, every rule.")
    subject: str | None = Field(None, description="By default, every subject.")
    seconds: float
    note: str = ""


@routes.post("/api/v1/problems/{problem_id}/acknowledgement", summary="Acknowledge a problem")
def acknowledge(
    log: TheProblems,
    rules: TheRules,
    viewer: TheViewer,
    problem_id: str,
    said: AcknowledgementRequest,
) -> ProblemEntry:
    policy.require_manages_problems(viewer)
    problem = log.acknowledge(problem_id, policy.signature(viewer), said.note)
    return entry_of(problem, rules.rules, viewer)


@routes.post("/problems/{problem_id}", include_in_schema=False)
def acknowledge_form(
    log: TheProblems, rules: TheRules, viewer: TheViewer, problem_id: str, form: Form
) -> Response:
    acknowledge(log, rules, viewer, problem_id, AcknowledgementRequest(form.get("note", "")))
    return RedirectResponse(links.problem(problem_id), 303)


@routes.get("/api/v1/silences", summary="The silences in force")
def silences(log: TheProblems, viewer: TheViewer) -> list[Silence]:
    policy.require_manages_problems(viewer)
    # With no server, nothing has read the store yet.
    log.current()
    return sorted(log.silences(), key=lambda each: each.until)


@routes.post("/api/v1/silences", summary="Silence a rule or a subject for a time")
def silence(
    log: TheProblems, rules: TheRules, viewer: TheViewer, wanted: SilenceRequest
) -> SilenceResult:
    policy.require_manages_problems(viewer)
    by = policy.signature(viewer)
    return add_silence(
        log, rules.rules, wanted.rule, wanted.subject, wanted.seconds, by, wanted.note
    )


@routes.delete("/api/v1/silences/{silence_id}", summary="End a silence")
def end_silence(log: TheProblems, viewer: TheViewer, silence_id: str) -> None:
    policy.require_manages_problems(viewer)
    log.end_silence(silence_id)


@routes.post("/silences", include_in_schema=False)
def silence_form(log: TheProblems, rules: TheRules, viewer: TheViewer, form: Form) -> Response:
    policy.require_manages_problems(viewer)
    if silence_id := form.get("end"):
        end_silence(log, viewer, silence_id)
    else:
        # A problem's page has both fields, and lets the admin widen the silence to all of either.
        asked = {name: form.get(name) for name in ("rule", "subject") if form.get("every") != name}
        with about_field("for"):
            seconds = parse_length(form.get("for", ""))
        silence(
            log, rules, viewer, SilenceRequest(**asked, seconds=seconds, note=form.get("note", ""))
        )
    problem_id = form.get("problem")
    return RedirectResponse(links.problem(problem_id) if problem_id else "/problems#silences", 303)
