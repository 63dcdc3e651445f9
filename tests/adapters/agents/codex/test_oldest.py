"""One short night on the oldest Codex that is supported, with its own default model."""

from threadwarden.adapters.agents.installed import TESTED, packaged_codex, version_of

from harness.codex import owner_of
from harness.keyboard import leave


async def test_a_plan_a_question_an_approval_and_an_abort(world):
    world.codex.binary, chat = packaged_codex(), world.telegram
    assert await version_of(str(world.codex.binary)) == TESTED["codex"][-1]
    world.codex.configure(top="thread_unload_delay_secs = 0")
    world.model.react("Implement the plan.", "@ask Keep a copy? ;; @wait")
    world.model.react("questionItemId", "@escalate touch dropped ;; @say It is dropped.")
    world.model.react("[Threadwarden continue", "@hang")
    await world.codex.start()
    await world.start()

    async with owner_of(world.codex.endpoint) as world.owner:
        thread = await world.thread()
        await thread.prompt("@plan Drop the table", plan=True)
        for page, button in (("has a plan", "Approve"), ("a copy?", "No"), ("touch", "Approve")):
            await (await chat.expect(page)).press(button)
            await world.expect_sent("answer", delivery="delivered")
        ended = await chat.expect("ended its turn", "It is dropped.")
        assert (thread.cwd / "dropped").exists()
        await leave(thread)

        await ended.press("Continue")
        await world.expect_write("continue")
        await world.expect_sent("continue", delivery="delivered")
        await chat.command("abort t1 explicit_abort")
        await chat.expect("abort t1", ": delivered")
