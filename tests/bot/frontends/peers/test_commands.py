"""`threadwarden mcp setup` and `threadwarden a2a`."""

import sys

import pytest

from threadwarden.bot.config.extras import require_extra
from threadwarden.bot.config.files import ConfigError


@pytest.mark.parametrize("extra", ["mcp", "a2a"])
def test_a_missing_extra_names_its_install_command(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ConfigError, match=f"pip install .*{extra}"):
        require_extra(extra)


def test_setting_up_again_keeps_an_edited_skill(tmp_path, run_cli):
    skill = tmp_path / "codex" / "skills" / "supervise-threads" / "SKILL.md"
    assert run_cli("mcp", "setup").code == 0
    skill.write_text("mine")

    assert run_cli("mcp", "setup").code == 0

    assert skill.read_text().startswith("---\nname: supervise-threads\n")
    assert skill.with_suffix(".md.old").read_text() == "mine"


def test_tokens_are_issued_listed_and_revoked(run_cli):
    for words in ("issue planner --thread t7", "issue other", "revoke other"):
        assert run_cli("a2a", *words.split()).code == 0
    for words in ("issue ../up", "issue planner --thread", "issue planner --thread x", "revoke x"):
        assert run_cli("a2a", *words.split()).code == 2

    assert run_cli("a2a", "list").out == "planner: answers all threads but t7\n"
