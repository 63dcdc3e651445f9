"""How a check's text is run, so that no failure in it is lost to a later success."""

import os
import re
import subprocess

# dash has no `pipefail`. With these options bash reads a script as the usual `sh`s do.
SHELL = ("/bin/bash", "--posix", "-O", "xpg_echo") if os.path.exists("/bin/bash") else ("/bin/sh",)
# On the script's first line, so that line numbers hold. `yes` can only end by being cut off.
STRICT = '(set -o pipefail) || exit 126; set -eo pipefail; yes() { command yes "$@" || :; }; '
# `set -e` overlooks a failure of `a && b` or `! a`, and in bash 3.2 that of a subshell.
STOP_IF_FAILED = " (exit $?) || exit; "


def strictly(command: str) -> list[str]:
    """The command line that fails if any statement or any stage of a pipeline does."""
    statements, start = [], 0
    for separator in re.finditer(r"(?<!;);(?![;&])|\n", command.rstrip()):
        if _is_whole(statement := command[start : separator.end()]):
            statements.append(statement)
            start = separator.end()
    return [*SHELL, "-c", STRICT + STOP_IF_FAILED.join([*statements, command[start:]]), "sh"]


def _is_whole(statement: str) -> bool:
    """The shell knows best whether a separator lies in a quote, a comment or a loop."""
    parse_only = [*SHELL, "-n", "-c", f"{{ {statement} }}"]
    parsed = subprocess.run(parse_only, env={}, stdin=subprocess.DEVNULL, capture_output=True)
    return not (parsed.returncode or parsed.stderr)
