"""What only Lark does: sends by `uuid`, tenant tokens, and frames on a long connection."""

import json
import logging
import sqlite3
import sys
from contextlib import closing

import pytest

from threadwarden.adapters.messages import Button, Card, Section
from threadwarden.adapters.store.outbox import Entry, Priority
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import load_config
from threadwarden.bot.setup.doctor import doctor

from harness.links import REPEAT, expect_link, posts
from harness.waiting import PATIENCE, eventually
from standins.fake_lark import BOT, DM, OPERATOR, SCOPES, UNJOINED
from standins.lark_wire import Frame


async def start_without_codex(world):
    world.configure(world.lark)
    await world.start_bot(attached=False)


def page(world, text, buttons=(), handle="t1"):
    """What the pager puts in the outbox, without the cost of a thread."""
    card = Card((Section(f"{handle} needs you", "title"), Section(text, "quote")), buttons)
    entry = Entry("lark", f"page:{text}", "page", Priority.URGENT, card, handle, text)
    world.daemon.bot.pager.put(entry)


async def times_muted(world):
    return str(await world.ask("log")).count("'muted'")


# ---- sending ----


async def test_a_page_with_an_unknown_result_arrives_once_and_unmarked(world, lark):
    await start_without_codex(world)

    for kinds in (["drop", "hang"], ["lose"], ["late_500", "busy"]):  # the later ones are replies
        for kind in kinds:
            await lark.fake.fault(kind, seconds=0.1)
        page(world, f"after {kinds}")

        assert not (await lark.expect(f"after {kinds}")).has(REPEAT)
        await world.settle()
    assert len(posts(lark)) == 8


async def test_pages_behind_one_in_doubt_are_not_taken_for_it(world, lark):
    await start_without_codex(world)
    await lark.fake.fault("late_502", times=1000)
    page(world, "first")
    await expect_link(world, lark, "HTTP 502", queued=1)

    for number in (2, 3, 4):
        page(world, f"later {number}", handle=f"t{number}")
    lark.fake.mend()

    await lark.expect("first")
    await lark.expect("3 pages at once", "later 2", "later 3", "later 4")


async def test_once_its_uuid_has_lapsed_a_page_in_doubt_is_repeated_with_a_mark(world, lark):
    world.clock.skipped = -7200
    await start_without_codex(world)
    await lark.fake.fault("hang", seconds=3600)
    page(world, "long ago")
    await lark.expect("long ago")
    await world.stop()
    world.clock.skipped = 0

    await world.start_bot(attached=False)

    await lark.expect(REPEAT, "long ago")


async def test_a_page_that_the_audit_refuses_goes_bare(world, lark):
    await start_without_codex(world)
    await lark.fake.fault("audit")

    page(world, "a phone number", ((Button("Approve", "key"),),))

    assert (await lark.expect("t1 needs you")).buttons == []


@pytest.mark.parametrize("known", [[], [OPERATOR], [OPERATOR, f"{OPERATOR}2"]])
async def test_an_id_that_lark_cannot_resolve_costs_no_page_and_no_other_mention(
    world, lark, known
):
    world.configure(lark, lark=lark.config(True) | {"operators": ["ou_left", *known]})
    await world.start_bot(attached=False)

    page(world, "kept", ((Button("Approve", "key"),),))

    arrived = await lark.expect("kept")
    assert (arrived.buttons, arrived.mentions) == (["Approve"], known)


@pytest.mark.parametrize("chat_id", [UNJOINED, "oc_mistyped"])
async def test_pages_for_a_wrong_chat_wait_for_a_config_that_works(world, lark, chat_id):
    lark.chat_id = chat_id
    await start_without_codex(world)
    page(world, "kept")
    await expect_link(world, lark, "Check `chat_id`", queued=1)
    await world.stop()

    lark.chat_id = DM
    await start_without_codex(world)

    assert (await lark.expect("kept")).record["chat_id"] == DM


async def test_the_fullest_card_fits_with_all_its_buttons(world, lark):
    await start_without_codex(world)
    buttons = tuple((Button(f"{number} {'語' * 30}", f"{number:024}"),) for number in range(60))

    page(world, "語" * 3100, buttons)

    assert len((await lark.expect("語" * 3100)).buttons) == 60


async def test_tokens_are_renewed_and_no_token_or_ticket_is_shown(world, lark, caplog):
    caplog.set_level(logging.DEBUG)
    await start_without_codex(world)
    await lark.fake.expire_tokens()
    page(world, "with a new token")
    await lark.expect("with a new token")
    await world.settle()
    assert [call.get("error") for call in posts(lark)] == [99991663, None]

    secret, lark.fake.app_secret = lark.fake.app_secret, "another"
    await lark.fake.disconnect()
    await expect_link(world, lark, "refused LARK_APP_ID or LARK_APP_SECRET")
    lark.fake.app_secret, lark.fake.most_links = secret, 0
    await expect_link(world, lark, "code 1000040350")

    shown = f"{caplog.text} {await world.ask('status')}"
    assert [value for value in (secret, *lark.fake.issued) if value in shown] == []


# ---- receiving ----


@pytest.mark.parametrize("new_ids", [False, True])
async def test_a_redelivered_command_runs_once(world, lark, new_ids):
    await start_without_codex(world)
    lark.fake.ack_timeout, lark.fake.new_ids_on_retry = 0.2, new_ids
    await lark.fake.lose_acks(2)

    await lark.command("mute 1h")

    await lark.expect("Every thread is muted")
    await eventually(lambda: lark.fake.all_confirmed)
    assert (len(lark.fake.deliveries) >= 3, await times_muted(world)) == (True, 1)


async def test_a_command_that_cannot_be_stored_is_not_acknowledged(world, lark, caplog):
    await start_without_codex(world)
    lark.fake.retry_delays = (0.1,) * 200
    with closing(sqlite3.connect(world.state_dir / "state.db", isolation_level=None)) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON inbox BEGIN SELECT RAISE(FAIL, 'x'); END")
        await lark.command("mute 1h")
        await eventually(lambda: "could not store a command" in caplog.text)
        db.execute("DROP TRIGGER full")

    await lark.expect("Every thread is muted")
    assert await times_muted(world) == 1


async def test_the_link_pings_joins_frames_outlives_garbage_and_comes_back(world, lark):
    lark.fake.ping_interval, lark.fake.frame_size, lark.fake.ack_timeout = 1, 7, PATIENCE
    await start_without_codex(world)
    part = {"type": "event", "message_id": "m", "sum": "2", "seq": "9"}

    for garbage in (b"\xff\xff", Frame(1, 1, 1, 1, part).encode(), b""):
        await lark.fake.send_raw(garbage)
    broken = {"header": {"event_type": "im.message.receive_v1"}, "event": {"message": 7}}
    for event in (b"\xff", b"[]", json.dumps(broken).encode()):
        assert (await lark.fake.offer(event))["ok"]
    await lark.command("日本語")

    await lark.expect("INVALID_ACTION", "日本語")
    await eventually(lambda: lark.fake.pings >= 2)
    assert lark.fake.links_opened == 1
    await lark.fake.disconnect()
    await lark.command("status")
    await lark.expect("0 threads watched")


async def test_a_group_may_talk_and_command_other_bots(world, lark):
    await start_without_codex(world)

    talk = await lark.fake.say("mute is what I would do")
    await lark.fake.say("mute 1h", parent=talk["message_id"])
    await lark.fake.say("/mute @ou_other")
    await lark.fake.say({"content": "/mute"}, kind="merge_forward")
    asked = await lark.fake.say("/status")
    assert (await lark.expect("0 threads watched")).record["parent_id"] == asked["message_id"]

    lark.fake.scopes = SCOPES[:-1]  # now it hears only what mentions it
    await lark.fake.say(f"status @{BOT}")
    await lark.expect("0 threads watched")


async def test_strangers_and_other_chats_change_nothing(world, lark, caplog):
    await start_without_codex(world)
    lark.fake.ack_timeout = PATIENCE
    page(world, "press me", ((Button("Approve", "key"),),))

    pressed = await (await lark.expect("press me")).press("Approve", user=lark.stranger)
    await lark.command("mute", user=lark.stranger)
    await lark.fake.say("mute", chat=DM)

    assert "only listed operators" in pressed["toast"]["content"]
    await lark.expect("only listed operators", f"Your id is {lark.stranger}")
    await eventually(lambda: f"ignored {OPERATOR} in {DM}" in caplog.text)
    assert await times_muted(world) == 0


async def test_rich_text_in_a_pages_thread_is_its_answer(world, lark):
    await world.start(lark)
    await (await world.thread()).prompt("@ask Where? ;; @hang")
    question = await lark.expect("Where?")
    first = [{"tag": "at", "user_id": f"@{BOT}"}, {"tag": "text", "text": " Vec<T> at "}]
    first += [{"tag": "a", "text": "a.example", "href": "http://a.example"}]
    second = [{"tag": "text", "text": "or ask "}, {"tag": "at", "user_id": "@ou_kim"}]

    await question.reply({"title": "", "content": [first, second]}, kind="post", in_thread=True)

    await lark.expect("answer t1", "delivered")
    await world.expect_model_saw("Vec<T> at a.example")
    await world.expect_model_saw("or ask @Kim")


# ---- setting up ----


@pytest.mark.parametrize(
    ("chat_id", "scopes", "level", "words"),
    [
        (DM, SCOPES, "ok", "the bot is in oc_operator"),
        (UNJOINED, SCOPES, "fail", "add the bot to that group"),
        (DM, (), "fail", "im:chat:readonly"),
    ],
)
async def test_doctor_names_the_fix_and_posts_nothing(
    world, lark, capsys, chat_id, scopes, level, words
):
    lark.chat_id, lark.fake.scopes = chat_id, scopes
    world.configure(lark)

    await doctor(load_config(str(world.config_file)))

    (line,) = [line for line in capsys.readouterr().out.splitlines() if words in line]
    assert line.startswith(level) and posts(lark) == []


async def test_a_missing_extra_names_its_install_command(world, lark, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.protobuf", None)

    with pytest.raises(ConfigError, match=r"pip install .*protobuf"):
        await start_without_codex(world)
