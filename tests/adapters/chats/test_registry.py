"""What follows from the registry, and what a new chat can leave out."""

import subprocess
import sys

from threadwarden.adapters.chats import Chat
from threadwarden.adapters.chats.registry import CHATS
from threadwarden.bot.config.secrets import Secrets

from harness import ROOT
from harness.waiting import eventually


def test_a_config_is_read_without_any_chats_library():
    script = "import sys, threadwarden.bot.config.load; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"aiohttp", "telegram", "slack_sdk", "google.protobuf"} & set(loaded)


def test_the_example_env_file_names_no_token_that_is_gone():
    lines = (ROOT / ".env.example").read_text().splitlines()
    named = {line.removesuffix("=") for line in lines if line.endswith("=")}

    assert named - {token for table in CHATS.values() for token in table.tokens} == {"DEADMAN_URL"}


async def test_a_chat_that_can_only_post_gets_each_page_once(world, monkeypatch):
    posted = []

    class PostOnly(Chat):
        async def post(self, message):
            posted.append(message.card.text)
            return message.key

    monkeypatch.setattr(CHATS["telegram"], "build", lambda *_: PostOnly())
    await world.start(world.telegram)

    await (await world.thread()).prompt("@escalate true ;; @say Done.")
    await eventually(lambda: posted)
    await world.ask("answer", "t1", "approve")
    await eventually(lambda: len(posted) > 1)
    await world.settle()

    approval, ending = posted
    assert "needs your approval" in approval and "ended its turn" in ending


def test_an_optional_token_is_wanted_only_when_it_is_set(tmp_path, monkeypatch):
    class Webhook(CHATS["telegram"]):
        tokens = ("HOOK_URL", "HOOK_TOKEN")
        optional_tokens = ("HOOK_TOKEN",)

    table, config = Webhook.model_construct(), tmp_path / "threadwarden.toml"
    assert Secrets(config).wanted_by(table) == ["HOOK_URL"]

    monkeypatch.setenv("HOOK_TOKEN", "s3cret")
    assert Secrets(config).wanted_by(table) == ["HOOK_URL", "HOOK_TOKEN"]
