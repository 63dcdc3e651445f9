"""Reads from a thread's files what the server does not tell while the thread is unloaded."""

import fcntl
import json
import mmap
from contextlib import suppress
from pathlib import Path

from .rpc import Json

_MODE = "collaboration_mode_kind"
_SANDBOX_RECORDS = ("turn_context", "thread_settings_applied")


def runs_nowhere(record: Json) -> bool:
    """Whether no process holds the thread's lock. False if the lock cannot be seen."""
    for home in Path(record.get("path") or "").parents:
        if (locks := home / "thread-writer-locks").is_dir():
            try:
                with (locks / f"{record['id']}.lock").open("rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return isinstance(error, FileNotFoundError)
            return True
    return False


def in_plan_mode(task_started: Json) -> bool:
    return task_started.get(_MODE) == "plan"


def was_planning(record: Json) -> bool:
    return in_plan_mode(_last(record, _MODE, ("task_started",)) or {})


def own_sandbox(record: Json) -> Json | None:
    """The parameters with which `thread/resume` restores the sandbox, or None if it cannot.

    Codex restores a thread's approval policy and its named profile. Of any other sandbox it
    keeps at most the mode, and takes the rest from the config, which may allow more.
    """
    settings = _last(record, "permission_profile", _SANDBOX_RECORDS)
    if settings is None:
        return None
    profile = settings["permission_profile"]
    if settings.get("active_permission_profile") or profile["type"] == "disabled":
        return {}
    if profile["type"] != "managed" or profile["file_system"]["type"] != "restricted":
        return None
    entries = profile["file_system"]["entries"]
    if any(entry["access"] not in ("read", "write") for entry in entries):
        return None
    writable = [entry["path"] for entry in entries if entry["access"] == "write"]
    if not writable:
        return {"sandbox": "read-only"}
    roots = [place["path"] for place in writable if place["type"] == "path"]
    special = [place["value"]["kind"] for place in writable if place["type"] == "special"]
    if settings["cwd"] not in roots and "project_roots" not in special:
        return None
    details = {
        "writable_roots": [root for root in roots if root != settings["cwd"]],
        "network_access": profile["network"] == "enabled",
        "exclude_slash_tmp": "slash_tmp" not in special,
        "exclude_tmpdir_env_var": "tmpdir" not in special,
    }
    return {"sandbox": "workspace-write", "config": {"sandbox_workspace_write": details}}


def _last(record: Json, field: str, kinds: tuple[str, ...]) -> Json | None:
    """Find the last payload of these kinds with this field. A rollout can be huge to parse."""
    with (
        suppress(OSError, ValueError),
        open(record.get("path") or "", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        end = text.rfind(b"\n")
        while (found := text.rfind(f'"{field}":'.encode(), 0, max(end, 0))) >= 0:
            end = text.rfind(b"\n", 0, found) + 1
            line = json.loads(text[end : text.find(b"\n", found)])
            payload = line["payload"]
            if (payload["type"] if line["type"] == "event_msg" else line["type"]) in kinds:
                return payload.get("thread_settings", payload)
    return None
