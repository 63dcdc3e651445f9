"""Builds the configured chats."""

from ....adapters.chats import Chat
from ....adapters.store.database import Database
from ...config.extras import require_extra
from ...config.load import Config
from ...config.secrets import Secrets


def chats(config: Config, tokens: Secrets, db: Database | None = None) -> list[Chat]:
    """Call within a running event loop. Every token is found before anything is opened."""
    ready = []
    for name, table in config.file.chats.items():
        require_extra(name, table.extra_modules)
        ready.append((table, {each: tokens.require(each, f"[{name}]") for each in table.tokens}))
    return [table.open(found, db) for table, found in ready]


def places(config: Config, tokens: Secrets) -> dict[str, str]:
    """Where in each chat the pages go."""
    return {
        name: table.place({each: tokens.get(each) or "" for each in table.tokens})
        for name, table in config.file.chats.items()
    }
