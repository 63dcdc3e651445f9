"""Older names that `doctor` and some tests still import."""

from ..config.files import ConfigError
from ..setup.skill import skill_file as skill_file


def mcp(words: list[str], config: str | None, name: str = "mcp") -> int:
    from .programs import cli

    if code := cli.run([name, *words], {"--config": config} if config else {}):
        raise ConfigError(f"exit code {code}")
    return code


def a2a(words: list[str], config: str | None) -> int:
    return mcp(words, config, "a2a")
