"""The command that adds an extra fits the way that Threadwarden was installed."""

import shlex
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from threadwarden.bot.config.extras import install_command

from harness import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("extra", sorted(PROJECT["optional-dependencies"].keys() - {"dev"}))
def test_pipx_is_given_all_of_an_extra(extra, tmp_path, monkeypatch):
    (tmp_path / "pipx_metadata.json").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))

    words = shlex.split(install_command(extra))

    assert words[:3] == ["pipx", "inject", tmp_path.name]
    wanted = PROJECT["optional-dependencies"][extra]
    assert set(map(Requirement, words[3:])) == set(map(Requirement, wanted))


def test_an_environment_without_pip_is_uvs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    words = shlex.split(install_command("tui"))
    assert words[:5] == ["uv", "pip", "install", "--python", sys.executable]
