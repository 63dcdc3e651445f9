"""systemd and launchd: the file that each reads, and the commands that make it act."""

import os
import plistlib
import sys
from pathlib import Path
from typing import Protocol

from ....templates.words import say
from ...daemon import log_file
from .launch import Launch

Commands = list[list[str]]

MARK = "Written by `threadwarden service install`"


class Manager(Protocol):
    name: str
    path: Path
    ask: list[str]  # prints how the service is
    running: str  # in that answer, while its process lives
    start: Commands
    stop: Commands  # may fail, if it does not know the service
    forget: Commands  # once its file is removed

    def render(self, launch: Launch) -> str: ...


def manager() -> Manager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _command_line(words: list[str]) -> str:
    if set(words[0]) & set("\"'\\"):  # systemd takes these only in arguments
        words = ["/usr/bin/env", *words]
    return ":" + " ".join(map(_quoted, words))  # the colon keeps `$` as it is


class Systemd:
    name, running, _unit = "systemd", "ActiveState=active", "threadwarden.service"

    def __init__(self) -> None:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.path = folder / "systemd" / "user" / self._unit
        self.ask = self._call("show", "--property=ActiveState", self._unit)
        self.forget = [self._call("daemon-reload")]
        self.start = [*self.forget, self._call("enable", "--now", self._unit)]
        self.stop = [self._call("disable", "--now", self._unit)]

    def _call(self, *words: str) -> list[str]:
        return ["systemctl", "--user", *words]

    def render(self, launch: Launch) -> str:
        unit = say(
            "operating.unit",
            mark=MARK,
            start=_command_line(launch.command()),
            reload=_command_line(launch.command("reload")),
            environment=[_quoted(f"{name}={value}") for name, value in launch.environment.items()],
        )
        return f"{unit}\n"


class Launchd:
    name, running, _label = "launchd", "state = running", "threadwarden"

    def __init__(self) -> None:
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._service = f"{self._domain}/{self._label}"
        self.ask = ["launchctl", "print", self._service]
        self.start = [["launchctl", "bootstrap", self._domain, str(self.path)]]
        self.stop = [["launchctl", "bootout", self._service]]
        self.forget: Commands = []

    def render(self, launch: Launch) -> str:
        log = str(launch.state_dir / log_file.NAME)
        agent = {
            "Label": self._label,
            "ProgramArguments": launch.command(),
            "EnvironmentVariables": launch.environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 60,  # it cannot tell a wrong config from a crash
            "StandardOutPath": log,
            "StandardErrorPath": log,
        }
        return plistlib.dumps(agent).decode().replace("<plist", f"<!-- {MARK} -->\n<plist", 1)
