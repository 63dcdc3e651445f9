"""The real agents as a person runs them: Claude Code and Codex, each headless or in a terminal.

async with ClaudeTui(ScriptedClaude(home, api), project, env) as program:
    await program.start("@run make ;; @say built")
"""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from harness.waiting import eventually

CLAUDE = Path(os.environ.get("THREADWARDEN_TEST_CLAUDE") or Path(sys.prefix, "claude", "claude"))
START_WAIT = 60
# As under Codex, `@run` just runs and `@escalate` asks.
PERMISSIONS = {"allow": ["Bash"], "ask": ["Bash(dangerouslyDisableSandbox:true)"]}
# Whatever is not meant for the scripted model meets a closed port.
NO_WAY_OUT = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:1")
NO_WAY_OUT["NO_PROXY"] = "127.0.0.1,localhost"
# tmux at times misses the end of a pane's process, so a shell notes it.
SHELL = """sh -c 'echo $$ >"$0/pid"; exec "$@"' "$0" "$@"; echo $? >"$0/code" """


class ScriptedClaude:
    """The counterpart of `ScriptedCodex`. It leaves `settings.json` to the test."""

    binary = CLAUDE

    def __init__(self, home, model):
        self.home, self.model = home, model
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home),
            "CLAUDE_CODE_TMPDIR": str(home),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
        }
        home.mkdir(parents=True, exist_ok=True)

    def command(self, cwd):
        """Also answers the questions of a first start in `cwd`."""
        file = self.home / ".claude.json"
        state = json.loads(file.read_text()) if file.exists() else {}
        if str(cwd) not in state.setdefault("projects", {}):
            state["projects"][str(cwd)] = {"hasTrustDialogAccepted": True}
            state["hasCompletedOnboarding"] = True
            state["customApiKeyResponses"] = {"approved": ["dummy"]}
            file.write_text(json.dumps(state))
        settings = json.dumps({"permissions": PERMISSIONS})
        return [self.binary, "--permission-mode", "default", "--settings", settings]


def add_to_config(codex, table, key, value):
    file = codex.home / "config.toml"
    text = file.read_text()
    line = f"{key} = {json.dumps(value)}\n"
    if f"[{table}]\n" in text:
        before, _, after = text.partition(f"[{table}]\n")
        after = after.partition("\n")[2] if after.startswith(key) else after
        file.write_text(f"{before}[{table}]\n{line}{after}")
    else:
        file.write_text(f"{text}\n[{table}]\n{line}")


async def trust_hooks(codex):
    """What "Trust all" in the TUI records. `ScriptedCodex.configure` undoes it."""
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(
        *(codex.binary, "app-server"),
        env=codex.env | NO_WAY_OUT,
        cwd=codex.home,
        stdin=pipe,
        stdout=pipe,
        stderr=asyncio.subprocess.DEVNULL,
    )

    async def call(method, **params):
        request = {"id": method, "method": method, "params": params}
        server.stdin.write(f"{json.dumps(request)}\n".encode())
        while (reply := json.loads(await server.stdout.readline())).get("id") != method:
            pass
        return reply["result"]

    try:
        async with asyncio.timeout(START_WAIT):
            await call("initialize", clientInfo={"name": "keyboard", "version": "0"})
            (listing,) = (await call("hooks/list", cwds=[str(codex.home)]))["data"]
    finally:
        with suppress(ProcessLookupError):
            server.kill()
        await server.communicate()
    for hook in listing["hooks"]:
        table = f"hooks.state.{json.dumps(hook['key'])}"
        add_to_config(codex, table, "trusted_hash", hook["currentHash"])
    return listing["hooks"]


class Gate:
    """A step for either model that lasts until `open()`."""

    def __init__(self, path):
        self._path = path
        wait = f"until [ -e {shlex.quote(str(path))} ]; do sleep 0.05; done"
        self.command = f"sh -c {shlex.quote(wait)}"
        self.step = f"@run {self.command}"

    def open(self):
        self._path.touch()


class Program:
    """`agent` is a `ScriptedClaude` or a `ScriptedCodex`. Closing it ends all that it started."""

    def __init__(self, agent, cwd, env=None, flags=()):
        self.agent, self.model, self.cwd, self.flags = agent, agent.model, cwd, flags
        self.pid = None
        # Hooks and commands get sessions of their own and may outlive the agent.
        self._mark = uuid.uuid4().hex
        self.env = agent.env | NO_WAY_OUT | (env or {}) | {"STARTED_BY_TEST": self._mark}

    async def __aenter__(self):
        self._folder = tempfile.TemporaryDirectory()  # short enough for a socket's path
        self._scratch = Path(self._folder.name)
        self.cwd.mkdir(parents=True, exist_ok=True)
        return self

    async def __aexit__(self, *error):
        try:
            await self.kill()
        finally:
            self._sweep()
            self._folder.cleanup()

    def _sweep(self):
        for file in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f"STARTED_BY_TEST={self._mark}".encode() in file.read_bytes():
                    os.kill(int(file.parent.name), signal.SIGKILL)

    async def start(self, prompt):
        """Returns when the model has the prompt."""
        before = len(self.model.requests)
        await self.launch(prompt)
        await eventually(lambda: len(self.model.requests) > before, self.screen, START_WAIT)
        return self

    async def shows(self, text):
        await eventually(lambda: text in self.screen(), self.screen, START_WAIT)

    async def wait(self):
        """The exit code."""
        await eventually(lambda: self.exit_code() is not None, self.screen)
        return self.exit_code()

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    async def kill(self):
        """Only the agent, as a crash would."""
        if self.pid and self.exit_code() is None:
            self.signal(signal.SIGKILL)
            await self.wait()


class Headless(Program):
    interactive = False

    async def launch(self, prompt):
        with (self._scratch / "output").open("wb") as output:
            self._process = subprocess.Popen(
                [*self.command(), *self.flags, "--", prompt],
                env=self.env,
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def screen(self):
        return (self._scratch / "output").read_text()

    def exit_code(self):
        return self._process.poll()


class Tui(Program):
    interactive = True

    def _sweep(self):
        self.tmux("kill-server")
        super()._sweep()

    def tmux(self, *arguments):
        env = self.env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        command = ["tmux", "-f", os.devnull, "-S", self._scratch / "tmux", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout

    async def launch(self, prompt=None):
        """Without waiting for the model, and so also without a prompt."""
        command = [*self.command(), *self.flags, *(["--", prompt] if prompt else [])]
        keep = ("set-option", "-g", "remain-on-exit", "on", ";")
        keep += ("set-option", "-g", "escape-time", "0", ";")
        size = ("-x", "160", "-y", "60")
        shell = ("sh", "-c", SHELL, self._scratch)
        self.tmux(*keep, "new-session", "-d", *size, "-c", self.cwd, *shell, *command)
        self.pid = int(await eventually(lambda: self._noted("pid"), self.screen))

    def _noted(self, name):
        file = self._scratch / name
        return file.read_text() if file.exists() else ""

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def exit_code(self):
        code = self._noted("code")
        return int(code) if code else None

    def press(self, *keys):
        """By tmux's names: Enter, Escape, C-c, y."""
        self.tmux("send-keys", *keys)

    async def choose(self, key, dialog):
        """A dialog ignores keys for a moment after it opens, so press until it has gone."""
        await self.shows(dialog)

        async def gone():
            self.press(key)
            for _ in range(40):
                if dialog not in self.screen():
                    return True
                await asyncio.sleep(0.05)
            return False

        await eventually(gone, self.screen)

    async def type(self, line):
        self.tmux("send-keys", "-l", "--", f"{line} ")  # the space closes a completion list
        await self.shows(line[-30:])
        await asyncio.sleep(0.3)  # an Enter that follows at once is taken as part of a paste
        self.press("Enter")

    async def quit(self):
        await self.type("/exit")
        return await self.wait()


class ClaudePrint(Headless):
    def command(self):
        return [*self.agent.command(self.cwd), "-p"]


class ClaudeTui(Tui):
    def command(self):
        return self.agent.command(self.cwd)


class CodexExec(Headless):
    def command(self):
        return [self.agent.binary, "exec", "--skip-git-repo-check"]


class CodexTui(Tui):
    def command(self):
        add_to_config(self.agent, f'projects."{self.cwd}"', "trust_level", "trusted")
        return [self.agent.binary, "--no-daemon"]
