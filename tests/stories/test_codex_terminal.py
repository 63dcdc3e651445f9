"""Someone runs plain `codex`, in a real terminal."""

import asyncio
import subprocess

import pytest

from harness.programs import Gate
from harness.waiting import eventually
from harness.world import CODEX

OPEN_QUESTION = "1 question"


class Tui:
    def __init__(self, tmux, world):
        self._command, self._env = [tmux, "-S", str(world.root / "tmux")], world.codex.env

    def tmux(self, *arguments):
        env = self._env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        return subprocess.run(
            [*self._command, *arguments], env=env, capture_output=True, text=True
        ).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    async def shows(self, text):
        await eventually(lambda: text in self.screen(), self.screen, patience=60)

    async def type(self, line):
        self.tmux("send-keys", "-l", line)
        await self.shows(line)
        await asyncio.sleep(0.5)  # an Enter that follows at once is taken as part of a paste
        self.tmux("send-keys", "Enter")


@pytest.fixture
async def tui(world, tmux):
    world.codex.configure(tail=f'[projects."{world.project}"]\ntrust_level = "trusted"')
    world.add_skill()
    await world.start(world.telegram, world.slack, process=True)
    tui = Tui(tmux, world)
    tui.tmux("new-session", "-d", "-x", "160", "-y", "60", "-c", str(world.project), str(CODEX))
    await tui.shows("OpenAI Codex")
    yield tui
    tui.tmux("kill-server")


async def test_a_night_from_the_tui_to_both_chats_and_back(world, tui):
    async def busy():
        return [t["state"] for t in (await world.ask("status"))["threads"]] == ["progressing"]

    async def turn_ends():
        for chat in world.chats:
            await chat.expect("t1", "ended its turn")

    await tui.type("@escalate touch pushed.txt ;; @hang now")
    pages = [await chat.expect("needs your approval", "touch pushed.txt") for chat in world.chats]
    await tui.shows("Would you like to run")

    await pages[1].press("Approve")
    await world.expect_sent("answer")
    for page in pages:
        await page.expect_closed("Approved by")
    await eventually(lambda: "Would you like to run" not in tui.screen(), tui.screen)
    await eventually((world.project / "pushed.txt").exists)

    await world.telegram.command("steer t1 stale_progress")
    await world.expect_write("stale_progress")
    await world.telegram.expect("steer t1")
    await tui.shows("Threadwarden steer")
    await turn_ends()

    await tui.type("@hang again")
    await eventually(busy)
    await world.slack.command("handoff t1 careful-tests")
    for chat in world.chats:
        await chat.expect("has a handoff held")
    await world.slack.fake.slash("/approve-handoff t1 user_request")
    await world.expect_write("Skill: careful-tests")
    await world.slack.expect("approve-handoff t1")
    await turn_ends()

    await tui.type("@hang for good")
    await eventually(busy)
    await world.slack.fake.slash("/abort t1 explicit_abort")
    await world.slack.expect("abort t1", "delivered")
    await tui.shows("interrupted")


async def test_a_mid_turn_question_and_a_plan_are_answered_from_chat(world, tui):
    async def everywhere(*phrases):
        return [await chat.expect(*phrases) for chat in world.chats]

    await tui.type("@ask Keep the old table ;; @wait now")
    question, _ = await everywhere("needs your input", "Keep the old table")
    await tui.shows(OPEN_QUESTION)
    gate = Gate(world.root / "gate")
    world.model.react("questionItemId", gate.step)

    await question.press("No")
    await world.expect_sent("answer")
    await eventually(lambda: OPEN_QUESTION not in tui.screen(), tui.screen)
    gate.open()
    await everywhere("ended its turn")

    await tui.type("/plan @plan Drop the old table")
    _, plan = await everywhere("has a plan", "Drop the old table")
    await plan.press("Approve")
    await world.expect_sent("answer")
    await everywhere("ended its turn")
    mode = await world.owner.rpc.call(
        "thread/resume", threadId=(await world.ask("status"))["threads"][0]["threadId"]
    )
    assert mode["collaborationMode"]["mode"] == "default"
