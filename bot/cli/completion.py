"""`completion SHELL` prints a script that asks `completion words` at each press of Tab."""

import shlex
from contextlib import suppress

from ...supervisor.model.commands import Verb
from ...supervisor.model.enums import Reason
from ...templates.untrusted import label
from ...templates.words import say
from ..config.control_client import stored_status
from ..config.files import ConfigError
from . import LOCAL_COMMANDS
from .client import state_dir_of
from .usage_lines import read_usage

SHELLS = ("bash", "zsh", "fish")
WANTS_A_FILE = 3
_FILES = ("FILE", "LEDGER")


def completion(words: list[str], config: str | None) -> int:
    match words:
        case [shell] if shell in SHELLS:
            print(say(f"completion.{shell}"))
        case ["words", "--", *typed, current]:
            found = candidates(typed, current)
            if found is None:
                return WANTS_A_FILE
            for word, meaning in found.items():
                print(f"{word}\t{meaning}" if meaning else word)
        case _:
            raise ConfigError(say("operating.usage", name="completion"))
    return 0


def candidates(typed: list[str], current: str) -> dict[str, str] | None:
    """Each word that could be `current`, with its meaning. None where a file's name goes."""
    words, config = _without_shared_options(typed)
    if config == "":
        return None
    helps = {name: say(f"help.{name}", local=True).splitlines() for name in _names()}
    found = dict.fromkeys(("--config", "--json", "--help"), "")
    if not words:
        found |= {name: does for name, (_, does) in helps.items() if "_" not in name}
    elif "--" in words:
        return {}
    lines = [form for form, _ in helps.values()] if words else []
    for part in {part: 0 for line in lines for part in read_usage(line).after(words)}:
        if part in _FILES and not current.startswith("-"):
            return None
        found |= _values(part, config)
    # Flags would hide the one word that fits, so they wait for their hyphen.
    plain = {word: meaning for word, meaning in found.items() if not word.startswith("-")}
    offered = found if current.startswith("-") else plain
    return {word: meaning for word, meaning in offered.items() if word.startswith(current)}


def _names() -> list[str]:
    return [*Verb, *LOCAL_COMMANDS]


def _without_shared_options(typed: list[str]) -> tuple[list[str], str | None]:
    words, config = [], None
    remaining = (_unquoted(word) for word in typed if word != "=")  # bash makes that a word
    for word in remaining:
        name, equals, value = word.partition("=")
        if name == "--config":
            config = value if equals else next(remaining, "")
        elif word != "--json":
            words.append(word)
    return words, config


def _unquoted(word: str) -> str:
    with suppress(ValueError):
        return " ".join(shlex.split(word))
    return word


def _values(part: str, config: str | None) -> dict[str, str]:
    if part == "REASON":
        return dict.fromkeys(Reason, "")
    if part == "THREAD":
        return _threads(config)
    return {} if part.isupper() else {part: ""}


def _threads(config: str | None) -> dict[str, str]:
    """From the state, which the daemon keeps current: Tab must not wait for a slow host."""
    with suppress(Exception):  # whatever is wrong, the command itself will name it
        threads = stored_status(state_dir_of(config))["data"]["threads"]
        return {t["handle"]: label(f"{t['state']} {t['title'] or ''}") for t in threads}
    return {}
