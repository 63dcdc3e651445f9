"""What an agent may not do, whatever the locks and the grant say."""

from ...supervisor.commands import Caller, Command, Verb
from ...supervisor.pages import Page, PageKind
from ...supervisor.requests import RequestKind
from ...supervisor.step import Step
from ...supervisor.vocabulary import ErrorCode
from ...supervisor.watch import Watch
from .denial import Denied, unauthorized
from .identity import Peer

# Codex can put these approvals in the shape of a question.
_APPROVALS_AS_QUESTIONS = ("mcp_tool_call_approval", "skill_mcp_dependency_install")


def answerable(watch: Watch, page: Page) -> bool:
    """Only a plain question. A tool's form, or a prompt on a screen, may be an approval."""
    request = page.cause.request
    if request is None or request.kind not in (RequestKind.INPUT, RequestKind.QUESTION):
        return False
    disguised = any(each.id.startswith(_APPROVALS_AS_QUESTIONS) for each in request.questions)
    unread = page.cause.withheld or watch.source.inferred
    return not (request.secret or request.keyboard_only or disguised or unread)


def require_allowed(step: Step, peer: Peer, caller: Caller, command: Command) -> None:
    watch = step.watch
    if not caller.user:
        raise unauthorized(f"unknown_{peer.channel}_caller")
    if peer.may_be(watch):
        raise unauthorized("own_thread", handle=watch.handle)
    if step.person_present:
        raise Denied(ErrorCode.NOT_WARRANTED, "person_present", handle=watch.handle)
    pages = [page for page in watch.pages.values() if not page.settled]
    if command.verb is Verb.ANSWER:
        page = next((page for page in pages if page.id == command.page), None)
        if page and not answerable(watch, page):
            raise unauthorized("for_a_person", handle=watch.handle)
    # It would send the held message, or pass over work that a person is to judge.
    held = watch.holds or any(page.cause.kind is PageKind.REVIEW for page in pages)
    if command.verb is Verb.CONTINUE and held and not watch.running:
        raise unauthorized("for_a_person", handle=watch.handle)
