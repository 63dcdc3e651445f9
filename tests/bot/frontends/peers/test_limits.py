"""Cases that a scripted agent cannot bring about."""

import pytest

from threadwarden.bot.frontends.peers import service
from threadwarden.bot.frontends.peers.identity import Peer
from threadwarden.bot.frontends.peers.tools import Denied
from threadwarden.supervisor.model.commands import Command
from threadwarden.supervisor.model.enums import Source
from threadwarden.supervisor.model.pages import Cause, Page, PageKind
from threadwarden.supervisor.model.requests import Question, Request, RequestKind
from threadwarden.supervisor.model.verbs import Verb
from threadwarden.supervisor.model.watch import Grant, Watch

PEER = Peer("mcp", thread="its-own", pids=(70, 1), cwd="/code/desk")
PLAIN = Question("q1", "Which?")


def refusal(command, cause=None, cwd="/code/shop", **facts):
    pages = {"key": Page("p1", cause)} if cause else {}
    watch = Watch("t1", "gateway:local", "another", cwd, Grant(0), pages=pages, **facts)
    try:
        service.require_allowed(watch, PEER, PEER.caller([watch]), command)
    except Denied as denied:
        return denied.why
    return None


@pytest.mark.parametrize(
    ("kind", "question", "source", "why"),
    [
        (RequestKind.INPUT, PLAIN, Source.CODEX, None),
        (RequestKind.INPUT, Question("q1", "Password?", secret=True), Source.CODEX, "for_a_person"),
        (RequestKind.INPUT, Question("mcp_tool_call_approval_1", ""), Source.CODEX, "for_a_person"),
        (RequestKind.FORM, PLAIN, Source.CODEX, "for_a_person"),
        (RequestKind.INPUT, PLAIN, Source.TMUX, "for_a_person"),
    ],
)
def test_only_a_plain_question_may_be_answered(kind, question, source, why):
    request = Request("key", kind, "another", questions=(question,))
    cause = Cause("key", PageKind.INPUT, 0, request=request)
    assert refusal(Command(Verb.ANSWER, page="p1"), cause, source=source) == why


def test_work_that_needs_review_is_not_continued():
    assert refusal(Command(Verb.CONTINUE), Cause("key", PageKind.REVIEW, 0)) == "for_a_person"


@pytest.mark.parametrize(
    ("facts", "why"),
    [
        ({"source": Source.CLAUDE_CODE, "pid": 70}, "own_thread"),  # a new id, after `/clear`
        ({"source": Source.CLAUDE_CODE, "pid": 71, "cwd": "/code/desk"}, None),
        ({"source": Source.TMUX, "pid": 71, "cwd": "/code/desk"}, "own_thread"),
        ({"source": Source.CODEX, "pid": 70}, None),  # all of a daemon's threads share it
    ],
)
def test_an_agent_is_also_known_by_its_process_or_its_terminal(facts, why):
    assert refusal(Command(Verb.STEER), **facts) == why


@pytest.mark.parametrize(("thread", "user"), [("t1", "t1"), ("t11", "")])
def test_a_token_that_was_issued_to_no_known_thread_only_reads(thread, user):
    watch = Watch("t1", "gateway:local", "its-own", "/code/shop", Grant(0))

    assert Peer("a2a", "planner", thread).caller([watch]).user == user
