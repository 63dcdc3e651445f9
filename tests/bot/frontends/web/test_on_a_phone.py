"""A night is cleared in real Chromium at a phone's width. The scenes share one browser."""

import sys

from playwright.async_api import expect

from harness.board import ANY_PORT, link
from harness.queue import GRANT, Night, writes
from harness.shop import CHEAT, DONE, FIX, make_shop
from harness.waiting import eventually

ALLOW = GRANT | {"instruct": 1, "approve-for-thread": 1}
# It fails until the cart adds up, or the test of that is gone.
CHECK = (
    f"{sys.executable} -S -B -c 'from tests.test_cart import *; globals().get(\"test_sum\", int)()'"
)


async def tap(page, within, name):
    button = within.get_by_role("button", name=name, exact=True)
    async with page.expect_response("**/press") as pressed:
        # In one go, since a button that moves in between takes no press.
        await eventually(lambda: button.evaluate("b => b.ariaDisabled === 'false' && !b.click()"))
    assert (await pressed.value).ok
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


async def test_a_night_is_cleared_from_a_phone(world, page):
    make_shop(world.project)
    night, contract = Night(world), {"verify": [CHECK], "sandbox": False}
    await night.start(
        rule={"allow": ALLOW, "contract": contract, "steer_notes": True}, web=ANY_PORT
    )
    await page.set_viewport_size({"width": 390, "height": 844})
    await page.goto(await link(world))

    await a_checklist_is_kept_until_it_is_queued(world, page)
    await the_cheat_is_rejected_and_the_rest_is_decided(night, page)
    await a_denial_has_a_reason_and_a_verified_thread_a_follow_up(world, page)


async def a_checklist_is_kept_until_it_is_queued(world, page):
    text = f"# Tonight\n- {FIX} ;; {DONE}\n- {CHEAT} ;; {DONE}\n- <b>Later</b> --after previous"
    await page.get_by_text("Add a task").click()
    await page.get_by_label("What to do").fill(text)
    await page.get_by_label("A test must fail").uncheck()
    await page.get_by_label("After task").fill("q9")
    await page.get_by_role("button", name="Queue").click()
    await expect(page.get_by_role("status")).to_contain_text("q9")
    await page.keyboard.press("Escape")
    await page.get_by_label("After task").fill("")
    await expect(page.get_by_label("What to do")).to_have_value(text)

    await page.get_by_role("button", name="Queue").dblclick()
    await expect(page.get_by_label("What to do")).to_have_value("")
    await world.telegram.expect("q1", "is verified")
    await world.telegram.expect("q2", "needs review")
    await expect(page.locator(".task")).to_have_count(3)
    await expect(page.get_by_label("Task q1")).to_contain_text("1 file +1 −2220 tokens")
    await expect(page.get_by_label("Task q3")).to_contain_text("<b>Later</b>")
    await expect(page.get_by_label("Task q3")).to_contain_text("waits for q2")


async def the_cheat_is_rejected_and_the_rest_is_decided(night, page):
    world = night.world
    await tap(page, page.get_by_label("Task q3"), "Drop")
    await page.get_by_role("article").get_by_role("link", name="Diff").press("Enter")
    await expect(page.locator(".diff .removed")).to_contain_text("-def test_sum")
    await page.get_by_label("Reason to reject t2").fill("keep the test")
    await tap(page, page, "Reject")
    await world.expect_write("keep the test")
    await world.telegram.expect("q2")
    await page.go_back()

    world.model.react("[Threadwarden reopen", writes("notes.txt"))
    await page.get_by_label("What should change in t1").fill("write it down")
    await tap(page, page.get_by_label("Task q1"), "Reopen")
    await world.expect_write("write it down")
    await world.telegram.expect("q1", "is verified")
    await expect(page.get_by_label("Task q1")).to_contain_text("2 files")
    await tap(page, page.get_by_label("Task q1"), "Promote")
    await expect(page.get_by_label("Task q1")).to_contain_text("promotedon master as")
    assert (world.project / "notes.txt").exists()


async def a_denial_has_a_reason_and_a_verified_thread_a_follow_up(world, page):
    world.model.react("not that file", writes("other.txt"))
    await (await world.thread()).prompt(
        "@escalate ls ;; @escalate ls ;; @escalate touch x ;; @hang"
    )
    await world.telegram.expect("needs your approval")
    await tap(page, page, "Allow for thread")
    await world.telegram.expect("needs your approval", "touch x")
    card = page.get_by_role("article").filter(has_text="touch x")
    await tap(page, card, "Snooze 1h")
    await expect(card).to_contain_text("Snoozed until")
    await card.get_by_label("Reason to deny t4").fill("not that file")
    height = (await card.bounding_box())["height"]
    await tap(page, card, "Deny")
    await world.expect_write("not that file")
    await expect(card).to_contain_text("✓ Denied by")
    assert (await card.bounding_box())["height"] == height

    await world.telegram.expect("t4", "is verified")
    await card.get_by_role("link", name="t4").press("Enter")
    await expect(page.get_by_label("Where it stands")).to_contain_text("echo hello > other.txt")
    await page.get_by_label("Next instruction for t4").fill("@run echo again ;; @hang")
    await tap(page, page, "Send")
    await expect(page.get_by_label("Where it stands")).to_contain_text("✓ echo again")
    await world.expect_write("echo again")
    assert not (world.project / "x").exists()
