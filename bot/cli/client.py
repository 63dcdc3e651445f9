"""Gets a command answered by the cheapest means: the daemon, the stored status, or the rules."""

import json
import time
from contextlib import suppress
from pathlib import Path

from ...adapters.control_socket import DATABASE, Reply, ask_daemon
from ...supervisor.model.enums import ErrorCode
from ...supervisor.model.verbs import Verb
from ..config.files import (
    ConfigError,
    parse_toml,
    read_config,
    read_text,
    stamp_path,
    state_dir_from,
)
from ..setup.output import say


def send_verb(verb: Verb, words: list[str], config: str | None) -> Reply:
    """Send the text of any `--file` in place of its name: the daemon opens no caller's file."""
    # `arguments.split` has put the option right after the thread.
    if verb is Verb.DELTA and "--file" in words[:-1][:3]:
        at = words.index("--file")
        file = Path("/dev/stdin" if words[at + 1] == "-" else words[at + 1])
        words = [*words[:at], read_text(file), *words[at + 2 :]]
    if verb is Verb.QUEUE_ADD:
        words = [part for word in words for part in _option_apart(word, "--file")]
        if "--file" in words[:-1] and "--" not in words[: (at := words.index("--file") + 1)]:
            words[at] = read_text(Path("/dev/stdin" if words[at] == "-" else words[at]))
    return request(words, config)


def _option_apart(word: str, option: str) -> list[str]:
    return word.split("=", 1) if word.startswith(f"{option}=") else [word]


def request(words: list[str], config: str | None) -> Reply:
    state_dir, is_checked = find_state_dir(config)
    if reply := _ask(state_dir, words):
        return reply
    if words == ["status"] and is_checked:
        with suppress(Exception):  # whatever is wrong with the state, the full path names it
            return stored_status(state_dir, check=True)

    from ..config.load import load_config
    from ..daemon.offline import answer_offline

    return Reply(**answer_offline(load_config(config), words))


def reload(config: str | None) -> Reply:
    """The daemon reads the config file itself, and takes no path from a caller."""
    from ..config.load import load_config

    try:
        state_dir = load_config(config).state_dir
    except ConfigError as error:
        return refusal(ErrorCode.INVALID_ARGUMENT, say("operating.not_reloaded", problem=error), 2)
    nothing_runs = say("operating.nothing_to_reload", state_dir=state_dir)
    return _ask(state_dir, ["reload"]) or refusal(ErrorCode.STATE_UNAVAILABLE, nothing_runs, 1)


def board(wanted: str, config: str | None) -> Reply:
    """Get a sign-in link or a metrics token, or sign every browser out.

    The secret is made here, and the daemon is sent only its hash. A sandboxed agent can read a
    request in the state folder, and could race us for the reply, so neither may hold the secret.
    """
    import hashlib
    import secrets

    secret = secrets.token_urlsafe(32)
    reply = request(["board", wanted, hashlib.sha256(secret.encode()).hexdigest()], config)
    data = reply["data"]
    if data["ok"] and wanted == "link":
        data["links"] = [f"{address}/#login={secret}" for address in data["addresses"]]
        reply["text"] = "\n".join([*data["links"], reply["text"]])
    elif data["ok"] and wanted == "metrics-token":
        data["token"] = reply["text"] = secret
    return reply


def refusal(code: ErrorCode, message: str, exit_code: int) -> Reply:
    error = {"code": code, "message": message, "details": {}}
    return Reply(data={"ok": False, "error": error}, text=message, exit=exit_code)


def _ask(state_dir: Path, words: list[str]) -> Reply | None:
    try:
        return ask_daemon(state_dir, words)
    except OSError as error:
        message = say("problems.cannot_ask", state_dir=state_dir, error=error)
        return refusal(ErrorCode.STATE_UNAVAILABLE, message, 1)


def find_state_dir(config: str | None) -> tuple[Path, bool]:
    """Return the state folder, and whether this very config had been found valid before.

    Validating a config takes pydantic, which is slower to import than a whole command.
    """
    path, text = read_config(config)
    with suppress(OSError, ValueError, AttributeError):
        keys = {key.lower().replace("-", "_"): value for key, value in parse_toml(text).items()}
        state_dir = state_dir_from(keys.get("state_dir"), path)
        if stamp_path(state_dir).read_text(encoding="utf-8") == text:
            return state_dir, True

    from ..config.load import parse_config

    return parse_config(path, text).state_dir, False


def stored_status(state_dir: Path, check: bool = False) -> Reply:
    """Return what `status` says while no daemon runs, without loading the rules."""
    from ...adapters.store import damage
    from ..commands.thread_list import left_out

    with damage.opened(state_dir / DATABASE) as db:
        if check:
            damage.check(db)
        rows = db.execute("SELECT status FROM watches WHERE status IS NOT NULL").fetchall()
        keys = "'desk', 'stopped_text', 'left_out_text'"
        meta = dict(db.execute(f"SELECT key, value FROM meta WHERE key IN ({keys})"))
    threads = [json.loads(status) for (status,) in rows]
    presence = json.loads(meta.get("desk", "{}"))
    here = presence.get("here", False) and not 0 < presence.get("here_until", 0) <= time.time()
    data = {"connected": False, "threads": threads, "running": False, "here": here}
    ended = left_out(threads)
    lines = [json.loads(meta["stopped_text"])]
    lines += [thread["line"] for thread in threads if thread["handle"] not in ended]
    lines += [json.loads(meta["left_out_text"]).format(len(ended))] if ended else []
    data |= {"hosts": [], "sources": [], "channels": [], "fleetProblems": []}
    return Reply(data=data, text="\n".join(lines), exit=0)
