"""Installs the last commit as users do, outside the checkout, and runs what was installed.

python benchmarks/install.py [PYTHON...]

With each Python, pip installs a wheel and a git URL, with every extra and with none. Each plays
the demo, and runs the bot with all that it has. The service then runs under a `systemd --user` of
its own, where one can start. It exits 1 if anything fails.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness import ROOT
from harness.world import CODEX

EXTRAS = "[demo,fleet,lark,tui,mcp,a2a]"
PATIENCE = 600
IMPORT_ALL = """
import importlib, pkgutil, threadwarden.adapters as a, threadwarden.bot as b
for top in (a, b):
    for module in pkgutil.walk_packages(top.__path__, f"{top.__name__}."):
        importlib.import_module(module.name)
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}}
HELLO |= {"clientInfo": {"name": "install", "version": "0"}}

Env = dict[str, str]


class Failed(Exception):
    pass


def run(*command: str | Path, env: Env | None = None, stdin: str = "") -> str:
    """A warning or a traceback fails it too."""
    done = subprocess.run(
        command, env=env, input=stdin, capture_output=True, text=True, timeout=PATIENCE
    )
    if done.returncode or (env and re.search("Traceback|Warning:", done.stderr)):
        raise Failed(f"{' '.join(map(str, command))}\n{done.stdout[-2000:]}{done.stderr[-3000:]}")
    return done.stdout


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"It never happened: {what}")
        time.sleep(0.2)


def new_user(home: Path, venv: Path, extras: str) -> Env:
    """Without the `demo` extra, the user has a Codex of their own."""
    (config := home / ".config" / "threadwarden" / "config.toml").parent.mkdir(parents=True)
    config.write_text("[web]\nport = 0\n" + "[a2a]\nport = 0\n" * bool(extras))
    path = [venv / "bin", *([] if extras else [CODEX.parent]), os.defpath]
    return {"HOME": str(home), "LANG": "C.UTF-8", "PATH": os.pathsep.join(map(str, path))}


def demo(env: Env) -> None:
    if (said := run("threadwarden", "demo", env=env)).count("is promoted: on main") != 2:
        raise Failed(said)


def bot(env: Env, extras: str) -> None:
    log, ready = Path(env["HOME"], "bot.log"), ["The board is at", *["A2A is at"] * bool(extras)]
    quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    with (
        log.open("wb") as file,
        subprocess.Popen(["threadwarden", "run"], env=env, stderr=file, **quiet) as process,
    ):
        try:
            until(lambda: process.poll() or all(each in log.read_text() for each in ready), "run")
            until(lambda: process.poll() or answers(env), "an answer to `status`")
        finally:
            process.terminate()
    if process.returncode or re.search("Traceback|Warning:", log.read_text()):
        raise Failed(log.read_text())
    run("threadwarden", "hooks", "install", "claude", env=env)
    if extras:
        run("python", "-c", IMPORT_ALL, env=env)
        hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
        if "serverInfo" not in (said := run("threadwarden", "mcp", env=env, stdin=f"{hello}\n")):
            raise Failed(said)


def answers(env: Env) -> bool:
    return json.loads(run("threadwarden", "status", "--json", env=env))["running"]


@contextmanager
def systemd(env: Env) -> Iterator[Env | None]:
    """Gives None where it does not start, as on a machine that systemd has not booted."""
    (runtime := Path(env["HOME"], "run")).mkdir(mode=0o700)
    env = env | {"XDG_RUNTIME_DIR": str(runtime)}
    with subprocess.Popen(["/lib/systemd/systemd", "--user"], env=env) as manager:
        try:
            listens = (runtime / "systemd" / "private").exists
            until(lambda: listens() or manager.poll() is not None, "systemd's start")
            yield env if manager.poll() is None else None
        finally:
            manager.terminate()


def service(user: Env) -> str:
    unit = Path(user["HOME"], "threadwarden.service")
    unit.write_text(run("threadwarden", "service", "print", env=user))
    run("systemd-analyze", "verify", unit)
    with systemd(user) as env:
        if env is None:
            return "NOT RUN, since `systemd --user` does not start here; its unit is valid"

        def pid() -> int:
            show = ("show", "--value", "--property=MainPID", unit.name)
            return int(run("systemctl", "--user", *show, env=env))

        run("threadwarden", "service", "install", env=env)
        run("threadwarden", "service", "status", env=env)
        if not (first := pid()):
            raise Failed("The service has no process.")
        os.kill(first, signal.SIGKILL)
        until(lambda: pid() not in (0, first) and answers(env), "a restart after kill -9")
        run("systemctl", "--user", "reload", unit.name, env=env)
        run("systemctl", "--user", "stop", unit.name, env=env)
        until(lambda: not answers(env), "the stop")
        run("threadwarden", "service", "install", env=env)
        run("threadwarden", "service", "uninstall", env=env)
        if answers(env) or any(Path(env["HOME"], ".config").rglob(unit.name)):
            raise Failed("`service uninstall` left the bot running, or its unit.")
    return "installed, restarted after kill -9, reloaded, stopped and uninstalled"


def main(root: Path, pythons: list[str]) -> None:
    os.chdir(root)
    run("git", "clone", "-q", ROOT, "source")
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "./source")
    (wheel,) = root.glob("*.whl")
    # An older pip wants a host in the URL.
    sources = {"wheel": wheel.as_uri(), "git": f"git+file://localhost{root}/source"}
    print("Python   from   extras  install      size    demo")
    for python in pythons:
        version = run(python, "-V").split()[1]
        for name, url in sources.items():
            for extras in ("", EXTRAS):
                home, began = Path(tempfile.mkdtemp(dir=root)), time.monotonic()
                run(python, "-m", "venv", venv := home / "venv")
                run(venv / "bin" / "pip", "install", "-q", f"threadwarden{extras} @ {url}")
                installed, env = time.monotonic(), new_user(home, venv, extras)
                demo(env)
                played, mib = time.monotonic(), run("du", "-sm", venv).split()[0]
                bot(env, extras)
                row = f"{installed - began:5.0f} s {mib:>5} MiB {played - installed:5.0f} s"
                print(f"{version:8} {name:6} {'all' if extras else 'none':7} {row}", flush=True)
    print("The service:", service(env))


if __name__ == "__main__":
    given = [os.path.abspath(name) if os.sep in name else name for name in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        try:
            main(Path(folder), given or [sys.executable])
        except Failed as failure:
            sys.exit(f"FAILED: {failure}")
