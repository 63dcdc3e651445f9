"""What a service manager must start, and in what environment."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...templates.words import say
from ..config.files import ConfigError, read_text
from ..config.load import Config
from ..config.variables import named_by

# They say where things are. A proxy's address may hold a password, so it is not among them.
PASSED_ON = (
    *("CODEX_HOME", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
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
    verb = "node" if config.file.node and not config.file.fleet else "run"
    launch = Launch(_program(), str(config.path), verb, environment, config.state_dir)
    for text in (*launch.command(), str(config.state_dir), *environment.values()):
        if _UNWRITABLE.search(text):
            raise ConfigError(say("operating.unwritable_path", path=ascii(text)))
    return launch


def _program() -> str:
    """The script of this very installation, wherever the shell has found a link to it."""
    beside = Path(sys.executable).with_name("threadwarden")
    return str(beside) if beside.exists() else os.path.abspath(sys.argv[0])


def warnings(config: Config) -> Iterator[str]:
    file = config.file
    if not (file.telegram or file.slack or file.lark or file.node):
        yield say("operating.no_chat")
    kept = read_text(config.env_file).upper() if config.env_file.is_file() else ""
    for name in named_by(file):
        if not re.search(rf"^\s*(EXPORT\s+)?{re.escape(name.upper())}\s*=\s*\S", kept, re.M):
            yield say("operating.token_not_kept", name=name, env_file=config.env_file)
