"""Which rule a thread falls under, and what is said of those that fall under none."""

import subprocess

from harness.shop import DONE, FIX, PYTEST, make_shop
from harness.waiting import eventually


def add_worktree(world):
    folder = world.codex.home / "worktrees" / "a1b2" / "shop"
    subprocess.run(["git", "worktree", "add", "-q", "--detach", folder], cwd=world.project)
    return folder


async def test_a_linked_worktree_falls_under_its_repositorys_rule_and_is_checked_itself(world):
    make_shop(world.project)
    world.codex.configure(sandbox="workspace-write")
    await world.start(rule={"contract": {"verify": [PYTEST]}})
    thread = await world.thread(cwd=add_worktree(world))

    async def has_baseline():
        return (await thread.status())["worktree"]

    await eventually(has_baseline)
    await thread.prompt(f"{FIX} ;; {DONE}")

    await world.telegram.expect("t1 · shop", "is verified")
    assert "sum" not in (world.project / "cart.py").read_text()
    subprocess.run(["git", "worktree", "remove", "--force", thread.cwd], cwd=world.project)
    await world.stop()
    await world.start_bot()
    await thread.expect_status(state="terminal", contract="rule")


async def test_a_folder_that_only_claims_to_be_a_worktree_is_skipped_and_counted(world):
    make_shop(world.project)
    await world.start()
    (blog := world.root / "blog").mkdir()
    (blog / ".git").write_text((add_worktree(world) / ".git").read_text())

    await (await world.thread(cwd=blog, watched=False)).run("@say Posted.")
    await world.settle()

    status = await world.ask("status")
    assert (status["threads"], status["skipped"]) == ([], {"threads": 1, "folders": 0})
    for verb in ("status", "summary"):
        await world.telegram.command(verb)
        assert "blog" not in (await world.telegram.expect("1 thread outside every watch rule")).text
    await world.advance(hours=25)
    assert (await world.ask("status"))["skipped"]["threads"] == 0
