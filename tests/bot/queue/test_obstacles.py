"""What can be in a task's way. The user's checkout is never overwritten, and the task stays."""

import os
import shutil
import subprocess
from pathlib import Path

from harness.queue import GRANT, make_project, writes
from harness.shop import GIT, git
from harness.waiting import eventually

GH = """#!/bin/sh
printf '%s\\n' "$@" >> "$0.calls"
echo https://example.test/shop/pull/7
"""


async def refusal(world, *words):
    return (await world.ask(*words))["error"]["message"]


async def test_promote_says_what_is_in_the_way_and_overwrites_nothing(night, world):
    await night.start()
    await night.verified(writes("shared.txt", "agents"))
    project, hook = world.project, world.project / ".git/hooks/post-merge"
    hook.write_text("#!/bin/sh\ntouch hooked\n")
    hook.chmod(0o755)

    (project / "shared.txt").write_text("unsaved\n")
    assert "uncommitted changes" in (said := await refusal(world, "promote", "q1"))
    assert "shared.txt" in said and (project / "shared.txt").read_text() == "unsaved\n"
    git(project, "checkout", "shared.txt")

    night.commit("own.txt", "mine\n")
    subprocess.run(
        [*GIT, "rebase", "-q", "--exec", "false", "HEAD~1"], cwd=project, capture_output=True
    )
    assert "a rebase" in await refusal(world, "promote", "q1")
    git(project, "rebase", "--abort")

    edited = (await night.tasks())["q1"]["worktree"] + "/later.txt"
    open(edited, "w").close()
    assert "files have changed" in await refusal(world, "promote", "q1")
    os.remove(edited)

    git(project, "checkout", "-qb", "other")
    (project / "shared.txt").write_text("on another branch\n")
    assert (await world.ask("promote", "q1"))["ok"]
    await night.expect("q1", state="promoted")
    assert git(project, "show", "main:shared.txt") == "agents\n"
    assert (project / "shared.txt").read_text() == "on another branch\n"
    assert git(project, "branch", "--show-current") == "other\n"

    git(project, "checkout", "-qf", "main")
    (project / "own.txt").write_text("unrelated, and unsaved\n")
    await (await night.verified(writes("new.txt"))).press("Promote")
    await night.expect("q2", state="promoted")
    assert git(project, "status", "--porcelain") == " M own.txt\n"


async def test_a_failing_setup_and_a_deleted_worktree_leave_the_task_to_be_tried_again(
    night, world
):
    await night.start(
        rule={"setup": f"test -e {world.root}/ready || {{ echo no network; false; }}"}
    )
    await night.add(writes("a.txt"))
    page = await world.telegram.expect("its setup failed", "exit 1", "no network")
    await night.expect("q1", state="failed", problem="setup_failed", threadId=None)

    (world.root / "ready").touch()
    await page.press("Try again")
    await world.telegram.expect("is verified")
    shutil.rmtree((task := (await night.tasks())["q1"])["worktree"])
    git(world.project, "update-ref", "-d", f"refs/heads/{task['branch']}")
    assert "its worktree is gone" in await refusal(world, "promote", "q1")

    await world.ask("reopen", "q1", "Once more")
    await world.expect_model_saw("your earlier work is gone")
    await (await world.telegram.expect("is verified")).press("Promote")
    await night.expect("q1", state="promoted")
    assert (world.project / "a.txt").exists()


async def test_a_pull_request_carries_the_receipt_and_leaves_the_base(night, world, monkeypatch):
    make_project(world.project)
    git(world.root, "init", "-q", "--bare", "remote.git")
    git(world.project, "remote", "add", "origin", str(world.root / "remote.git"))
    (tools := world.root / "tools").mkdir()
    kept = [each for each in os.get_exec_path() if not shutil.which("gh", path=each)]
    for name in ("git", "sh", "cat", "grep"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", os.pathsep.join([str(tools), *kept]))
    await night.start(rule={"promote": "pull-request"})
    page = await night.verified(f"--title; add a\n{writes('a.txt')}")
    assert "`gh` is not installed" in await refusal(world, "promote", "q1")

    (tools / "gh").write_text(GH)
    (tools / "gh").chmod(0o755)
    await page.press("Promote")

    await page.expect_closed("https://example.test/shop/pull/7")
    task = await night.expect("q1", state="promoted")
    asked = (tools / "gh.calls").read_text()
    assert asked.startswith(
        f"pr\ncreate\n--base\nmain\n--head\n{task['branch']}\n--title\n--title;"
    )
    assert "sh check.sh: exit 0" in asked and task["commit"] in asked
    assert git(world.root / "remote.git", "rev-parse", task["branch"]).strip() == task["commit"]
    assert night.log() == ["Start"]


async def test_without_the_bot_codex_or_a_grant_a_task_waits_and_says_why(night, world):
    make_project(world.project)
    world.codex.configure(sandbox="workspace-write")
    world.configure(watch=[night.rule(allow={})])
    added = await world.cli("queue", "add", "shop", writes("a.txt"), "--no-proof")
    assert "is not running" in added.out and "no grant for start" in added.out
    await world.start_bot(attached=False)
    ungranted = await world.telegram.expect("cannot start: no grant allows it")

    world.configure(watch=[night.rule(allow={"start": 1})])
    await world.ask("reload")
    await ungranted.expect_closed()
    await night.expect("q1", waitsFor="no_codex")
    await world.advance(seconds=30)
    down = await world.telegram.expect("Codex's daemon is not running")
    await world.start_codex()
    await down.expect_closed()
    await world.telegram.expect("is verified")
    assert "no grant allows promote" in await refusal(world, "promote", "q1")

    await night.add(writes("b.txt"))
    await world.telegram.expect("q2", "the grant for start is spent")
    await world.advance(hours=25)
    await world.telegram.expect("q2", "is verified")


async def test_what_cannot_be_queued_is_refused_whole(night, world):
    bare = {"cwd": world.root / "bare", "name": "bare", "allow": GRANT}
    make_project(world.project)
    world.configure(watch=[night.rule(), bare])
    await world.start_bot(attached=False)
    (tasks := world.root / "tasks.md").write_text("# shop\n- Fine\n- Waits --after q9\n")

    for words, said in (
        (["mall", "Fix it"], 'no project "mall". There are: shop, bare'),
        (["bare", "Fix it"], "contract suggest"),
        (["shop", "Fix it", "--contract", "strict"], 'no contract "strict"'),
        (["shop", "Fix it", "--after", "q1"], "only for one that is queued already"),
        (["shop", "Fix it", "--pases", "x"], "did you mean --passes"),
        (["shop", "x" * 4001], "the limit is 4000"),
        (["shop"], "Usage"),
        (["--file", tasks.read_text()], '"q9"'),
    ):
        assert said in await refusal(world, "queue", "add", *words)
    assert await night.tasks() == {}


async def test_an_edit_inside_a_submodule_is_refused_by_name(night, world):
    (library := world.root / "library").mkdir()
    make_project(library)
    make_project(world.project)
    local = "protocol.file.allow=always"
    git(world.project, "-c", local, "submodule", "add", "-q", str(library), "lib")
    git(world.project, "commit", "-qm", "Add lib")
    await night.start(rule={"setup": f"git -c {local} submodule update --init"})
    page = await night.verified(writes("lib/shared.txt"))

    await page.press("Promote")

    await world.telegram.expect("inside a submodule", "lib/shared.txt")
    assert night.log() == ["Add lib", "Start"]


async def test_an_edit_during_a_promotion_stops_it_and_is_kept(night, world):
    edit = world.root / "edit.sh"
    await night.start(rule={"setup": f"[ ! -e {edit} ] || sh {edit}"})
    page = await night.verified(writes("a.txt"))
    mine = Path((await night.tasks())["q1"]["worktree"], "mine.txt")
    edit.write_text(f"touch {mine}")

    await page.press("Promote")

    await world.telegram.expect("its files have changed")
    assert mine.exists() and night.log() == ["Start"]


async def test_a_task_goes_on_from_its_branch_after_its_worktree_and_thread_are_gone(night, world):
    await night.start()
    await night.verified(writes("a.txt"))
    task = (await night.tasks())["q1"]
    for arguments in (["add", "."], ["commit", "-qm", "Mine"]):
        git(task["worktree"], *arguments)
    shutil.rmtree(task["worktree"])
    (thread,) = (await world.ask("status"))["threads"]
    await world.owner.rpc.call("thread/archive", threadId=thread["threadId"])
    await eventually(lambda: world.daemon.bot.engine.watches["t1"].sight == "gone")
    world.model.react("Add b too", writes("b.txt"))

    assert (await world.ask("reopen", "q1", "Add b too"))["ok"]

    await world.telegram.expect("is verified", "2 files")
    assert night.log(task["branch"]) == ["Mine", "Start"]


async def test_a_task_can_start_anyway_once_the_one_before_it_is_dropped(night, world):
    await night.start()
    await night.add("@say Red or blue? I need your decision.")
    await night.add(writes("b.txt"), "--after", "q1")
    await world.telegram.expect("Red or blue?")
    await world.telegram.command("summary")
    await world.telegram.expect("waits for q1")
    await world.ask("queue", "drop", "q1")

    await (await world.telegram.expect("q2", "was dropped")).press("Start anyway")

    await world.telegram.expect("q2", "is verified")
