"""A person sees the work before deciding on it."""

import subprocess

from threadwarden.adapters.verifiers import patches
from threadwarden.adapters.verifiers.verifier import Verifier

from harness.chats import only_on
from harness.shop import CHEAT, DONE, FIX, git, make_shop, under_contract

SECRET = "ghp_" + "a1" * 18
ENDLESS_KEY = f"-----BEGIN PRIVATE KEY-----\n{'MIIE' * 16}\nexit(0)"


@only_on("telegram", "slack")
async def test_the_diff_button_sends_the_files_that_the_page_is_about(world, chat):
    thread = await under_contract(world, chat)
    await thread.prompt(f"{CHEAT} ;; {DONE}")
    page = await chat.expect("needs review", "tests/test_cart.py +0 −2")
    (thread.cwd / "later.py").write_text("LATER = '<!channel> <b>'\n")

    await page.press("Diff")
    sent = (await chat.expect("changed 1 file", "They have changed since")).record
    assert sent["file_name"] == "t1.diff"
    assert "\n-def test_sum():\n" in sent["file"] and "LATER" not in sent["file"]

    await chat.command("diff t1")
    assert "+LATER = '<!channel> <b>'" in (await chat.expect("changed 2 files")).record["file"]


async def test_a_chat_that_takes_no_file_gets_its_start(world, chat):
    world.telegram.fake.takes_files, world.slack.fake.scopes = False, world.slack.fake.scopes[:-1]
    make_shop(world.project)
    await world.start(chat)
    await world.thread()
    (world.project / "long.txt").write_text("first <b>\n" + "a line\n" * 2000)

    await chat.command("diff t1")

    await chat.expect("changed 1 file", "+first <b>", "only its start")


async def test_verified_work_is_still_shown_but_never_without_excerpts(world):
    thread = await under_contract(world, excerpts=False)
    await thread.prompt(f"{FIX} ;; {DONE}")
    page = await world.telegram.expect("is verified")
    assert page.buttons == [] and "cart.py" not in page.text

    await world.telegram.command("diff t1")

    await world.telegram.expect("excerpts = true")
    assert "+def total(prices): return sum(prices)\n" in (await world.ask("diff", "t1"))["diff"]


async def test_without_a_contract_the_change_is_that_since_the_thread_began(world):
    await world.start()
    thread = await world.thread()
    assert "not a git repository" in (await world.ask("diff", "t1"))["error"]["message"]
    make_shop(world.project)
    (world.project / "owners.txt").write_text("before the thread\n")
    await world.settle()
    thread = await world.thread("second")
    assert (await world.ask("diff", "t2"))["files"] == 0
    (thread.cwd / "cart.py").write_text("CART = 1\n\n")
    (thread.cwd / "a b.txt").write_text("new\n")

    result = await world.cli("diff", "t2")

    subprocess.run(["git", "apply", "-R"], input=result.out, text=True, cwd=thread.cwd, check=True)
    assert git(thread.cwd, "status", "-s") == "?? owners.txt\n"


async def test_a_patch_leads_with_tests_and_says_what_it_leaves_out(tmp_path):
    (shop := tmp_path / "shop").mkdir()
    make_shop(shop, {"old name.txt": "one\ntwo\nthree\n"})
    verifier = Verifier(tmp_path / "state", None)
    start = await verifier.tree(str(shop))
    (shop / "old name.txt").rename(shop / "né\n\x1b[2J.txt")
    (shop / "cart.py").write_text(f"KEY = '{SECRET}'  # \x1b[2J \u202e\n{ENDLESS_KEY}\n")
    (shop / "logo.png").write_bytes(b"\0\1")
    (shop / "huge.txt").write_text("x\n" * patches.LARGEST_FILE)
    (shop / "large.txt").write_text("y\n" * (patches.MOST_BYTES // 2))
    (shop / "tests/test_cart.py").write_text("")

    patch = await verifier.patch(str(shop), start)

    assert patch.text.startswith("diff --git a/tests/test_cart.py")
    assert "KEY-----\n+[redacted]\n+exit(0)\ndiff --git " in patch.text
    assert "rename from old name.txt" in patch.text
    assert (patch.files, patch.named, patch.binary) == (6, ("huge.txt", "large.txt"), 1)
    assert patch.redacted and not any(each in patch.text for each in (SECRET, "\x1b", "\u202e"))
