"""Gets a command answered by the lightest means that will do."""

import tomllib
from contextlib import suppress
from pathlib import Path

from ..config.control_client import ask_daemon, stored_status
from ..config.files import read_config, stamp_path, state_dir_from


def request(words: list[str], config: str | None) -> dict:
    path, text = read_config(config)
    state_dir = _checked_state_dir(path, text)
    if unchecked := state_dir is None:
        from ..config.load import parse_config

        state_dir = parse_config(path, text).state_dir
    try:
        if reply := ask_daemon(state_dir, words):
            return reply
    except OSError as error:
        from ...templates.words import say

        message = say("problems.cannot_ask", state_dir=state_dir, error=error)
        refusal = {"code": "STATE_UNAVAILABLE", "message": message, "details": {}}
        return {"data": {"ok": False, "error": refusal}, "text": message, "exit": 1}
    if words == ["status"] and not unchecked:
        with suppress(Exception):  # whatever is wrong with the state, the full path names it
            return stored_status(state_dir, checked=True)

    from ..config.load import parse_config
    from ..daemon.offline import answer_offline

    return answer_offline(parse_config(path, text), words)


def state_dir_of(config: str | None) -> Path:
    path, text = read_config(config)
    if state_dir := _checked_state_dir(path, text):
        return state_dir
    from ..config.load import parse_config

    return parse_config(path, text).state_dir


def _checked_state_dir(path: Path, text: str) -> Path | None:
    """The state folder, if this very text has been found valid before."""
    with suppress(OSError, ValueError, AttributeError):
        keys = {key.lower().replace("-", "_"): value for key, value in tomllib.loads(text).items()}
        state_dir = state_dir_from(keys.get("state_dir"), path)
        if stamp_path(state_dir).read_text(encoding="utf-8") == text:
            return state_dir
    return None
