"""A changed config, taken up by a bot that goes on running."""

import asyncio
import json
import os
import pty
import signal

from threadwarden.adapters.control_socket import ask_daemon

from harness import hooked
from harness.programs import Gate
from harness.shop import DONE, FIX, under_contract
from harness.waiting import eventually
from harness.world import EVERYTHING, PROGRAM
from standins import fake_telegram


async def reload(world):
    reply = await world.ask("reload")
    assert reply["ok"], reply
    await eventually(lambda: all(chat.listening() for chat in world.chats))


async def asking(world, name="fix-login", **where):
    thread = await world.thread(name, **where)
    await thread.prompt(f"@escalate touch {name}.txt ;; @hang")
    await thread.request()
    return thread


async def test_a_tightened_grant_holds_at_once_and_what_was_spent_stays_spent(world):
    await world.start()
    await asking(world, "first")
    first = await world.telegram.expect("first needs your approval")
    await first.press("Deny")
    await world.expect_sent("answer")
    await asking(world, "second")
    second = await world.telegram.expect("second needs your approval")

    world.configure(allow={"answer": 1})
    await reload(world)

    await second.expect_edit(buttons=["Approve", "Deny"])
    refused = await world.ask("abort", "t2", "user_request", "stop-0001")
    assert refused["error"]["details"]["causes"] == {"authorization": "not_granted"}
    grants = [thread["grant"]["remaining"] for thread in (await world.ask("status"))["threads"]]
    assert grants == [{"answer": 0}, {"answer": 1}]
    assert "reloaded" in [entry["event"] for entry in (await world.ask("log"))["entries"]]

    await world.telegram.command("reload")
    await world.telegram.expect("INVALID_ACTION")


async def test_a_check_that_is_replaced_while_it_runs_gives_no_verdict(world):
    began, gate = world.root / "began", Gate(world.root / "gate")
    check = f"touch {began}; {gate.command}"
    thread = await under_contract(world, allow={}, contract={"verify": [check]})
    await thread.run(f"{FIX} ;; {DONE}")
    await eventually(began.exists)

    world.configure(allow={}, rule={"contract": {"verify": ["false"], "sandbox": False}})
    await reload(world)
    gate.open()

    await world.telegram.expect("a check failed: false")


async def test_a_wrong_config_or_token_changes_nothing(world):
    await world.start()
    await asking(world)
    page = await world.telegram.expect("needs your approval")
    env = world.config_file.with_name(".env")

    for tokens, why in (("", "needs TELEGRAM_BOT_TOKEN"), ("1:wrong", "Telegram refused")):
        world.configure(allow={})
        env.write_text(f"TELEGRAM_BOT_TOKEN={tokens}\n")
        assert why in (await world.ask("reload"))["error"]["message"]
    world.configure(paging={"aftre": "1s"})
    result = await world.cli("reload")
    assert (result.code, "`after`" in result.err, "keeps the config" in result.err) == (2, 1, 1)

    world.configure()
    await page.press("Deny")
    await world.expect_sent("answer")


async def test_pages_follow_when_their_chat_is_replaced_and_then_moved(world):
    await world.start(world.slack)
    await asking(world, "shown")
    await world.slack.expect("shown needs your approval")
    await world.slack.fake.outage()
    await asking(world, "queued")
    await eventually(lambda: world.daemon.bot.pager.workers["slack"].problem)

    world.configure(world.telegram, excerpts=False)
    await reload(world)

    shown = await world.telegram.expect("shown needs your approval")
    queued = await world.telegram.expect("queued needs your approval")
    assert (shown.record["silent"], queued.record["silent"]) == (True, False)
    assert "touch" not in shown.text + queued.text

    world.telegram.chat_id = fake_telegram.GROUP
    world.configure(world.telegram)
    await reload(world)

    shown = await world.telegram.expect("shown needs your approval", "touch shown.txt")
    await world.telegram.expect("queued needs your approval")
    assert shown.record["chat"] == fake_telegram.GROUP
    await shown.press("Approve")
    await world.expect_sent("answer")
    await eventually((world.project / "shown.txt").exists)

    await world.slack.fake.outage(False)
    world.configure(world.telegram, world.slack)
    await reload(world)  # and Slack gets nothing stale


async def test_a_queued_page_loses_its_excerpt_and_a_struck_operator_is_refused(world):
    await world.start()
    await world.telegram.fake.fault("500", "sendMessage", times=1000)
    await asking(world)
    await eventually(lambda: world.daemon.bot.pager.workers["telegram"].problem)

    table = world.telegram.config(excerpts=False) | {"operators": [7]}
    world.configure(telegram=table)
    await reload(world)
    world.telegram.fake.mend()

    page = await world.telegram.expect("needs your approval")
    assert "touch" not in page.text
    await world.telegram.command("status")
    await world.telegram.expect(str(fake_telegram.OPERATOR), "operator")

    world.configure()
    await reload(world)
    await page.expect_edit("touch", buttons=["Approve", "Deny", "Abort"])


async def test_a_new_rule_takes_up_a_waiting_thread_and_lets_another_go(world):
    (other := world.root / "other").mkdir()
    await world.start()
    await asking(world, "old")
    old = await world.telegram.expect("old needs your approval")
    await asking(world, "new", cwd=other, watched=False)

    world.configure(watch=[{"cwd": other, "allow": EVERYTHING}])
    await reload(world)

    await old.expect_closed()
    await world.telegram.expect("new needs your approval")

    world.configure(watch=[{"cwd": world.root, "allow": EVERYTHING}])
    await reload(world)

    await (await world.telegram.expect("old needs your approval")).press("Approve")
    await world.expect_sent("answer")
    await eventually((world.project / "old.txt").exists)


async def test_a_hook_that_keeps_its_agent_waiting_outlasts_a_sighup(world):
    await hooked.start_bot(world, process=True)
    agent = hooked.Caller(world, env=hooked.PATIENT | {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    await agent.prompt()
    hook = await agent.ask("npm install")
    page = await world.telegram.expect("needs your approval")
    holder = (world.state_dir / "lease.json").read_text()

    world.configure(world.telegram, world.slack, web={"port": 0})
    world.process.send_signal(signal.SIGHUP)

    await eventually(lambda: "Restart to apply the change to [web]" in world.log(), world.log)
    await eventually(world.slack.listening)
    await page.press("Approve")
    assert (await hook.output())["hookSpecificOutput"]["decision"]["behavior"] == "allow"
    await world.expect_sent("answer")
    assert (world.state_dir / "lease.json").read_text() == holder
    result = await world.cli("reload", "--json")
    assert (result.code, result.json["needsRestart"]) == (1, ["[web]"])


async def test_the_locks_on_other_agents_follow_the_config(world):
    await hooked.start_bot(world, peers={"allow_write_controls": True})
    request = {"peer": {"channel": "mcp", "name": "x"}, "tool": "thread_status", "arguments": {}}

    async def locks():
        words = ["peer", json.dumps(request)]
        return (await asyncio.to_thread(ask_daemon, world.state_dir, words))["data"]["locks"]

    assert (await locks())["allow_write_controls"]
    world.configure()
    await reload(world)
    assert not (await locks())["allow_write_controls"]


async def test_closing_its_terminal_still_stops_the_bot(world):
    world.configure(telegram=None)
    ours, its = pty.openpty()
    world.process = await asyncio.create_subprocess_exec(
        PROGRAM, "run", env=world.env, stdin=its, stdout=its, stderr=asyncio.subprocess.DEVNULL
    )
    os.close(its)
    await eventually((world.state_dir / "control.sock").exists)

    os.close(ours)
    world.process.send_signal(signal.SIGHUP)

    await eventually(lambda: world.process.returncode == 0)
