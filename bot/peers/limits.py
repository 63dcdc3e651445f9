"""What an agent may not do, whatever the locks and the grant say. The gates refuse more."""

from ...supervisor import gates
from ...supervisor.commands import Caller, Command, Verb
from ...supervisor.pages import Page, PageKind
from ...supervisor.requests import RequestKind
from ...supervisor.step import Step
from ...supervisor.vocabulary import Action, Refusal
from ...supervisor.watch import Watch
from .denial import unauthorized
from .identity import Peer

# Codex can put these approvals in the shape of a question.
_APPROVALS_AS_QUESTIONS = ("mcp_tool_call_approval", "skill_mcp_dependency_install")


def _is_plain_question(watch: Watch, page: Page) -> bool:
    """A tool's form, or a prompt on a screen, may be an approval."""
    request = page.cause.request
    if request is None or request.kind not in (RequestKind.INPUT, RequestKind.QUESTION):
        return False
    disguised = any(each.id.startswith(_APPROVALS_AS_QUESTIONS) for each in request.questions)
    return not (request.secret or disguised or page.cause.withheld or watch.source.inferred)


def answerable(step: Step, page: Page) -> bool:
    """Whether the page is one that an agent may answer."""
    try:
        gates.require_a_person_where_due(step, Command(Verb.ANSWER), page)
    except Refusal:
        return False
    return Action.ANSWER in page.offers and _is_plain_question(step.watch, page)


def require_allowed(watch: Watch, peer: Peer, caller: Caller, command: Command) -> None:
    if not caller.user:
        raise unauthorized(f"unknown_{peer.channel}_caller")
    if peer.may_be(watch):
        raise unauthorized("own_thread", handle=watch.handle)
    for page in watch.pages.values():
        decides = page.id == command.page and not _is_plain_question(watch, page)
        passes_over = command.verb is Verb.CONTINUE and page.cause.kind is PageKind.REVIEW
        if (decides or passes_over) and not page.settled:
            raise unauthorized("for_a_person", handle=watch.handle)
