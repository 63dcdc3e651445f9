"""An app-server that misbehaves as its first argument says. The second is a file for its pids."""

import json
import os
import subprocess
import sys
import time

how, pids = sys.argv[1:]
SECRET = "PLANTED-7731"
child = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
with open(pids, "a") as file:
    file.write(f"{os.getpid()} {child.pid} ")
print(SECRET, file=sys.stderr)

HOSTILE = {
    "id": "hostile",
    "name": "\x1b[2J<!channel> <b>&\n\u202e\ud800 token=hunter2hunter2 " + "<&>" * 400,
    "preview": SECRET,
    "turns": [SECRET],
    "source": {"subAgent": {"thread_spawn": {"agent_path": SECRET, "agent_role": SECRET}}},
    "status": {"type": "active", "activeFlags": ["f" * 200] * 20},
    "gitInfo": {"branch": "ghp_" + "a1" * 18, "sha": SECRET, "originUrl": SECRET},
}


def listed(params):
    start = int(params["cursor"] or 0)
    end = start + params["limit"]
    rows = [HOSTILE | {"id": f"row-{number}-end"} for number in range(start, end)]
    return {"data": rows, "nextCursor": str(end)}


for line in sys.stdin:
    call = json.loads(line)
    reply = {"result": {}}
    if "id" not in call:
        continue
    if call["method"] == "thread/list":
        while how in ("flood", "endless"):
            sys.stdout.write(f"{SECRET}\n" if how == "flood" else "x" * 100_000)
        if how == "crash":
            sys.exit(SECRET)
        if how == "slow":
            time.sleep(600)
        reply = {
            "error": {"error": {"message": SECRET}},
            "no-page": {"result": [SECRET]},
            "bad-row": {"result": {"data": [{"id": "a", "name": {"text": SECRET}}]}},
            "bad-cursor": {"result": {"data": [], "nextCursor": {"at": SECRET}}},
            "too-many": {"result": {"data": [{"id": "a"}] * 101}},
            "hostile": {"result": listed(call["params"])},
        }[how]
    print(json.dumps({"id": call["id"]} | reply), flush=True)
