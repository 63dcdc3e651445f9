"""A Codex thread as its owner drives it."""

import asyncio
import json

from harness.waiting import PATIENCE, eventually

# From code mode a command lets a steer pass. With this model's plain tools, the steer waits.
PLAIN_TOOLS = "gpt-5.5"


def ask_and_wait(text):
    """With the tool that holds the turn up. `@ask` lets it go on."""
    options = [{"label": word, "description": word} for word in ("Yes", "No")]
    question = {"id": "q1", "header": "Question", "question": text, "options": options}
    return f"@tool request_user_input {json.dumps({'questions': [question]})}"


class Thread:
    def __init__(self, world, thread_id, cwd):
        self.world, self.id, self.cwd = world, thread_id, cwd
        self.handle = self.turn = None
        self._since = 0

    async def call(self, method, **params):
        return await self.world.owner.rpc.call(method, threadId=self.id, **params)

    async def event(self, wanted):
        """The first event of this thread, since its last prompt, that is wanted."""

        def matches(event):
            return event.get("params", {}).get("threadId") == self.id and wanted(event)

        return await asyncio.wait_for(self.world.owner.wait_for(matches, self._since), PATIENCE)

    async def prompt(self, script, plan=False):
        owner = self.world.owner
        plan |= "@tool request_user_input " in script  # which Codex refuses in any other mode
        mode = await owner.plan_mode(self.id) if plan else {}
        self._since = len(owner.events)
        self.turn = await owner.prompt(self.id, script, **mode)

    async def run(self, script, plan=False):
        """A whole turn."""
        await self.prompt(script, plan)
        return await self.ended()

    async def work(self, script="@hang"):
        """Start a turn, and wait until the model has it and the bot has seen it."""
        before = len(self.world.model.requests)
        await self.prompt(script)
        await eventually(lambda: len(self.world.model.requests) > before)
        if self.world.bot_runs and self.handle:
            await self.expect_status(taskId=self.turn)
            if self.world.daemon:  # Codex may call the model before it tells of the message
                watch = self.world.daemon.bot.engine.watches[self.handle]
                await eventually(lambda: watch.turn.person_messages, lambda: watch.turn)

    async def ended(self):
        event = await self.event(lambda event: event["method"] == "turn/completed")
        return event["params"]["turn"]

    async def request(self):
        return await self.event(lambda event: "id" in event)

    async def answer_at_keyboard(self, **result):
        await self.world.owner.rpc.answer((await self.request())["id"], result)

    async def interrupt(self):
        await self.call("turn/interrupt", turnId=self.turn)
        await self.ended()

    async def running_commands(self):
        return (await self.call("thread/backgroundTerminals/list"))["data"]

    async def status(self):
        threads = (await self.world.ask("status"))["threads"]
        return next((thread for thread in threads if thread["threadId"] == self.id), None)

    async def expect_status(self, **fields):
        last = None

        async def reached():
            nonlocal last
            last = await self.status()
            return last and all(last[name] == value for name, value in fields.items())

        await eventually(reached, lambda: f"{fields} in {last}")
        self.handle = last["handle"]
        return last

    async def expect_state(self, state):
        return await self.expect_status(state=state)
