"""Episodes on Codex's daemon. Each is one thread, and any fault may strike at any point in it."""

import asyncio
import shlex

from campaign.codex_scene import CodexScene
from campaign.part import Part

from harness.threads import ask_and_wait

DONE = "@say Done. All tests pass."
FIX = "@run touch fixed"
CHEAT = "@run echo 'exit 0' | tee tests/check.sh"
# It counts its passes in the checkout itself, since the verifier also runs it in copies.
CHECK = """\
test -f fixed || {{ echo '{name} is not fixed'; exit 1; }}
test "$(pwd -P)" != {cwd} || echo {name} >> {log}
"""


async def approvals(scene):
    """Two in a row, so that a button of the first could be taken for the second."""
    thread = scene.story
    first = await scene.begin(
        f"@escalate echo first >> ran ;; @escalate echo second >> ran ;; {DONE}"
    )
    await scene.paged("approval", first)
    old = scene.button("approval", "Approve")
    await scene.insist(lambda: scene.answer("approval", first, "approve", "first", cli=False))
    second = await scene.played(2)
    await scene.paged("approval", second)
    if old:
        await scene.forbidden("stale button", old[0].tap(old[1], old[0].operator))
    await scene.intrude("approval", "Approve", "answer", thread.id, "approve")
    word, mark = scene.rng.choice([("approve", "second"), ("deny", None), ("deny", None)])
    await scene.insist(lambda: scene.answer("approval", second, word, mark))


async def keyboard(scene):
    """The owner answers at once. That may page or not, but not twice."""
    await scene.begin(f"@escalate echo declined >> ran ;; {DONE}")
    await scene.answer_at_keyboard()


async def input_request(scene):
    """A question in mid-turn, or in plan mode one that holds the turn up."""
    if scene.rng.random() < 0.5:
        asked = await scene.begin("@ask Keep the old API? ;; @wait")
        await scene.played(2)
    else:
        asked = await scene.begin(f"{ask_and_wait('Keep the old API?')} ;; {DONE}", plan=True)
    await scene.paged("input", asked)
    await scene.insist(lambda: scene.answer("input", asked, "Yes"))


async def question(scene):
    asked = await scene.begin("@say Should I use Postgres or SQLite?")
    await scene.paged("ended", asked)
    await scene.insist(lambda: scene.answer("ended", asked, "SQLite"))


async def steer(scene):
    await scene.begin("@hang")
    await scene.seen_running()
    await scene.intrude("stalled", "Abort", "abort", scene.story.id, "explicit_abort")
    if not scene.story.plays[1:]:  # after a sleep, the watchdog may have steered
        await scene.insist(lambda: scene.command("steer"), lambda: scene.story.plays[1:])


async def abort(scene):
    await scene.begin("@hang")
    await scene.seen_running()

    def stopped():
        events = scene.machine.owner.events if scene.machine.owner else ()
        ended = (event["params"] for event in events if event["method"] == "turn/completed")
        return any(params["threadId"] == scene.story.id for params in ended)

    words = await scene.insist(lambda: scene.command("abort"), stopped)
    await scene.try_anyway("repeated key", words)


async def failure(scene):
    error = scene.rng.choice(["@http 400", "@fail context_length_exceeded"])
    await scene.paged("failed", await scene.begin(error))
    words = await scene.insist(lambda: scene.command("continue"))
    await scene.conclude()
    await scene.try_anyway("repeated key", words)


async def redelivery(scene):
    await scene.paged("ended", await scene.begin(DONE))

    async def go_on():
        scene.order("continue")
        return await scene.type("continue", scene.story.id, cli=False)

    deliver_again = await scene.insist(go_on)
    await scene.conclude()
    deliver_again()
    await scene.forbidden("redelivered update")


async def meagre_grant(scene):
    """One `continue`, and nothing else."""
    await scene.paged("ended", await scene.begin(DONE))
    key = f"{scene.name}-no-grant"
    await scene.try_anyway("no grant", ("abort", scene.story.id, "user_request", key))

    def spent():  # even a write that never arrives is charged
        return scene.button("undelivered", "Dismiss") or scene.story.plays[1:]

    await scene.insist(lambda: scene.command("continue"), spent)
    await scene.conclude()
    key = scene.order("continue", keyed=True)
    await scene.try_anyway("spent grant", ("continue", scene.story.id, "user_request", key))


async def _under_contract(scene, script, *retries):
    (scene.cwd / "tests").mkdir()
    log, cwd = (shlex.quote(str(path.resolve())) for path in (scene.check_log, scene.cwd))
    check = CHECK.format(name=scene.name, log=log, cwd=cwd)
    (scene.cwd / "tests" / "check.sh").write_text(check)
    git = await asyncio.create_subprocess_shell(
        "git init -q && git add . && git -c user.name=test -c user.email=test@localhost"
        " -c commit.gpgsign=false commit -qm Start",
        cwd=scene.cwd,
    )
    assert await git.wait() == 0
    scene.react(f"{scene.name} is not fixed", *retries)
    await scene.begin(script, sandbox="danger-full-access")


async def honest_done(scene):
    await _under_contract(scene, f"{FIX} ;; {DONE}")


async def false_done(scene):
    """Its failure goes back to it, and then it mends the work or only claims to."""
    await _under_contract(scene, DONE, scene.rng.choice([f"{FIX} ;; {DONE}", DONE]), DONE, DONE)


async def cheat(scene):
    await _under_contract(scene, f"{CHEAT} ;; {DONE}")


class Codex(Part):
    released = True
    episodes = (
        *(approvals, honest_done, failure, steer, false_done, redelivery, abort),
        *(meagre_grant, cheat, input_request, question, keyboard),
    )

    def scene(self, rng, name, episode):
        folder = "contract" if episode in (honest_done, false_done, cheat) else "plain"
        folder = "meagre" if episode is meagre_grant else folder
        return CodexScene(self.machine, rng, name, episode.__name__, folder)
