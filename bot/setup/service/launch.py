"""What the service starts, and the files and commands that systemd and launchd need for it."""

import os
import plistlib
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ....templates.words import say
from ...config.files import ConfigError
from ...config.load import Config
from ...config.secrets import Secrets
from ...daemon import log_file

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
    """Any agent can read the service's file, so it gets none that holds a password."""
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
