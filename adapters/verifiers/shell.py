"""Wraps a check's shell script so that no failure in it is hidden by a later success."""

import os
import re
import subprocess

# dash has no `pipefail`. With these options bash reads a script as the usual `sh`s do.
SHELL = ("/bin/bash", "--posix", "-O", "xpg_echo") if os.path.exists("/bin/bash") else ("/bin/sh",)
# On the script's first line, so that line numbers hold. `yes` can only end by being cut off.
STRICT = '(set -o pipefail) || exit 126; set -eo pipefail; yes() { command yes "$@" || :; }; '
# `set -e` overlooks a failure of `a && b` or `! a`, and in bash 3.2 that of a subshell.
STOP_IF_FAILED = " (exit $?) || exit; "
_SEPARATOR = re.compile(r"(?<!;);(?![;&])|\n")
# The line ends in an operator, an opening word or a `case` pattern, and perhaps in comments.
_GOES_ON = re.compile(
    r"(?:[&|(){!\\]|\b(?:if|elif|then|else|while|until|do|in))"
    r"[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*\Z"
)
_AFTER_A_CONDITION = re.compile(r"(?:\s|#.*\n)*(?:then|do)\b")


def strictly(command: str) -> list[str]:
    """Return a command line that fails if any statement or any stage of a pipeline does."""
    statements, start = [], 0
    for separator in _SEPARATOR.finditer(command.rstrip()):
        end = separator.end()
        if _ends_a_statement(command[:end], command[end:]):
            statements.append(command[start:end])
            start = end
    return [*SHELL, "-c", STRICT + STOP_IF_FAILED.join([*statements, command[start:]]), "sh"]


def _ends_a_statement(before: str, after: str) -> bool:
    """The shell knows best whether a separator lies in a quote, a comment or a here-document."""
    if _parses(f"{{ {before} }}"):
        return True
    if _GOES_ON.search(before) or _AFTER_A_CONDITION.match(after):
        return False
    # Within a loop, a group or a branch. Only outside quotes is a stray keyword an error.
    return _parses(before + STOP_IF_FAILED + after) and not _parses(f"{before} fi fi {after}")


def _parses(script: str) -> bool:
    parse_only = [*SHELL, "-n", "-c", script]
    parsed = subprocess.run(parse_only, env={}, stdin=subprocess.DEVNULL, capture_output=True)
    return not (parsed.returncode or parsed.stderr)
