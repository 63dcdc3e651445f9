"""What Tab offers."""

import subprocess

import pytest

from threadwarden.bot.cli.programs import cli
from threadwarden.bot.commands import grammar
from threadwarden.supervisor.model.enums import Reason
from threadwarden.supervisor.model.verbs import Verb
from threadwarden.templates.words import say

from harness import hooked
from harness.world import PROGRAM


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("re", ["reject", "renew", "reopen", "reload", "restore"]),
        ("--json hooks ", ["install", "status", "uninstall"]),
        ("hooks install c", ["claude", "codex"]),
        ("nodes ", ["list", "pending", "approve", "revoke", "setup"]),
        ("queue ", ["add", "drop"]),
        ("steer t1 ", list(Reason)),
        ("approve_handoff t1 user_request key-0001 --p", ["--page"]),
        ("answer t1 --page 5 ", ["approve", "deny"]),
        ("answer t1 --page ", []),
        ("delta t1 ", ["amends", "retracts"]),
        ("sessions --archived --a", []),
        ("a2a issue planner --o", ["--outside"]),
        ("steer t1 user_request key-0001 -- ", []),
        ("stear ", []),
        ("delta t1 --file ", None),
        ("restore ", None),
        ("status --config ", None),
    ],
)
def test_words_come_from_the_commands(line, offered):
    *typed, current = line.split(" ")
    found = cli.complete(typed, current)
    assert (found if found is None else list(found)) == offered


def test_every_command_is_offered_and_every_offered_flag_is_taken():
    programs = [usage for usage, _ in cli.programs()]
    assert {usage.split()[0] for usage in (*Verb, *programs)} == set(cli.complete([], ""))
    overview = subprocess.check_output([PROGRAM, "--help"], text=True)
    assert all(usage in overview for usage in programs)
    for typed in (["sessions"], ["summary"], ["answer", "t1", "yes"], ["watch", "t1"]):
        flags = cli.complete(typed, "--").keys() - cli.complete([], "--").keys()
        assert flags
        for flag in flags:
            value = [] if flag in ("--archived", "--send") else ["12345678"]
            grammar.parse(grammar.split(" ".join([*typed, flag, *value])), local=True)


async def test_bash_completes_a_live_thread_of_the_named_config(world):
    await hooked.start_bot(world)
    await hooked.Caller(world).prompt()
    press = 'COMP_WORDS=(threadwarden "$@"); COMP_CWORD=$#; _threadwarden; echo "${COMPREPLY[*]}"'
    words = ["--config", "=", world.config_file, "abort", ""]

    offered = subprocess.check_output(
        ["bash", "-c", f"{say('completion.bash')}\n{press}", "bash", *words],
        env={"PATH": f"{PROGRAM.parent}:/usr/bin:/bin"},
    )

    assert offered == b"t1\n"
