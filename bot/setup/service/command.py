"""`service install`, `uninstall`, `status` and `print`."""

import json
import shlex
import subprocess
import time
from contextlib import suppress

from ....templates.untrusted import safe
from ....templates.words import say
from ...config.control_client import ask_daemon
from ...config.files import config_path
from ...config.load import Config, load_config
from ..output import Failed, show
from ..saving import write_private
from .launch import launch_for, warnings
from .managers import MARK, Commands, Manager, manager

PATIENCE = 100  # systemd gives a service 90 s to stop
SPAWN_WAIT = 2
START_WAIT = 30


def service(action: str, config: str | None, as_json: bool) -> int:
    try:
        match action:
            case "status":
                return _status(manager(), as_json)
            case "print":
                print(manager().render(launch_for(_config(config))), end="")
            case "install":
                _install(manager(), _config(config))
            case "uninstall":
                _uninstall(manager())
    except OSError as error:
        raise Failed(say("operating.cannot_write", error=error)) from None
    return 0


def _config(given: str | None) -> Config:
    return load_config(str(config_path(given)))  # the service names it, so it must exist


def _installed(it: Manager) -> str | None:
    if not (it.path.exists() or it.path.is_symlink()):
        return None
    text = "" if it.path.is_symlink() else it.path.read_text("utf-8", "replace")
    if MARK not in text:
        raise Failed(say("operating.not_ours", path=it.path))
    return text


def _install(it: Manager, config: Config) -> None:
    launch = launch_for(config)
    text, before, running = it.render(launch), _installed(it), _is_running(it)
    if not running and _answers(config):
        raise Failed(say("operating.runs_already", state_dir=config.state_dir))
    for warning in warnings(config):
        show(safe(warning), is_error=True)
    if text != before or not running:
        config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)  # for launchd's log
        write_private(it.path, text)
        if before:
            with suppress(Failed):
                _stop(it)
        try:
            _run(it.start)
        except Failed as failure:
            commands = list(map(shlex.join, it.start))
            facts = {"path": it.path, "failure": failure, "commands": commands}
            raise Failed(say("operating.not_started", **facts)) from None
    facts = {"manager": it.name, "path": it.path, "launch": launch}
    if not _comes_up(it, config):
        raise Failed(say("operating.not_up", **facts))
    show(safe(say("operating.installed", **facts)))


def _uninstall(it: Manager) -> None:
    if installed := _installed(it) is not None:
        try:
            _stop(it)
        except Failed:
            if _is_running(it):
                raise
        it.path.unlink()
        with suppress(Failed):
            _run(it.forget)
    show(safe(say("operating.uninstalled", path=it.path, installed=installed)))


def _status(it: Manager, as_json: bool) -> int:
    facts = {"manager": it.name, "path": str(it.path), "installed": it.path.exists()}
    facts["running"] = running = _is_running(it)
    show(json.dumps(facts) if as_json else safe(say("operating.service_status", **facts)))
    return 0 if running else 1


def _stop(it: Manager) -> None:
    _run(it.stop)
    until = time.monotonic() + PATIENCE
    while _is_running(it) and time.monotonic() < until:  # launchd does not wait for it
        time.sleep(0.5)


def _comes_up(it: Manager, config: Config) -> bool:
    """A manager calls it started as soon as it has a process, wrong token and all."""
    began = time.monotonic()
    while not _answers(config):
        time.sleep(0.5)
        waited = time.monotonic() - began
        if waited > START_WAIT or (waited > SPAWN_WAIT and not _is_running(it)):
            return False
    return True


def _answers(config: Config) -> bool:
    try:
        return ask_daemon(config.state_dir, ["help"]) is not None
    except OSError:
        return False


def _is_running(it: Manager) -> bool:
    try:
        return it.running in _run([it.ask])
    except Failed:
        return False


def _run(commands: Commands) -> str:
    output = ""
    for command in commands:
        try:
            done = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
            output = (done.stdout + done.stderr).decode(errors="replace").strip()
            failed = done.returncode != 0
        except (OSError, subprocess.TimeoutExpired) as error:
            output, failed = str(error), True
        if failed:
            raise Failed(say("operating.call_failed", command=shlex.join(command), output=output))
    return output
