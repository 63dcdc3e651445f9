"""Who gets a thread's pages, and who may command it."""

from collections.abc import Iterable, Iterator, Sequence

from ...adapters.chats import Chat
from ...supervisor.model.pages import Page
from ...supervisor.model.policy import OBSERVE_ONLY, Recipient, Rule
from ...supervisor.model.watch import Watch
from ...supervisor.watching.ended import Wanted
from ..engine.engine import Engine


class Audience:
    """A thread belongs to its rule's recipients, or else to the main chats.

    The people of an escalation share it while a page that was passed to them is open.
    """

    def __init__(self, engine: Engine, chats: Sequence[Chat]) -> None:
        self._engine, self._chats = engine, {chat.name: chat for chat in chats}
        self.main = [chat for chat in chats if chat.main is None]
        self._usual = tuple(Recipient(chat.name, chat.operators) for chat in self.main)

    @property
    def divided(self) -> bool:
        return any(rule.recipients or rule.escalations for rule in self._engine.policy.rules)

    @property
    def first_in_line(self) -> list[Chat]:
        rules = (OBSERVE_ONLY, *self._engine.policy.rules)
        return self._chats_of(r for rule in rules for r in self._tiers(rule)[0])

    def _tiers(self, rule: Rule) -> list[tuple[Recipient, ...]]:
        return [rule.recipients or self._usual, *(each.recipients for each in rule.escalations)]

    def _recipients(self, watch: Watch, page: Page | None = None) -> list[Recipient]:
        pages = [page] if page else watch.open_pages
        reached = max((each.escalations for each in pages), default=0)
        return [r for tier in self._tiers(self._engine.rule_of(watch))[: reached + 1] for r in tier]

    def _chats_of(self, recipients: Iterable[Recipient]) -> list[Chat]:
        names = dict.fromkeys(recipient.chat for recipient in recipients)
        return [self._chats[name] for name in names if name in self._chats]  # a node has none

    def chats(self, watch: Watch, page: Page | None = None) -> list[Chat]:
        return self._chats_of(self._recipients(watch, page))

    def latest_chats(self, watch: Watch, page: Page) -> list[Chat]:
        """Those of the page's latest escalation."""
        return self._chats_of(self._tiers(self._engine.rule_of(watch))[page.escalations])

    def watches(
        self, chat: Chat, user: str | None = None, also: Wanted | None = None
    ) -> Iterator[Watch]:
        """The threads whose pages this chat gets, or those of them that `user` may command.

        Of the threads that have ended, only what `also` picks is among them.
        """
        everything = self._engine.watches.current(also)
        if not self.divided:
            return everything
        if user is None:
            return (watch for watch in everything if chat in self.chats(watch))
        return (watch for watch in everything if user in self.operators(chat, watch))

    def operators(self, chat: Chat, watch: Watch | None = None) -> frozenset[str]:
        """Who may command this thread in this chat, or any thread."""
        rules = (OBSERVE_ONLY, *self._engine.policy.rules)
        everyone = (r for rule in rules for tier in self._tiers(rule) for r in tier)
        found = self._recipients(watch) if watch else everyone
        return frozenset(user for r in found if r.chat == chat.name for user in r.operators)

    def may_use(self, chat: Chat, user: str, rule: Rule) -> bool:
        """Whether this rule's threads are this person's own here, without any escalation."""
        return any(r.chat == chat.name and user in r.operators for r in self._tiers(rule)[0])

    def teams(self, chat: Chat | None, user: str) -> set[str]:
        """The teams that a person is in, wherever in that service. The command line is in all."""
        rules = (OBSERVE_ONLY, *self._engine.policy.rules)
        if chat is None:
            return {rule.team for rule in rules}
        service = chat.main or chat
        return {
            rule.team
            for rule in rules
            for r in self._tiers(rule)[0]
            if user in r.operators and any((c.main or c) is service for c in self._chats_of([r]))
        }
