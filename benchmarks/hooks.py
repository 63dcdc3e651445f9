"""What one hook adds to an agent: from starting its shell to its exit, with the bot up and down."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from threadwarden.adapters.agents.hooks.entries import entries
from threadwarden.supervisor.model.enums import Source

ROUNDS = 100
TURN = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")


def measure(title: str, state_dir: Path, project: Path) -> None:
    command = entries(Source.CLAUDE_CODE, state_dir)["Stop"][0]["command"]
    times: dict[str, list[float]] = {name: [] for name in TURN}
    for number in range(ROUNDS):
        for name in TURN:
            event = {"session_id": "s", "prompt_id": f"{title[:2]}{number}", "cwd": str(project)}
            event |= {"hook_event_name": name, "tool_name": "Read", "last_assistant_message": "Hi."}
            began = time.perf_counter()
            subprocess.run(command, shell=True, input=json.dumps(event).encode(), check=True)
            times[name].append(1000 * (time.perf_counter() - began))
    for name, taken in times.items():
        p99 = statistics.quantiles(taken, n=100, method="inclusive")[-1]
        print(f"{title}, {name}: median {statistics.median(taken):.0f} ms, p99 {p99:.0f} ms")


def main(home: Path) -> None:
    state_dir, config = home / "state", home / "config.toml"
    config.write_text(f'state_dir = "{state_dir}"\n[paging]\nafter = "0s"\n')
    program = [Path(sys.executable).with_name("threadwarden"), "--config", config]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([*program, "run"], env=os.environ | {"CODEX_HOME": home}, **quiet) as bot:
        try:
            while not (state_dir / "hooks" / "claude-code.sock").exists():
                time.sleep(0.1)
            measure("up", state_dir, home)
            status = json.loads(subprocess.check_output([*program, "status", "--json"]))
            assert status["threads"][0]["taskId"] == f"up{ROUNDS - 1}", "the bot heard nothing"
        finally:
            bot.terminate()
    measure("down", state_dir, home)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
