"""The chats and operators that a watch rule names in place of the main ones."""

from pydantic import ValidationError

from ...adapters.chats.registry import CHATS
from ...adapters.chats.table import ChatTable
from ...adapters.settings import Table, respelled, unknown, wrong_value
from ...supervisor.model.policy import Recipient
from .schema import ConfigFile


class BadRecipient(Exception):
    """The message names the key, the cause and the fix."""


class Places:
    """Collects every place that gets pages, by its chat's name. The main ones come first."""

    def __init__(self, file: ConfigFile) -> None:
        self._main = file.chats
        self.tables = dict(self._main)

    def recipients(self, table: Table, key: str) -> tuple[Recipient, ...]:
        named = {name: given for name in CHATS if (given := getattr(table, name)) is not None}
        return tuple(self._recipient(name, given, f"{key}.{name}") for name, given in named.items())

    def _recipient(self, service: str, given: dict[str, object], key: str) -> Recipient:
        if (main := self._main.get(service)) is None:
            raise BadRecipient(f"{key}: needs a [{service}] section too, for the bot's main chat")
        try:
            table = _overridden(main, given := respelled(given, "_"))
        except ValidationError as error:
            raise BadRecipient(f"{key}.{wrong_value(error.errors()[0])}") from None
        except ValueError as error:
            raise BadRecipient(f"{key}: {error}") from None
        name = service if _place(table) == _place(main) else ":".join((service, *_place(table)))
        known = self.tables.setdefault(name, table)
        for setting in given.keys() & {"excerpts", "pin"}:
            if getattr(table, setting) != getattr(known, setting):
                fix = "it holds for the whole chat, so set it where that chat is first named"
                raise BadRecipient(f"{key}.{setting}: {fix}")
        return Recipient(name, frozenset(map(str, table.operators)))


def _overridden(main: ChatTable, given: dict[str, object]) -> ChatTable:
    """Another chat takes neither the main one's topic nor its consent to excerpts."""
    allowed = (*main.place_keys, "operators", "excerpts", "pin")
    for key in given.keys() - set(allowed):
        raise unknown("key", key, allowed)
    kept = {key: getattr(main, key) for key in main.model_fields_set}
    if main.place_keys and main.place_keys[0] in given:
        kept = {key: value for key, value in kept.items() if key not in main.place_keys}
        table = type(main).model_validate(kept | given)
        if _place(table)[0] == _place(main)[0]:
            return table
        kept.pop("excerpts", None)
    return type(main).model_validate(kept | given)


def _place(table: ChatTable) -> list[str]:
    return [str(value) for key in table.place_keys if (value := getattr(table, key)) is not None]
