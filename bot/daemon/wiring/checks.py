"""What decides whether work is done."""

from ....adapters.agents.codex.binary import find_codex
from ....adapters.judge import Judge
from ....adapters.verifiers.verifier import Verifier
from ...config import secrets
from ...config.load import Config


def verifier(config: Config) -> Verifier:
    return Verifier(config.state_dir / "verifier", find_codex(), config.file.verifier.at_once)


def judge(config: Config, tokens: secrets.Secrets) -> Judge | None:
    table = config.file.judge
    if table is None:
        return None
    key = table.api_key_env and tokens.require(table.api_key_env, "[judge]")
    return Judge(table.url, table.model, key, table.timeout)
