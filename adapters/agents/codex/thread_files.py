"""What Codex's server does not tell of a thread that it has not loaded, but its files do."""

import fcntl
import json
import mmap
from pathlib import Path

from .rpc import Json

_SANDBOX_RECORDS = ("turn_context", "thread_settings_applied")


def runs_nowhere(record: Json) -> bool:
    """Whichever process has a thread loaded holds its lock. False if that cannot be seen."""
    for home in Path(record.get("path") or "").parents:
        if (locks := home / "thread-writer-locks").is_dir():
            try:
                with (locks / f"{record['id']}.lock").open("rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return isinstance(error, FileNotFoundError)
            return True
    return False


def was_planning(record: Json) -> bool:
    started = _last(record, "collaboration_mode_kind", ("task_started",))
    return started is not None and started["collaboration_mode_kind"] == "plan"


def own_sandbox(record: Json) -> Json | None:
    """What `thread/resume` needs to bring it back. None if it is not known, or cannot be said.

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
    """The last payload of these kinds with this field. From the end, as a rollout can be huge."""
    try:
        with (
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
    except (OSError, ValueError):
        pass
    return None
