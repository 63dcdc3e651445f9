"""What a service manager must start, and in what environment."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ....templates.words import say
from ...config.files import ConfigError
from ...config.load import Config
from ...config.secrets import Secrets
from ...config.variables import named_by

# They say where things are.
PASSED_ON = (
    *("CODEX_HOME", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
OF_THE_KEYRING = ("DBUS_SESSION_BUS_ADDRESS", "PYTHON_KEYRING_BACKEND")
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
        environment |= {name: os.environ[name] for name in OF_THE_KEYRING if name in os.environ}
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
    """The script of this very installation, wherever the shell has found a link to it."""
    beside = Path(sys.executable).with_name("threadwarden")
    return str(beside) if beside.exists() else os.path.abspath(sys.argv[0])


def warnings(config: Config) -> Iterator[str]:
    file = config.file
    if not (file.chats or file.node):
        yield say("operating.no_chat")
    known = Secrets(config.path)
    for name in named_by(file):
        if name.upper() not in (*known.in_keyring, *known.in_env_file):
            yield say("operating.token_not_kept", name=name)
    for name in _proxies(with_password=True):
        yield say("operating.proxy_not_kept", name=name)
