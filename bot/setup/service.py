"""`service`: runs the bot as a systemd user unit or a launchd agent."""

import json
import os
import plistlib
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...adapters.control_socket import daemon_runs
from ...templates.untrusted import safe
from ...templates.words import say
from ..config.files import ConfigError, config_path
from ..config.load import Config, load_config
from ..config.secrets import Secrets
from ..daemon import log_file
from .output import Failed, failing_on_os_error, show
from .saving import write_private

STOP_WAIT = 100  # systemd gives a service 90 s to stop
SPAWN_WAIT = 2
START_WAIT = 30

Commands = list[list[str]]

MARK = "Written by `threadwarden service install`"
# The service inherits these, since they say where things are.
PASSED_ON = (
    *("CODEX_HOME", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
KEYRING_VARIABLES = ("DBUS_SESSION_BUS_ADDRESS", "PYTHON_KEYRING_BACKEND")
_PROXY = re.compile("(https?|wss?|all|no)_proxy", re.IGNORECASE)
_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Launch:
    program: str
    config: str
    verb: str
    environment: dict[str, str]
    state_dir: Path

    def command(self, verb: str | None = None) -> list[str]:
        return [self.program, "--config", self.config, verb or self.verb]


def launch_for(config: Config) -> Launch:
    # The whole PATH, since `codex` may need `node`, and a contract's checks need their tools.
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    environment = {"PATH": os.pathsep.join(dict.fromkeys(folders))}
    for name in PASSED_ON:
        if value := os.environ.get(name):
            environment[name] = os.path.abspath(os.path.expanduser(value))
    if Secrets(config.path).in_keyring:
        environment |= {name: os.environ[name] for name in KEYRING_VARIABLES if name in os.environ}
    environment |= _proxies(with_password=False)
    verb = "node" if config.file.node and not config.file.fleet else "run"
    launch = Launch(_program(), str(config.path), verb, environment, config.state_dir)
    for text in (*launch.command(), str(config.state_dir), *environment.values()):
        if _UNWRITABLE.search(text):
            raise ConfigError(say("operating.unwritable_path", path=ascii(text)))
    return launch


def _proxies(with_password: bool) -> dict[str, str]:
    """Return the proxy variables. Any agent can read a service's file, so it gets no password."""
    found = ((name, value) for name, value in os.environ.items() if _PROXY.fullmatch(name))
    return {name: value for name, value in sorted(found) if ("@" in value) == with_password}


def _program() -> str:
    """Return this installation's own script, even if the shell ran it through a link."""
    beside = Path(sys.executable).with_name("threadwarden")
    return str(beside) if beside.exists() else os.path.abspath(sys.argv[0])


def warnings(config: Config) -> Iterator[str]:
    file = config.file
    if not (file.chats or file.node):
        yield say("operating.no_chat")
    known = Secrets(config.path)
    for name in file.secrets:
        if name.upper() not in (*known.in_keyring, *known.in_env_file):
            yield say("operating.token_not_kept", name=name)
    for name in _proxies(with_password=True):
        yield say("operating.proxy_not_kept", name=name)


@dataclass(frozen=True)
class Manager:
    name: str
    path: Path  # of the service's file
    render: Callable[[Launch], str]
    ask: list[str]  # prints the service's state
    running: str  # is in that output while the process lives
    start: Commands
    stop: Commands  # may fail, if the manager does not know the service
    forget: Commands  # run once the file is removed


def find_manager() -> Manager:
    return _launchd() if sys.platform == "darwin" else _systemd()


def _systemd() -> Manager:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    systemctl, unit = ["systemctl", "--user"], "threadwarden.service"
    return Manager(
        "systemd",
        folder / "systemd" / "user" / unit,
        _unit_file,
        ask=[*systemctl, "show", "--property=ActiveState", unit],
        running="ActiveState=active",
        start=[[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", unit]],
        stop=[[*systemctl, "disable", "--now", unit]],
        forget=[[*systemctl, "daemon-reload"]],
    )


def _unit_file(launch: Launch) -> str:
    start, reload = _command_line(launch.command()), _command_line(launch.command("reload"))
    settings = [_quoted(f"{name}={value}") for name, value in launch.environment.items()]
    return say("operating.unit", mark=MARK, start=start, reload=reload, environment=settings) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _command_line(words: list[str]) -> str:
    if set(words[0]) & set("\"'\\"):  # systemd takes these only in arguments
        words = ["/usr/bin/env", *words]
    return ":" + " ".join(map(_quoted, words))  # the colon keeps `$` as it is


def _launchd() -> Manager:
    path, domain = Path.home() / "Library/LaunchAgents/threadwarden.plist", f"gui/{os.getuid()}"
    return Manager(
        "launchd",
        path,
        _plist,
        ask=["launchctl", "print", f"{domain}/threadwarden"],
        running="state = running",
        start=[["launchctl", "bootstrap", domain, str(path)]],
        stop=[["launchctl", "bootout", f"{domain}/threadwarden"]],
        forget=[],
    )


def _plist(launch: Launch) -> str:
    log = str(launch.state_dir / log_file.NAME)
    agent = {
        "Label": "threadwarden",
        "ProgramArguments": launch.command(),
        "EnvironmentVariables": launch.environment,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 60,  # it cannot tell a wrong config from a crash
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    return plistlib.dumps(agent).decode().replace("<plist", f"<!-- {MARK} -->\n<plist", 1)


def service(action: str, config: str | None, as_json: bool) -> int:
    with failing_on_os_error("operating.cannot_write"):
        match action:
            case "status":
                return _status(find_manager(), as_json)
            case "print":
                print(find_manager().render(launch_for(_config(config))), end="")
            case "install":
                _install(find_manager(), _config(config))
            case "uninstall":
                _uninstall(find_manager())
    return 0


def _config(given: str | None) -> Config:
    return load_config(str(config_path(given)))  # the service names it, so it must exist


def _installed(manager: Manager) -> str | None:
    """Return the text of the service's file, if there is one. Fail if we did not write it."""
    if not os.path.lexists(manager.path):
        return None
    text = "" if manager.path.is_symlink() else manager.path.read_text("utf-8", "replace")
    if MARK not in text:
        raise Failed(say("operating.not_ours", path=manager.path))
    return text


def _install(manager: Manager, config: Config) -> None:
    launch = launch_for(config)
    text, before, running = manager.render(launch), _installed(manager), _is_running(manager)
    if not running and daemon_runs(config.state_dir):
        raise Failed(say("operating.runs_already", state_dir=config.state_dir))
    for warning in warnings(config):
        show(safe(warning), is_error=True)
    if text != before or not running:
        config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)  # for launchd's log
        write_private(manager.path, text)
        if before:
            with suppress(Failed):
                _stop(manager)
        try:
            _run(manager.start)
        except Failed as failure:
            commands = list(map(shlex.join, manager.start))
            facts = {"path": manager.path, "failure": failure, "commands": commands}
            raise Failed(say("operating.not_started", **facts)) from None
    facts = {"manager": manager.name, "path": manager.path, "launch": launch}
    if not _comes_up(manager, config):
        raise Failed(say("operating.not_up", **facts))
    show(safe(say("operating.installed", **facts)))


def _uninstall(manager: Manager) -> None:
    if installed := _installed(manager) is not None:
        try:
            _stop(manager)
        except Failed:
            if _is_running(manager):
                raise
        manager.path.unlink()
        with suppress(Failed):
            _run(manager.forget)
    show(safe(say("operating.uninstalled", path=manager.path, installed=installed)))


def _status(manager: Manager, as_json: bool) -> int:
    facts = {"manager": manager.name, "path": str(manager.path), "installed": manager.path.exists()}
    facts["running"] = running = _is_running(manager)
    show(json.dumps(facts) if as_json else safe(say("operating.service_status", **facts)))
    return 0 if running else 1


def _stop(manager: Manager) -> None:
    _run(manager.stop)
    until = time.monotonic() + STOP_WAIT
    while _is_running(manager) and time.monotonic() < until:  # launchd does not wait for it
        time.sleep(0.5)


def _comes_up(manager: Manager, config: Config) -> bool:
    """Wait for the bot to answer, since a manager counts any living process as started."""
    began = time.monotonic()
    while not daemon_runs(config.state_dir):
        time.sleep(0.5)
        waited = time.monotonic() - began
        if waited > START_WAIT or (waited > SPAWN_WAIT and not _is_running(manager)):
            return False
    return True


def _is_running(manager: Manager) -> bool:
    try:
        return manager.running in _run([manager.ask])
    except Failed:
        return False


def _run(commands: Commands) -> str:
    output = ""
    for command in commands:
        try:
            done = subprocess.run(command, capture_output=True, timeout=STOP_WAIT, check=False)
            output = (done.stdout + done.stderr).decode(errors="replace").strip()
            failed = done.returncode != 0
        except (OSError, subprocess.TimeoutExpired) as error:
            output, failed = str(error), True
        if failed:
            raise Failed(say("operating.call_failed", command=shlex.join(command), output=output))
    return output
