"""What is left to a person: another agent may not do it, whatever the locks and the grant say."""

from .. import breaches
from ..model.commands import Command
from ..model.enums import Action, ErrorCode, Refusal, TurnStatus
from ..model.pages import Page, PageKind
from ..model.requests import RequestKind
from ..model.step import Step
from ..model.verbs import Verb
from ..model.watch import Watch
from ..reading.reader import read_ending

# Codex can put these approvals in the shape of a question.
_APPROVALS_AS_QUESTIONS = ("mcp_tool_call_approval", "skill_mcp_dependency_install")


def may_answer(step: Step, page: Page) -> bool:
    try:
        require_a_person_where_due(step, Command(Verb.ANSWER), page)
    except Refusal:
        return False
    return Action.ANSWER in page.offers and _is_plain_question(step.watch, page)


def settles_for_a_person(watch: Watch, command: Command) -> bool:
    """Whether the command would decide, or pass over, a page that waits for a person."""
    return any(
        (page.id == command.page and not _is_plain_question(watch, page))
        or (command.verb is Verb.CONTINUE and page.cause.kind is PageKind.REVIEW)
        for page in watch.pages.values()
        if not page.settled
    )


def require_a_person_where_due(step: Step, command: Command, page: Page | None) -> None:
    """Refuse a command that would approve something, outright or by letting the agent go on."""
    watch, verb, request = step.watch, command.verb, page and page.cause.request
    goes_on = verb in (Verb.ANSWER, Verb.CONTINUE)
    if (
        command.renew
        or verb is Verb.APPROVE_HANDOFF
        or (verb is Verb.ANSWER and request and request.deniable)
        or (verb is Verb.CONTINUE and watch.holds)  # it would send what is held
        or (goes_on and _going_on_approves(watch))
    ):
        raise Refusal(ErrorCode.NOT_WARRANTED, "person_only")
    if goes_on and not watch.running and breaches.wanted_job(step):
        raise Refusal(ErrorCode.NOT_WARRANTED, "not_looked_at")


def _going_on_approves(watch: Watch) -> bool:
    """Whether going on would be a yes to a plan, a breach, a stub, damage or something risky."""
    said = [question.text for r in watch.requests.values() for question in r.questions]
    if watch.turn and watch.turn.status is TurnStatus.COMPLETED:
        said.append(watch.turn.last_words)
    return (
        any(request.kind is RequestKind.PLAN for request in watch.requests.values())
        # A gateway knows of a node's breach only by its page.
        or any(page.cause.kind is PageKind.BREACH for page in watch.pages.values())
        or any(page.cause.caveat and page.cause.caveat.grave for page in watch.pages.values())
        or any(read_ending(text).danger for text in said)
    )


def _is_plain_question(watch: Watch, page: Page) -> bool:
    """Whether the page surely asks for no approval, as a tool's form or a screen's prompt may."""
    request = page.cause.request
    if request is None or request.kind not in (RequestKind.INPUT, RequestKind.QUESTION):
        return False
    disguised = any(each.id.startswith(_APPROVALS_AS_QUESTIONS) for each in request.questions)
    return not (request.secret or disguised or page.cause.withheld or watch.source.inferred)
