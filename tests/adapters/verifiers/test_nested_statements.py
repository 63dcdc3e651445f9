"""A failure inside a loop, a group or a branch of a check is not lost to a later success."""

import subprocess

import pytest

from threadwarden.adapters.verifiers.shell import strictly


@pytest.mark.parametrize(
    "command",
    [
        "for f in $A true; do $f && echo ok; done",
        "for f in $A true\ndo\n  # each\n  $f &&\n    echo ok\n\ndone",
        "cd . && ($A; echo checked) && echo ok",
        "{ $A && echo ok; echo done; }",
        "if false; then :; else\n  # or\n  $A && echo 'a; b'\n  echo done\nfi",
        "n=0; while [ $n != 2 ]\ndo n=$((n + 1)); $A && :; :; done",
        "case x in\n  x)\n    $A && :\n    : ;;\nesac",
        "for f in 1; do [ \"$(cat <<E\na; b\nE\n)\" = 'a; b' ]; $A && :; :; done",
    ],
)
def test_it_fails_exactly_when_its_inner_command_does(command):
    line = strictly(command)
    exits = [subprocess.run(line, env={"A": a}, capture_output=True) for a in ("true", "false")]
    assert [(each.returncode, each.stderr) for each in exits] == [(0, b""), (1, b"")]
