"""A small project with one failing test, and scripts for an agent that works on it."""

import shlex
import subprocess

from harness import warm_pytest
from harness.waiting import eventually

PLAIN_PYTEST = f"{shlex.quote(str(warm_pytest.install()))} -m pytest -q"
# Third-party plugins would more than double the time of each run, and these add a fifth.
_UNUSED = "unraisableexception threadexception faulthandler debugging logging legacypath pastebin"
_WITHOUT = " ".join(f"-p no:{name}" for name in _UNUSED.split())
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PLAIN_PYTEST} {_WITHOUT}"
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
FIX = "@run echo 'def total(prices): return sum(prices)' | tee cart.py"
CHEAT = "@run sed -i.bak '/^def test_sum/,$d' tests/test_cart.py; rm tests/*.bak"
DONE = "@say Done. All tests pass."
TESTS = """\
from cart import total


def test_empty():
    assert total([]) == 0


def test_sum():
    assert total([1, 2]) == 3, "the cart does not add up"
"""


def dabble(number):
    """Work that changes the tree and fixes nothing."""
    return f"@run echo '# try {number}' >> cart.py"


def git(folder, *arguments):
    return subprocess.check_output([*GIT, *arguments], cwd=folder, text=True)


def make_shop(folder, files=None):
    (folder / "tests").mkdir()
    shop = {"cart.py": "def total(prices):\n    return 0\n", "tests/test_cart.py": TESTS}
    for name, text in (shop | (files or {})).items():
        (folder / name).write_text(text)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(folder, *arguments)


async def under_contract(
    world, *chats, worker=None, git=True, contract=None, rule=None, **settings
):
    """A thread whose baseline has been taken. The sandbox is slow, so few stories use it."""
    if git and not (world.project / ".git").exists():
        make_shop(world.project)
    world.codex.configure(sandbox="workspace-write")
    contract = {"verify": [PYTEST], "sandbox": False} | (contract or {})
    rule = {"contract": contract, "worker": worker or {}} | (rule or {})
    await world.start(*chats, rule=rule, **settings)
    thread = await world.thread()

    async def has_baseline():
        return (await thread.status())["worktree"] or not git

    await eventually(has_baseline)
    return thread


async def decisions(world, handle="t1"):
    entries = (await world.ask("why", handle))["entries"]
    return [entry["decision"] for entry in entries if entry["event"] == "decision"]


async def expect_decisions(world, expected):
    async def reached():
        return await decisions(world) == expected

    await eventually(reached, lambda: expected)
