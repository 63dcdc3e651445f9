"""The board in real Chromium. Its scenes make one test, so that they share one browser."""

import json
import re
from dataclasses import dataclass, field

from playwright.async_api import expect

from threadwarden.adapters.catalog.records import CatalogError, Page
from threadwarden.adapters.chats.terminal import local_user
from threadwarden.supervisor.model.enums import Action

from harness.board import ANY_PORT, command, link
from harness.shop import make_shop
from harness.waiting import eventually

HOSTILE = "<img src=x onerror=alert(1)><b>&amp;\u202e"
AS_TEXT = r"<img src=x onerror=alert(1)><b>&amp;\u202e"


@dataclass
class Node:
    """A host of the catalog whose sessions the test can change."""

    host_id, own_id, kind, label = "node:attic", "attic", "node", "attic"
    names: list = field(default_factory=lambda: [HOSTILE, *(f"job {n}" for n in range(44))])
    offline: bool = False

    async def list(self, query):
        if self.offline:
            raise CatalogError("NODE_OFFLINE")
        names, start = ["old job"] if query.archived else self.names, int(query.cursor or 0)
        end = start + query.limit
        sessions = [{"threadId": name, "name": name} for name in names[start:end]]
        return Page(sessions=sessions, next_cursor=str(end) if names[end:] else None)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def test_a_morning_at_the_board(world, page, monkeypatch):
    monkeypatch.setenv("PATH", world.env["PATH"])
    await world.start(web=ANY_PORT, rule={"steer_notes": True})
    await page.goto(await link(world))
    await expect(page.get_by_role("heading", name="Nothing waits on you")).to_be_visible()
    assert "login" not in page.url
    assert await page.evaluate("localStorage.length + sessionStorage.length") == 0

    await typing_and_buttons_stay_put_while_pages_come_and_go(world, page)
    await a_button_that_has_just_moved_takes_no_press(world, page)
    await approving_and_aborting_by_keyboard(world, page)
    await an_answer_never_slips_to_the_next_question(world, page)
    await a_note_is_sent_whole_and_once(world, page)
    await a_diff_is_highlighted_and_stays_text(world, page)
    await load_more_survives_a_refresh(world, page)
    await signing_out_and_losing_the_bot(world, page)


async def typing_and_buttons_stay_put_while_pages_come_and_go(world, page):
    first, asking = await world.thread("first"), await world.thread("asking")
    await first.prompt("@escalate true ;; @hang")
    await world.telegram.expect("t1", "needs your approval")
    await asking.prompt("@ask Which table? ;; @hang")
    await world.telegram.expect("Which table?")
    field = page.get_by_label("Answer to t2")
    await field.fill("the old")

    pushing = await world.thread(HOSTILE, watched=False)
    await pushing.prompt("@escalate touch pushed.txt ;; @hang")
    await world.telegram.expect("touch pushed.txt")
    await expect(page.get_by_role("link", name="t3")).to_have_text(f"t3 {AS_TEXT}")
    approve = button(page.get_by_label("t3 needs your approval"), "Approve")
    place = await approve.bounding_box()
    await first.answer_at_keyboard(decision="accept")
    settled = page.get_by_label("t1 needs your approval")
    await expect(settled).to_contain_text("✓ Answered at the keyboard")
    await expect(settled).not_to_contain_text("Waiting on")

    assert await approve.bounding_box() == place
    assert await page.locator("main img, main b").count() == 0
    await page.keyboard.type(" one")
    await expect(button(page, "Answer")).to_be_enabled()
    await page.keyboard.press("Control+Enter")
    await world.expect_model_saw("the old one")
    await expect(page.get_by_role("status")).to_contain_text("answer t2")
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("heading", name="1 thing waits on you")).to_be_visible()


async def a_button_that_has_just_moved_takes_no_press(world, page):
    await expect(button(page.get_by_label("t3 needs your approval"), "Approve")).to_be_enabled()
    sent = await page.evaluate(
        """async () => {
          const approve = document.querySelector(".card.approval .primary");
          document.querySelector(".after .link").click();
          await null;  // the page is drawn, and no time has passed
          const [real, calls] = [fetch, []];
          fetch = (...call) => calls.push(call[0]) && real(...call);
          approve.click();
          fetch = real;
          return calls;
        }"""
    )
    assert sent == []


async def approving_and_aborting_by_keyboard(world, page):
    await page.keyboard.press("j")
    await page.keyboard.press("Tab")
    await expect(button(page, "Approve")).to_be_focused()
    await expect(button(page, "Approve")).to_be_enabled()
    await page.keyboard.press("Enter")
    await eventually((world.project / "pushed.txt").exists)
    await expect(page.get_by_role("status")).to_contain_text("answer t3")
    await expect(page.get_by_role("article")).to_contain_text(f"✓ Approved by {local_user()}")
    await page.keyboard.press("Escape")

    await page.keyboard.press("k")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text(f"t3 {AS_TEXT}")
    await expect(page.get_by_role("img", name="waiting on a person")).to_be_visible()
    await expect(page.get_by_label("Grant")).to_contain_text("19 of 20 left")
    await page.get_by_label("Reason to abort").select_option("policy_violation")
    await expect(button(page, "Abort")).to_be_enabled()
    await button(page, "Abort").press("Enter")
    await expect(page.get_by_label("Log")).to_contain_text("via web: policy_violation")


async def an_answer_never_slips_to_the_next_question(world, page):
    start = "Migrate the whole orders table tonight, and then"
    options = [{"label": f"{start} {end}", "description": end} for end in ("keep it", "drop it")]
    asked = [{"id": q, "header": "h", "question": q, "options": options} for q in ("A?", "B?")]
    thread = await world.thread("two questions")
    await thread.prompt(f"@tool request_user_input {json.dumps({'questions': asked})} ;; @hang")
    in_chat = await world.telegram.expect("t4", "(1/2)")
    await page.keyboard.press("Escape")
    await page.evaluate("document.querySelector('nav a').click()")
    await expect(button(page, f"{start} drop it")).to_be_visible()
    await page.get_by_label("Answer to t4").fill("meant for A")
    await page.get_by_role("link", name="t4").click()
    await expect(page.get_by_label("Grant")).to_be_visible()
    await page.go_back()
    await expect(page.get_by_label("Filter threads")).to_be_visible()
    await expect(page.get_by_label("Answer to t4")).to_have_value("meant for A")
    assert (await world.ask("answer", "t4", "from elsewhere"))["ok"]
    await in_chat.expect_edit("(2/2)")
    await expect(page.get_by_text("(2/2)")).to_be_visible()

    for _ in range(2):
        async with page.expect_response("**/press") as pressed:
            await button(page, "Answer").click()
        assert (await pressed.value).status == 409
        await expect(page.get_by_role("status")).to_contain_text("Edit it to send it now")
        await page.keyboard.press("Escape")
    await page.get_by_label("Answer to t4").fill("meant for B")
    await button(page, "Answer").click()
    await world.expect_model_saw("meant for B")
    await page.get_by_role("heading", level=1).focus()


async def a_note_is_sent_whole_and_once(world, page):
    thread = await world.thread("steered")
    await thread.work("@hang")
    engine = world.daemon.bot.engine
    with engine.step(engine.watches["t5"]) as step:
        step.watch.grant.spent[Action.STEER] = step.moment.rule.allow[Action.STEER]
    await page.evaluate("location.hash = '#/t5'")
    note = page.get_by_label("Note")
    await note.focus()
    await page.keyboard.insert_text("x" * 501)
    await expect(button(page, "Steer")).to_be_enabled()
    await note.press("Enter")
    await expect(page.get_by_role("status")).to_contain_text("501 characters, and the limit is 500")
    await expect(note).to_have_value("x" * 501)

    await note.fill("use <b>v2</b>")
    await note.press("Enter")
    await button(page, "Renew and send").click()
    await world.expect_write("use <b>v2</b>")
    await world.telegram.expect("t5", "ended its turn")
    await expect(note).to_have_value("")
    await expect(page.get_by_label("Log")).to_contain_text("note: “use <b>v2</b>”")


async def a_diff_is_highlighted_and_stays_text(world, page):
    make_shop(world.project)
    (world.project / "cart.py").write_text(f"{HOSTILE}\n")
    await page.get_by_role("link", name="Diff").click()
    await expect(page.locator(".diff .added")).to_have_text(f"+{AS_TEXT}")
    await expect(page.locator(".diff .removed")).to_contain_text("-def total(prices):")
    assert await page.locator("main img, main b").count() == 0
    assert (await world.ask("unwatch", "t5"))["ok"]
    await page.get_by_role("heading", level=1).focus()


async def load_more_survives_a_refresh(world, page):
    node = Node()
    world.daemon.bot.catalog.sources.append(lambda: [node])
    await page.keyboard.press("c")
    attic = page.get_by_role("region", name="attic")
    rows = attic.get_by_role("listitem")
    await expect(rows).to_have_count(20)
    await expect(rows.first).to_contain_text(AS_TEXT)
    await button(attic, "Load more from attic").click()
    await expect(rows).to_have_count(40)

    node.names.insert(0, "brand new")
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # as on return
    await expect(rows.first).to_contain_text("brand new")
    await expect(rows).to_have_count(40)
    node.offline = True
    await button(page, "Refresh").click()
    await expect(attic.locator(".badge")).to_have_text("offline")
    await expect(rows).to_have_count(40)

    node.offline = False
    await button(page, "Archived").click()
    await expect(rows).to_have_text([re.compile("old job")])
    await button(page, "Active").click()
    await page.keyboard.press("/")
    await page.keyboard.type("BRAND")
    await expect(rows).to_have_text([re.compile("brand new")])


async def signing_out_and_losing_the_bot(world, page):
    await command(world, "--sign-out")
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    await page.goto(await link(world))
    await page.get_by_label("Stay signed in").check()
    await page.reload()
    await expect(page.get_by_role("heading", name="Nothing waits on you")).to_be_visible()
    await world.stop()
    await expect(page.get_by_role("alert")).to_contain_text("Lost the bot")
