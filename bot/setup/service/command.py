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
from .launch import MARK, Commands, Manager, find_manager, launch_for, warnings

STOP_WAIT = 100  # systemd gives a service 90 s to stop
SPAWN_WAIT = 2
START_WAIT = 30


def service(action: str, config: str | None, as_json: bool) -> int:
    try:
        match action:
            case "status":
                return _status(find_manager(), as_json)
            case "print":
                print(find_manager().render(launch_for(_config(config))), end="")
            case "install":
                _install(find_manager(), _config(config))
            case "uninstall":
                _uninstall(find_manager())
    except OSError as error:
        raise Failed(say("operating.cannot_write", error=error)) from None
    return 0


def _config(given: str | None) -> Config:
    return load_config(str(config_path(given)))  # the service names it, so it must exist


def _installed(manager: Manager) -> str | None:
    if not (manager.path.exists() or manager.path.is_symlink()):
        return None
    text = "" if manager.path.is_symlink() else manager.path.read_text("utf-8", "replace")
    if MARK not in text:
        raise Failed(say("operating.not_ours", path=manager.path))
    return text


def _install(manager: Manager, config: Config) -> None:
    launch = launch_for(config)
    text, before, running = manager.render(launch), _installed(manager), _is_running(manager)
    if not running and _answers(config):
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
    """Wait for the bot to answer: to a manager, any process counts as started."""
    began = time.monotonic()
    while not _answers(config):
        time.sleep(0.5)
        waited = time.monotonic() - began
        if waited > START_WAIT or (waited > SPAWN_WAIT and not _is_running(manager)):
            return False
    return True


def _answers(config: Config) -> bool:
    try:
        return ask_daemon(config.state_dir, ["help"]) is not None
    except OSError:
        return False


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
