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
    """A yes to something risky is an approval by another name."""
    request = page and page.cause.request
    goes_on = command.verb in (Verb.ANSWER, Verb.CONTINUE)
    has_a_plan = any(each.kind is RequestKind.PLAN for each in step.watch.requests.values())
    approves = (command.verb is Verb.ANSWER and request and request.deniable) or (
        goes_on and has_a_plan
    )
    risky = goes_on and any(read_ending(text).danger for text in _put_to_us(step.watch))
    if approves or risky or command.renew or command.verb is Verb.APPROVE_HANDOFF:
        raise Refusal(ErrorCode.NOT_WARRANTED, "person_only")
    if command.verb is Verb.CONTINUE and step.watch.holds:  # it would send what is held
        raise Refusal(ErrorCode.NOT_WARRANTED, "person_only")
    # By its page, since a gateway has no more than that of a node's breach.
    if goes_on and any(page.cause.kind is PageKind.BREACH for page in step.watch.pages.values()):
        raise Refusal(ErrorCode.NOT_WARRANTED, "person_only")
    if goes_on and not step.watch.running and breaches.wanted_job(step):
        raise Refusal(ErrorCode.NOT_WARRANTED, "not_looked_at")


def _put_to_us(watch: Watch) -> list[str]:
    asked = [question.text for r in watch.requests.values() for question in r.questions]
    ended = watch.turn is not None and watch.turn.status is TurnStatus.COMPLETED
    return [*asked, watch.turn.last_words] if watch.turn and ended else asked


def _is_plain_question(watch: Watch, page: Page) -> bool:
    """A tool's form, or a prompt on a screen, may be an approval."""
    request = page.cause.request
    if request is None or request.kind not in (RequestKind.INPUT, RequestKind.QUESTION):
        return False
    disguised = any(each.id.startswith(_APPROVALS_AS_QUESTIONS) for each in request.questions)
    return not (request.secret or disguised or page.cause.withheld or watch.source.inferred)
