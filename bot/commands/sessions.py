"""`sessions`: the catalog in full for a terminal, and cut to one message for a chat."""

import shlex
from functools import partial
from typing import Self

from ...adapters.catalog.hosts import parse_query
from ...adapters.catalog.records import Query
from ...adapters.messages import MESSAGE_WEIGHT, Button, Card, Section
from ...supervisor.model.commands import Command
from ...supervisor.model.verbs import Verb
from ...templates.untrusted import visible
from ..engine.views import Json
from .context import Bot, Origin, Reply, handler

CHAT_LIMIT = 10
CHAT_ROWS = 30
CHAT_HOSTS = 20
MOST_BUTTONS = 6


@handler(Verb.SESSIONS)
async def sessions(bot: Bot, command: Command, origin: Origin) -> Reply:
    bot.require_the_machine()
    query = parse_query(({"limit": CHAT_LIMIT} if origin.chat else {}) | dict(command.flags))
    listing = await _Listing(bot, origin, query).fetch()
    if origin.chat is None:
        return Reply(listing.result, listing.card(len(listing.hosts), query.limit))
    hosts, rows = listing.fit()
    if len(listing.hosts) == 1 and rows < len(listing.hosts[0]["sessions"]):
        # A cursor leads on from a page's end, so ask for a page that ends where the message does.
        query = query.model_copy(update={"limit": rows})
        listing = await _Listing(bot, origin, query).fetch()
        hosts, rows = listing.fit()
    card = Card(listing.card(hosts, rows).sections, listing.buttons(hosts, rows))
    return Reply(listing.result, card)


class _Listing:
    def __init__(self, bot: Bot, origin: Origin, query: Query) -> None:
        self._bot, self._origin, self._query = bot, origin, query
        self.result: Json = {}
        self.hosts: list[Json] = []
        self._bodies: dict[tuple[str, int], str] = {}  # by host and rows

    async def fetch(self) -> Self:
        """Runs the query. For a terminal, which gets every row, each host is worded at once."""
        early = None if self._origin.chat else partial(self._body, rows=self._query.limit)
        self.result = await self._bot.catalog.query(self._query, early)
        self.hosts = self.result["hosts"]
        return self

    def _body(self, host: Json, rows: int) -> str:
        if (key := (host["hostId"], rows)) not in self._bodies:
            self._bodies[key] = self._origin.say(
                "sessions.body",
                host=host,
                shown=host["sessions"][:rows],
                more=self._typed(self._more(host, rows)),
                query=self._query,
                now=self._bot.engine.clock.now(),
            )
        return self._bodies[key]

    def fit(self) -> tuple[int, int]:
        """Returns how many hosts one message holds, and how many rows of each."""
        hosts = min(len(self.hosts), CHAT_HOSTS)
        rows = min(self._query.limit, max(1, CHAT_ROWS // max(1, hosts)))
        while hosts and self.card(hosts, rows).weight > MESSAGE_WEIGHT:
            hosts, rows = (hosts, rows - 1) if rows > 1 else (hosts - 1, rows)
        return hosts, rows

    def card(self, hosts: int, rows: int) -> Card:
        say, sections = self._origin.say, []
        for host in self.hosts[:hosts]:
            body = self._body(host, rows)
            sections += [Section(say("sessions.head", host=host), "title"), Section(body)]
        unshown = [host["hostId"] for host in self.hosts[hosts:]]
        if left := unshown + self.result.get("omittedHosts", []):
            sections.append(Section(say("sessions.left_out", ids=left)))
        return Card(tuple(sections))

    def buttons(self, hosts: int, rows: int) -> tuple[tuple[Button, ...], ...]:
        offers = [(host, more) for host in self.hosts[:hosts] if (more := self._more(host, rows))]
        buttons = []
        for host, more in offers[:MOST_BUTTONS]:
            key = self._bot.pager.key_for(Command(Verb.SESSIONS, flags=tuple(more.items())))
            buttons.append((Button(self._origin.say("sessions.more_button", host=host), key),))
        return tuple(buttons)

    def _more(self, host: Json, rows: int) -> dict[str, str]:
        """Returns the flags for more rows. If rows were cut, the next cursor would skip them."""
        query, cut = self._query, len(host["sessions"]) > rows
        if not (cut or host.get("nextCursor")):
            return {}
        usual = CHAT_LIMIT if self._origin.chat else Query().limit
        flags = {
            "host": host["hostId"],
            "archived": query.archived and "true",
            "search": query.search,
            "limit": query.limit != usual and str(query.limit),
            "cursor": query.cursor if cut else host["nextCursor"],
        }
        return {name: value for name, value in flags.items() if value}

    def _typed(self, flags: dict[str, str]) -> str:
        words = []
        for name, value in flags.items():
            if name == "archived":
                words.append("--archived")
            elif self._origin.chat:
                words.append(f'--{name} "{value}"' if name == "search" else f"--{name} {value}")
            else:
                words.append(f"--{name}{'=' if value[0] == '-' else ' '}{shlex.quote(value)}")
        return visible(" ".join(words))
