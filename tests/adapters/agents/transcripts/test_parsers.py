"""What the records of each agent mean."""

import copy
import json
import uuid

import pytest

from threadwarden.adapters.agents.transcripts.claude import ClaudeParser
from threadwarden.adapters.agents.transcripts.codex import CodexParser
from threadwarden.supervisor.model import observations as seen

from harness import transcripts as t

FEEDBACK = t.user("Stop hook feedback:\nDid you run the linter?", isMeta=True)
HOOKS_RAN = t.system("stop_hook_summary")


def read(parser, *records):
    return [told for record in records for told in parser.feed(record)] + parser.settle()


def only(kind, told):
    return [observation for observation in told if isinstance(observation, kind)]


def endings(told):
    return [(e.turn.id, e.turn.status, e.turn.last_words) for e in only(seen.TurnEnded, told)]


def test_a_codex_turn_is_told_as_it_goes():
    usage = {"total_token_usage": {"total_tokens": 30}, "last_token_usage": {"total_tokens": 10}}
    told = read(
        CodexParser(),
        t.meta(),
        t.message("user", "# AGENTS.md instructions for /code/shop"),
        *t.started("a"),
        *t.ran("cat cart.py | head"),
        *t.ran("pytest -q", "Process exited with code 1"),
        t.event("token_count", info=usage),
        t.event("thread_name_updated", thread_name="cart"),
        *t.completed("a", "Done."),
    )
    assert told[0] == seen.TurnStarted("a") and len(only(seen.PersonSpoke, told)) == 1
    commands = [(a.doing.name, a.failed) for a in only(seen.Activity, told) if a.ends_command]
    assert commands == [("READ", False), ("TESTED", True)]
    assert seen.TokensUsed(30, 10) in told and seen.Renamed("cart") in told
    assert endings(told) == [("a", "completed", "Done.")] and told[-1].turn.acted


def chunk(command, output):
    head = f"Chunk ID: {uuid.uuid4().hex}\nWall time: 0.1 seconds\nProcess exited with code 1"
    return t.ran(command, f"{head}\nOutput:\n{output}")


@pytest.mark.parametrize(
    ("parser", "run"),
    [
        (CodexParser, chunk),
        (CodexParser, lambda command, output: t.scripted(command, output, code=1)),
        (ClaudeParser, lambda command, output: t.used(command, output=output)),
    ],
)
def test_two_calls_are_the_same_if_they_asked_and_got_the_same(parser, run):
    runs = [("make", "2 failed in 1.2s"), ("make", "2 failed in 3.4s"), ("make", "1 failed")]
    records = [record for given in [*runs, ("tox", "1 failed")] for record in run(*given)]
    calls = [a.call for a in only(seen.Activity, read(parser(), *records)) if a.call]
    assert [call.text for call in calls] == ["make", "make", "make", "tox"]
    assert [calls.count(call) for call in calls] == [2, 2, 1, 1]


def test_a_wait_for_a_command_that_still_runs_is_no_finished_call():
    running = "Process running with session ID 7"
    poll = t.item("function_call", name="write_stdin", call_id="c", arguments='{"session_id": 7}')
    told = read(CodexParser(), *t.ran("make", running), poll, t.ran("", "")[1])
    assert [a.call for a in only(seen.Activity, told)] == [None] * 4


@pytest.mark.parametrize(
    ("info", "failure"),
    [
        ("usage_limit_exceeded", "usage_limit"),
        ("internal_server_error", "server"),
        ({"response_too_many_failed_attempts": {"http_status_code": 429}}, "rate_limit"),
        ({"http_connection_failed": {"http_status_code": None}}, "connection"),
        ("something_new", "other"),
    ],
)
def test_a_codex_failure_has_its_class_and_id_even_when_read_alone(info, failure):
    error = {"message": "No luck", "codex_error_info": info}
    told = read(CodexParser(), t.event("task_complete", turn_id="a", error=error))
    assert endings(told) == [("a", "failed", "No luck")] and told[-1].turn.failure == failure


def test_what_a_polled_command_prints_is_progress():
    def poll(output):
        result = json.dumps({"session_id": 7, "output": output})
        return t.item("custom_tool_call_output", call_id="c", output=[{"text": result}])

    told = read(CodexParser(), *t.started("a"), poll(""), poll("Compiling"))
    assert told.count(seen.Activity(seen.Doing.PRINTING)) == 1


def test_a_parser_that_starts_mid_turn_learns_the_turns_id():
    told = read(CodexParser(), *t.ran("make"), t.event("turn_aborted", turn_id="a"))
    assert endings(told) == [("a", "interrupted", "")]
    stopped = t.user([{"type": "text", "text": "[Request interrupted by user for tool use]"}])
    assert endings(read(ClaudeParser(), *t.used("make"), stopped)) == [("p1", "interrupted", "")]
    parser = ClaudeParser()
    parser.join("p7")
    assert endings(read(parser, t.assistant("Done."))) == [("p7", "completed", "Done.")]


@pytest.mark.parametrize("envelope", [True, False])
def test_old_codex_formats_end_on_a_message_that_no_call_follows(envelope):
    records = [
        t.message("user", "<environment_context>\n<cwd>/code/shop</cwd>"),
        t.message("user", "Fix it"),
        *[t.event("user_message", message="Fix it")] * envelope,
        t.message("assistant", "I will look."),
        *t.ran("make"),
        t.message("assistant", "Fixed."),
        t.message("user", "Thanks"),
        *[t.event("user_message", message="Thanks")] * envelope,
        t.message("assistant", "One moment."),
        *t.ran("make"),
    ]
    records = records if envelope else [record["payload"] for record in records]
    told = read(parser := CodexParser(), *records)
    assert [words for _, _, words in endings(told)] == ["Fixed."]
    assert (parser.turns, parser.turn.status, parser.cwd) == (2, "running", "/code/shop")
    assert told == read(CodexParser(), *records)


def test_work_after_a_seeming_end_is_told_under_a_new_id_and_not_counted():
    first = read(parser := ClaudeParser(), t.user("Fix it"), t.assistant("I will look.", None))
    second = read(parser, *t.used("make"), t.assistant("Fixed."))
    assert endings(first)[0][0] != endings(second)[0][0]
    assert (parser.turns, only(seen.PersonSpoke, second)) == (1, [])


def test_stop_hook_feedback_is_no_turn_and_keeps_the_real_answer():
    remark = "The hook fired as a false positive."
    claude = [t.user("Why?"), t.assistant("Because."), FEEDBACK, HOOKS_RAN, t.assistant(remark)]
    codex = [
        *t.started("p1"),
        t.message("assistant", "Because."),
        t.message("user", '<hook_prompt hook_run_id="1">Did you?</hook_prompt>'),
        *t.completed("p1", remark),
    ]
    for parser, records in ((ClaudeParser(), claude), (CodexParser(), codex)):
        told = read(parser, *records)
        assert endings(told) == [("p1", "completed", "Because.")]
        assert parser.turns == len(only(seen.PersonSpoke, told)) == 1

    read(parser := ClaudeParser(), *claude[:2])  # a slow hook, which speaks after we gave up
    assert endings(read(parser, *claude[2:])) == []
    told = read(ClaudeParser(), *claude[:4], *t.used("ruff check --fix"), t.assistant("Linted."))
    assert endings(told) == [("p1", "completed", "Because.\n\nLinted.")]


def test_an_ending_is_not_told_while_a_persons_message_is_queued():
    start = [t.user("Fix it"), t.queue("enqueue", "Then push"), t.assistant("Done."), HOOKS_RAN]
    taken_up = [t.queue("dequeue"), t.user("Then push", "p2"), t.assistant("Pushed.")]
    assert endings(read(ClaudeParser(), *start)) == []
    assert endings(read(ClaudeParser(), *start, *taken_up)) == [("p2", "completed", "Pushed.")]
    assert endings(read(ClaudeParser(), *start, t.queue("popAll"))) == [
        ("p1", "completed", "Done.")
    ]


def test_an_agent_waits_for_its_background_work_whose_notice_is_no_persons():
    launch = t.used("make", toolUseResult={"backgroundTaskId": "b1"})
    notice = "<task-notification>\n<task-id>b1</task-id>"
    first = [t.user("Build"), *launch, t.queue("enqueue", notice), t.assistant("Building.")]
    told = read(ClaudeParser(), *first, t.user(notice, "p2"), t.assistant("Built."))
    assert [ended.turn.waits for ended in only(seen.TurnEnded, told)] == [True, False]
    assert len(only(seen.PersonSpoke, told)) == 1


def test_a_scheduled_wake_up_is_a_turn_and_no_persons():
    woken = [t.queue("enqueue", "Check"), t.queue("dequeue")]
    woken += [t.user("Check", "p2", isMeta=True, promptSource="system"), t.assistant("Green.")]
    told = read(ClaudeParser(), *woken)
    assert endings(told) == [("p2", "completed", "Green.")] and not only(seen.PersonSpoke, told)


@pytest.mark.parametrize("refused", [True, False])
def test_claude_plans_until_its_plan_is_approved(refused):
    call = {"type": "tool_use", "id": "t", "name": "ExitPlanMode", "input": {"plan": "Mend it"}}
    prompt = t.user("Plan", permissionMode="plan")
    read(parser := ClaudeParser(), prompt, t.assistant([call], "tool_use"))
    assert [(r.kind, r.text) for r in parser.turn.requests.values()] == [("plan", "Mend it")]

    result = t.user([{"type": "tool_result", "tool_use_id": "t", "is_error": refused}])
    assert read(parser, result, t.assistant("Done."))[-1].turn.planning is refused


def test_local_commands_and_synthetic_replies_are_no_turns_but_a_skill_is():
    local = [
        t.user("<local-command-caveat>Caveat</local-command-caveat>", isMeta=True),
        t.user("<command-name>/exit</command-name>"),
        t.user("<local-command-stdout>Bye!</local-command-stdout>"),
        t.assistant("No response requested.", "stop_sequence", "<synthetic>"),
        t.user("This session is being continued", isCompactSummary=True),
    ]
    assert read(parser := ClaudeParser(), *local) == []
    skill = [t.user("<command-message>tidy</command-message>"), t.user("Tidy up", isMeta=True)]
    assert endings(read(parser, *skill, t.assistant("Tidy."))) == [("p1", "completed", "Tidy.")]


@pytest.mark.parametrize(
    ("code", "words", "failure"),
    [
        ("server_error", "API Error: 529", "server"),
        ("rate_limit", "API Error: Request rejected (429)", "rate_limit"),
        ("rate_limit", "You've hit your limit · resets 3pm", "usage_limit"),
        ("authentication_failed", "Please run /login", "login"),
        ("invalid_request", "Prompt is too long", "context_window"),
        (None, "API Error: Connection error.", "connection"),
        ("account_on_hold", "API Error: 400", "account"),
        ("cloud_credential_error", "The request timed out", "login"),
        ("server_error", "API Error: Connection error.", "connection"),
        ("unknown", "API Error: 400", "other"),
    ],
)
def test_a_claude_api_error_fails_the_turn(code, words, failure):
    error = t.assistant(words, "stop_sequence", "<synthetic>", isApiErrorMessage=True, error=code)
    told = read(ClaudeParser(), t.user("Fix it"), error)
    assert endings(told) == [("p1", "failed", words)] and told[-1].turn.failure == failure


def test_claude_counts_a_messages_tokens_once_and_keeps_the_owners_title():
    parts = [t.assistant("So", None, usage={"input_tokens": 9, "output_tokens": n}) for n in (1, 5)]
    titles = [t.claude("custom-title", customTitle="cart"), t.claude("ai-title", aiTitle="A fix")]
    read(parser := ClaudeParser(), t.user("Fix it"), *parts, *titles)
    assert (parser.tokens, parser.title) == (14, "cart")


def test_helpers_are_not_supervised_and_do_not_end_their_parents_turn():
    read(reviewer := CodexParser(), t.meta(source={"subagent": {"other": "guardian"}}))
    side = [t.user("Look", isSidechain=True), t.assistant("Found.", isSidechain=True)]
    read(sub_agent := ClaudeParser(), *side)
    assert endings(read(parent := ClaudeParser(), t.user("Fix it"), *side)) == []
    assert (reviewer.supervised, sub_agent.supervised, parent.supervised) == (False, False, True)


def spoiled(value):
    """Copies with one field, at any depth, of a wrong type."""
    yield from (None, 7, True, "x\ud83d", [], [[None]], {}, {"type": {}})
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for wrong in spoiled(value[key]):
                changed = copy.copy(value)
                changed[key] = wrong
                yield changed


def test_no_wrong_shape_stops_a_parser():
    error = {"message": "No", "codex_error_info": {"a": {"http_status_code": 1}}}
    records = [
        *(t.meta(), *t.codex_turn("a", "Hi"), *t.ran("ls"), t.event("task_complete", error=error)),
        *(*t.started("b"), *t.scripted("ls")),
        *(t.event("token_count", info={"total_token_usage": {"total_tokens": 1}}), t.user("Hi")),
        *(*t.used("ls"), t.assistant("Hi", usage={"input_tokens": 1}), t.queue("enqueue", "Hi")),
        *(HOOKS_RAN, t.claude("attachment", attachment={"type": "queued_command", "prompt": "Hi"})),
    ]
    for parser in (CodexParser(), ClaudeParser()):
        for record in records:
            read(parser, *(r for r in spoiled(record | {"timestamp": ""}) if isinstance(r, dict)))
        assert read(parser, {"type": "from_the_future"}) == []
