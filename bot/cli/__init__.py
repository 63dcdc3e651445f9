"""The `threadwarden` program, which imports little until it knows that it needs more."""

import atexit
import gc
import io
import sys
from typing import TYPE_CHECKING

from ...supervisor.model.verbs import Type, Verb
from ..config.files import ConfigError
from ..setup.output import Failed, discard, show, show_reply
from . import arguments
from .running import run_daemon

if TYPE_CHECKING:
    from .group import Root

# Libraries load these if they can, and do without them if they cannot.
_UNUSED = (
    "httpx._main",  # a command line of its own, which takes 8 MiB where rich is installed
    "frozenlist._frozenlist",  # for aiohttp's lists of callbacks; it needs 1 MiB of C++ runtime
    "bz2",  # for shutil's archives
    "lzma",
)


def main() -> int:
    # Imports make little garbage, and an exit frees it all: looking for it is a fifth of a command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    for name in _UNUSED:
        sys.modules.setdefault(name, None)  # pyright: ignore[reportArgumentType]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")

    try:
        return _run(*arguments.split(sys.argv[1:]))
    except ConfigError as error:
        show(str(error), is_error=True)
        return 2
    except Failed as failure:
        show(str(failure), is_error=True)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        discard()
        return 0


def _run(words: list[str], options: arguments.Options) -> int:
    if not (words or options):
        show(_group().make_context("threadwarden", []).get_help())
        return 2

    verb = Verb.of(words)[0] if " ".join(words[:2]).lower() != "nodes setup" else None
    config = options.get("--config")
    if words in (["run"], ["node"]) and config != "" and options.keys() <= {"--config"}:
        return run_daemon(config, as_node=words == ["node"])  # Click would stay in its memory
    if verb is None or config == "" or options.keys() & {"--help", "--version"}:
        return _group().run(verb.split() if verb else words, options)

    # A verb goes straight to the daemon, since importing Click would slow it by half.
    from .client import send_verb

    as_json = "--json" in options or (verb.takes(Type.KEY) and not sys.stdout.isatty())
    code = show_reply(reply := send_verb(verb, words, config), as_json)
    if code == 2 and "did you mean" not in reply["text"]:
        _group().suggest(verb, words[1:])
    elif verb is Verb.HELP and not as_json:
        show("".join(f"\nthreadwarden {usage}\n    {does}" for usage, does in _group().programs()))
    return code


def _group() -> "Root":
    from .programs import cli

    return cli
