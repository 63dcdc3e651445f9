"""The program that an agent runs as a hook. It starts without `site`, and imports little.

This is a documented entry point. Installed hooks name this folder and module, call `main`, and
pass `FOLDER STATE_DIR SOURCE [wake]` (see `entries`), so none of those may change.

The hook saves its event as a file in the state folder, which a sandboxed agent cannot do, and sends
the file's name. If no bot takes it, the file waits for the next start. On a full disk the hook
sends the event itself, and proves that with a write lock in that folder. Whatever goes wrong, the
exit code is 0 and nothing is printed, which both agents take as no decision.
"""

import _socket
import json
import os
import sys
import time

PATIENCE = 0.5
MISSED_BEATS = 3  # seconds without a sign of life, while the agent is kept waiting
LARGEST_INPUT = 64_000_000
DRAIN_WAIT = 2
LONGEST_TEXT = 60_000
MOST_MISSED = 1000
WAKE = 2  # the exit code on which Claude Code starts a turn

_ASKED = ("tool_input", "requested_schema")
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh")
_VARIABLES = ("CLAUDE_CODE_ENTRYPOINT", "CLAUDE_PROJECT_DIR", "CODEX_HOME", "CODEX_THREAD_ID")


def main() -> None:
    code = 0
    try:
        code = _run(*sys.argv[2:])
    except (ValueError, RecursionError) as error:
        print(f"threadwarden: unusable hook input ({error}); no decision", file=sys.stderr)
    except (OSError, KeyboardInterrupt):
        pass
    sys.stderr.flush()
    os._exit(code)


def _run(state_dir: str, source: str, role: str = "") -> int:
    event, folder = _read_event(source), f"{state_dir}/hooks/{source}"
    event["waker"] = role == "wake"
    if event["waker"] and event["env"].get("CLAUDE_CODE_ENTRYPOINT") != "cli":
        return 0  # anywhere but in the TUI, the agent would wait for a waker
    kind = _plain(f"{event['session_id']}.{event['hook_event_name']}{role}")
    name = f"{kind}-{time.time_ns()}-{os.getpid()}"
    while True:
        greeting = _save(folder, name, json.dumps(event).encode())
        try:
            bot = _socket.socket(_socket.AF_UNIX)
            bot.settimeout(None if event["waker"] else _patience())
            bot.connect(os.path.realpath(f"{folder}.sock"))
        except OSError:
            _prune(folder, kind, name, keep=event["waker"] or not event["rejoined"])
            code = None if event["waker"] or event["rejoined"] else 0
            on_file = event["waker"]
        else:
            code, on_file = _call_bot(bot, greeting), False
        if code is not None:
            return code
        # This hook does not block its agent, so it may wait for the bot to come back.
        event["rejoined"] = True
        time.sleep(1)
        os.kill(event["pid"], 0)
        if on_file and not os.path.exists(f"{folder}/{name}"):
            return 0  # a later turn's waker has taken its place


def _patience() -> float:
    return float(os.environ.get("THREADWARDEN_HOOK_PATIENCE") or PATIENCE)


def _plain(text: str) -> str:
    return "".join(c if c.isascii() and (c.isalnum() or c == ".") else "_" for c in text[-150:])


def _read_event(source: str) -> dict:
    data = sys.stdin.buffer.read(LARGEST_INPUT + 1)
    if len(data) > LARGEST_INPUT:
        until = time.monotonic() + DRAIN_WAIT
        while sys.stdin.buffer.read(1 << 20) and time.monotonic() < until:
            pass  # or the agent would get a broken pipe
        raise ValueError(f"it is over {LARGEST_INPUT:,} bytes")
    given = json.loads(data)
    names = ("session_id", "hook_event_name", "cwd")
    if not (isinstance(given, dict) and all(isinstance(given.get(n), str) for n in names)):
        raise ValueError(f"it needs to be a JSON object with {', '.join(names)}")
    given["tool_response"] = _result_text(given.get("tool_response"))
    event = {name: _cut(value) for name, value in given.items()}
    return event | {
        "at": time.time(),
        "cut": any(event.get(name) != given.get(name) for name in _ASKED),
        "transcript_size": _size(given.get("transcript_path")),
        "pid": _agent_pid(source),
        "env": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "rejoined": False,
    }


def _size(path: object) -> int:
    return os.path.getsize(path) if isinstance(path, str) and os.path.isfile(path) else 0


def _result_text(value: object) -> str:
    """A tool's result without ids, scratch files and durations, which differ on every run."""
    if isinstance(value, dict):
        value = [part for name, part in value.items() if not name.endswith(("Id", "OutputPath"))]
    if isinstance(value, list):
        return "\n".join(map(_result_text, value))
    return value if isinstance(value, str) else ""


def _cut(value: object) -> object:
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        return f"{value[: LONGEST_TEXT // 2]} [...] {value[-LONGEST_TEXT // 2 :]}"
    if isinstance(value, dict):
        return {name: _cut(value[name]) for name in list(value)[:100]}
    return [_cut(item) for item in value[:100]] if isinstance(value, list) else value


def _agent_pid(source: str) -> int:
    if source == "claude-code" and os.environ.get("CLAUDE_PID", "").isdigit():
        return int(os.environ["CLAUDE_PID"])
    try:  # dash stays between the agent and its hook; the shells of macOS do not
        with open(f"/proc/{os.getppid()}/stat") as file:
            head, _, tail = file.read().rpartition(")")
    except OSError:
        return os.getppid()
    return int(tail.split()[1]) if head.partition("(")[2] in _SHELLS else os.getppid()


def _save(folder: str, name: str, data: bytes) -> bytes:
    """Saves the event, or locks it on a full disk. Returns what to send to the bot."""
    descriptor = None
    try:
        descriptor = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(descriptor, "wb") as file:
            file.write(data)
    except OSError:
        import fcntl

        if descriptor is not None:
            os.unlink(f"{folder}/{name}")
        proof = os.open(f"{folder}.lock", os.O_WRONLY)  # held until this process ends
        fcntl.lockf(proof, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, locked_byte(data))
        return f"{name} {len(data)}\n".encode() + data
    return f"{name}\n".encode()


def locked_byte(data: bytes | bytearray) -> int:
    """Each event has its own byte of the lock file, so that a lock vouches for only one."""
    import hashlib

    return int.from_bytes(hashlib.sha256(data).digest()[:8], "big") >> 2


def _prune(folder: str, kind: str, name: str, keep: bool) -> None:
    """Deletes files that no bot took, except each thread's latest event of each kind."""
    names = os.listdir(folder)
    stale = [other for other in names if other.startswith(f"{kind}-") and other < name]
    if len(names) > MOST_MISSED:
        stale += sorted(names, key=lambda other: other.split("-")[1:])[: -MOST_MISSED // 2]
    for other in stale if keep else [name]:
        try:  # noqa: SIM105  importing contextlib would cost every hook a millisecond
            os.unlink(f"{folder}/{other}")
        except OSError:
            pass


def _call_bot(bot: _socket.socket, greeting: bytes) -> int | None:
    """Returns the exit code, or None if the bot went away and is worth waiting for."""
    unread, harmless = b"", False
    try:
        bot.sendall(greeting)
        while chunk := bot.recv(65536):
            *lines, unread = (unread + chunk).split(b"\n")
            for message in map(json.loads, lines):
                if "hold" not in message:
                    return _pass_on(bot, message)
                harmless = message["hold"] == "harmless"
                bot.settimeout(None if harmless else max(MISSED_BEATS, _patience()))
    except TimeoutError:
        bot.sendall(b"gone\n")  # so a decision that crosses this is known to be lost
    except ConnectionError:
        pass
    finally:
        bot.close()
    return None if harmless else 0


def _pass_on(bot: _socket.socket, message: dict) -> int:
    if "output" in message:
        sys.stdout.buffer.write(json.dumps(message["output"]).encode())
        sys.stdout.flush()
    elif "wake" in message:
        sys.stderr.buffer.write(message["wake"].encode(errors="replace"))
    try:  # noqa: SIM105  the decision stands even if the bot has died since
        bot.sendall(b"taken\n")
    except OSError:
        pass
    return WAKE if "wake" in message else 0
