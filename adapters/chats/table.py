"""What a chat declares: its keys in the config, its tokens, and how it is built."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

from ..settings import Table
from . import Chat

Tokens = Mapping[str, str]  # by the names of their variables


class Memory(Protocol):
    """Values that outlive a restart."""

    def get(self, key: str) -> Any: ...

    def set(self, key: str, value: object) -> None: ...


class ChatTable(Table):
    """A chat's section of the config. Its fields are the keys; a subclass adds its own."""

    name: ClassVar[str]  # the section's name, and that of the chat's extra if it has one
    tokens: ClassVar[tuple[str, ...]] = ()  # the variables that hold its secrets
    optional_tokens: ClassVar[tuple[str, ...]] = ()  # those of `tokens` that may be unset
    extra_modules: ClassVar[tuple[str, ...]] = ()  # what it imports from its extra
    takes_commands: ClassVar[bool] = False
    works: ClassVar[str] = "doctor.chat_works"  # the phrase of `doctor` when all is well
    # The key that `init` learns from a first message. Without one, the chat is set up by hand.
    # With one, its template needs the blocks `intro` and `write_now`.
    init_key: ClassVar[str] = ""
    place_keys: ClassVar[tuple[str, ...]] = ()  # with which a watch rule names another place

    operators: Sequence[Any] = ()  # the ids of the people who may command
    excerpts: bool = False
    pin: bool = True

    @abstractmethod
    def build(self, tokens: Tokens, memory: Memory | None) -> Chat:
        """Import the chat's module in here, so that only a configured chat's library is loaded."""

    def place(self, tokens: Tokens) -> str:
        """Names where pages go. When that changes, open pages are posted anew.

        It is stored, so it must hold no secret.
        """
        return ""

    def open(self, tokens: Tokens, memory: Memory | None = None) -> Chat:
        """Call within a running event loop."""
        chat = self.build(tokens, memory)
        chat.name, chat.excerpts = self.name, self.excerpts
        chat.takes_commands, chat.pins = self.takes_commands, self.pin and self.takes_commands
        chat.operators = frozenset(map(str, self.operators))
        return chat
