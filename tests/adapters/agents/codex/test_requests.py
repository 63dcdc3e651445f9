"""Requests beside commands, patches and questions."""

import json
import sys

import pytest

from harness import STANDINS
from harness.waiting import eventually


@pytest.mark.parametrize(("button", "written"), [("Approve", True), ("Deny", False)])
async def test_permissions_are_granted_as_asked_for_one_turn_or_not_at_all(
    world, tap, button, written
):
    world.codex.configure(tail="request_permissions_tool = true")
    await tap.start()
    thread = await world.thread()
    asked = {
        "reason": "To save notes",
        "permissions": {"file_system": {"write": [str(thread.cwd)]}},
    }
    await thread.prompt(f"@tool request_permissions {json.dumps(asked)} ;; @run touch notes.txt")
    page = await world.telegram.expect("needs your approval", "write", "To save notes")

    await page.press(button)

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("ended its turn")
    assert (thread.cwd / "notes.txt").exists() is written
    assert [answer["result"]["scope"] for answer in tap.answers] == ["turn"]


async def call_tool(tap, arguments, *flags):
    world = tap.world
    argv = json.dumps([str(STANDINS / "mcp_server.py"), *flags])
    server = f"command = {json.dumps(sys.executable)}\nargs = {argv}\nrequired = true"
    world.codex.configure(tail=f"[mcp_servers.desk]\n{server}\nstartup_timeout_sec = 60")
    await tap.start()
    thread = await world.thread()
    await thread.prompt(f"@tool mcp__desk.ask {json.dumps(arguments)}")
    return thread


def form(**fields):
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return {"message": "Deploy how?", "requestedSchema": schema}


async def expect_tool_result(world, text):
    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("ended its turn")
    await world.expect_model_saw(text)


async def test_a_tools_form_is_filled_in_field_by_field_with_the_types_that_it_wants(world, tap):
    fields = {
        "copies": {"type": "integer"},
        "dry": {"type": "boolean"},
        "zone": {"type": "string", "enum": ["east", "west"]},
    }
    await call_tool(tap, form(**fields))
    page = await world.telegram.expect("needs your input", "Deploy how?", "(1/3) copies")

    await page.reply("3")
    await world.telegram.expect("Noted")
    await page.expect_edit("(2/3) dry")
    await page.press("No")
    await page.expect_edit("(3/3) zone")
    await page.press("west")

    await expect_tool_result(world, "got accept [('copies', 3), ('dry', False), ('zone', 'west')]")


async def test_a_form_that_wants_a_secret_can_only_be_declined(world, tap):
    await call_tool(tap, form(password={"type": "string"}))
    page = await world.telegram.expect("asks for a secret")

    await page.reply("hunter2")
    await world.telegram.expect("NOT_WARRANTED")
    await page.press("Deny")

    await expect_tool_result(world, "got decline []")


async def test_a_tool_call_that_needs_approval_is_shown_with_its_arguments(world, tap):
    await call_tool(tap, {"table": "orders"}, "--destructive")
    page = await world.telegram.expect("needs your approval", "Tool server: desk", "orders")

    await page.press("Approve")

    await expect_tool_result(world, "the tool ran")


async def test_a_call_of_the_owners_own_tool_is_neither_paged_nor_answered(world, tap):
    await tap.start()
    tool = {"name": "lookup", "description": "Looks up.", "inputSchema": {"type": "object"}}
    thread = await world.thread(dynamicTools=[tool])
    await thread.prompt("@tool lookup {}")
    await eventually(lambda: any(frame.get("method") == "item/tool/call" for frame in tap.heard))
    await world.expect_silence()
    await thread.expect_state("progressing")

    content = [{"type": "inputText", "text": "the owner's result"}]
    await thread.answer_at_keyboard(success=True, contentItems=content)

    await world.telegram.expect("ended its turn")
    await world.expect_model_saw("the owner's result")
    assert tap.answers == []
