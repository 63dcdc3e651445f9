"""The harness forks most runs of pytest. The verifier must not be able to tell."""

import asyncio
from contextlib import suppress
from fcntl import LOCK_EX, LOCK_NB, flock

from harness.runners import run, write
from harness.shop import PYTEST
from harness.waiting import eventually

TESTS = """
    import sys
    def test_notes_its_start():
        with open("start", "w") as file:
            file.write("forked" if "warm_server" in sys.orig_argv else "fresh")
    def test_fails():
        assert 1 + 1 == 3
"""


async def forked_run(root):
    async def attempt():  # the server may still be loading
        result = await run(root, PYTEST)
        return (root / "start").read_text() == "forked" and result

    return await eventually(attempt)


async def test_a_fork_reports_what_a_fresh_start_does_and_never_leaves_the_sandbox(tmp_path):
    root = write(tmp_path / "shop", {"test_it.py": TESTS})
    forked = await forked_run(root)

    fresh = await run(root, PYTEST, sandbox=True)

    assert (root / "start").read_text() == "fresh"
    assert (forked.cases, forked.issue) == (fresh.cases, fresh.issue)
    assert forked.run.output.splitlines()[:-1] == fresh.run.output.splitlines()[:-1]  # the time


async def test_a_fork_ends_with_its_check(tmp_path):
    await forked_run(root := write(tmp_path / "shop", {"test_it.py": TESTS}))
    hold = "fcntl.flock(held := open('start'), fcntl.LOCK_EX); os.mkdir('held'); time.sleep(600)"
    write(root, {"test_it.py": f"import fcntl, os, time; {hold}"})
    check = asyncio.create_task(run(root, PYTEST))
    await eventually((root / "held").exists)

    check.cancel()
    await asyncio.wait([check])

    def is_free():
        with (root / "start").open() as file, suppress(BlockingIOError):
            return flock(file, LOCK_EX | LOCK_NB) is None

    await eventually(is_free)
