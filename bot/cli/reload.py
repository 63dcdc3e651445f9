"""`reload` on the command line. The daemon reads the file itself, and takes no path from us."""

import json
import sys

from ...templates.words import say
from ..config.control_client import ask_daemon
from ..config.files import ConfigError
from ..config.load import load_config


def reload(words: list[str], config: str | None, as_json: bool) -> int:
    if words:
        raise ConfigError(say("operating.usage", name="reload"))
    reply = _ask(config)
    if as_json:
        print(json.dumps(reply["data"]))
    else:
        print(reply["text"], file=sys.stderr if reply["exit"] else sys.stdout)
    return reply["exit"]


def _ask(config: str | None) -> dict:
    try:
        state_dir = load_config(config).state_dir
    except ConfigError as error:
        return _failure("INVALID_ARGUMENT", say("operating.not_reloaded", problem=error), 2)
    try:
        if reply := ask_daemon(state_dir, ["reload"]):
            return reply
        message = say("operating.nothing_to_reload", state_dir=state_dir)
    except OSError as error:
        message = say("problems.cannot_ask", state_dir=state_dir, error=error)
    return _failure("STATE_UNAVAILABLE", message, 1)


def _failure(code: str, message: str, exit_code: int) -> dict:
    error = {"code": code, "message": message, "details": {}}
    return {"data": {"ok": False, "error": error}, "text": message, "exit": exit_code}
