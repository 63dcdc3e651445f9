"""A strict stand-in for `oly`: `fake_oly.py FOLDER ARGUMENTS...`.

Its sessions are those of the tmux server at `FOLDER/tmux`. It takes only the documented commands
that a watcher may use, and notes any other call in `FOLDER/refused`. While `FOLDER/down` exists
its daemon is down. `FOLDER/others` holds a number of further sessions, which are listed first.
"""

import json
import os
import subprocess
import sys
import zlib

FOLDER = sys.argv[1]
VALUED = {
    "ls": {"--node", "--status", "--search", "--tag", "--since", "--until", "--limit"},
    "logs": {"--node", "--tail", "--timeout"},
    "send": {"--node"},
}
SWITCHES = {"ls": {"--json"}, "logs": {"--no-truncate", "--from-file", "--wait-for-prompt"}}
KEYS = {"key:enter": b"\r", "key:esc": b"\x1b", "key:ctrl+c": b"\x03"}
STATUSES = {"created", "running", "stopping", "stopped", "killed", "failed", "unknown"}


def refuse(why):
    with open(f"{FOLDER}/refused", "a") as file:
        print(why, sys.argv[2:], file=file)
    sys.exit(f"error: {why}")


def tmux(*arguments, stdin=b""):
    command = ["tmux", "-u", "-S", f"{FOLDER}/tmux", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True)
    return None if done.returncode else done.stdout.decode()


def screen(session):
    return tmux("capture-pane", "-p", "-J", "-t", f"={session}:")


def item(session, pid, cwd, command, printed):
    return {
        "id": session,
        "title": None,
        "tags": [],
        "command": command[0],
        "arguments": command[1:],
        "current_working_directory": cwd,
        "pid": pid,
        "status": "running",
        "created_at": "2026-04-01T08:00:00Z",
        "started_at": "2026-04-01T08:00:00Z",
        "ended_at": None,
        "input_needed": False,
        "last_total_bytes": printed,
        "last_output_epoch": "2026-04-01T08:00:00Z",
        "notifications_enabled": True,
    }


def ls(options):
    if "--json" not in options or options.get("--status", "running") not in STATUSES:
        refuse("bad listing")
    items = []
    if os.path.exists(f"{FOLDER}/others"):
        with open(f"{FOLDER}/others") as file:
            items = [item(f"o{n}", None, "/", ["top"], 0) for n in range(int(file.read()))]
    facts = "#{session_name}\t#{pane_pid}\t#{pane_current_path}\t#{@command}"
    for line in (tmux("list-panes", "-a", "-F", facts) or "").splitlines():
        session, pid, cwd, command = line.split("\t")
        printed = zlib.crc32((screen(session) or "").encode())
        items.append(item(session, int(pid), cwd, json.loads(command), printed))
    limit = int(options.get("--limit", 10))
    print(json.dumps({"items": items[:limit], "total": len(items), "offset": 0, "limit": limit}))


def keys_of(chunk):
    if chunk.startswith("oly-file:") or chunk == "oly-clipboard":
        refuse("it would send a file or the clipboard")
    if chunk.startswith("key:hex:"):
        return bytes.fromhex(chunk.removeprefix("key:hex:"))
    if chunk.startswith("key:"):
        return KEYS.get(chunk) or refuse("unknown key")
    return chunk.encode()


def main(verb, *arguments):
    if verb not in VALUED:
        refuse("not for a watcher")
    options, words, rest = {}, [], iter(arguments)
    for word in rest:
        if word in VALUED[verb]:
            options[word] = next(rest)
        elif word in SWITCHES.get(verb, ()):
            options[word] = True
        elif word.startswith("-"):
            refuse("unknown option")
        else:
            words.append(word)
    if bool(words) == (verb == "ls") or (verb == "logs" and len(words) > 1):
        refuse("wrong arguments; without an id it would pick the newest session")
    down = os.path.exists(f"{FOLDER}/down")
    if down:
        print("warning: daemon unavailable", file=sys.stderr)
    if verb == "ls":
        return ls(options)
    text = screen(words[0])
    if text is None or (down and verb == "send"):
        sys.exit("error: no such session")
    if verb == "logs":
        return print("\n".join(text.rstrip().split("\n")[-int(options.get("--tail", 40)) :]))
    data = b"".join(map(keys_of, words[1:])) if words[1:] else sys.stdin.buffer.read()
    paste = ("paste-buffer", "-r", "-d", "-t", f"={words[0]}:")
    return tmux("load-buffer", "-", ";", *paste, stdin=data)


if __name__ == "__main__":
    main(*sys.argv[2:])
