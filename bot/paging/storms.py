"""Makes fewer messages of many pages. Some join an earlier message, and a storm is a digest."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...adapters.chats import Chat
from ...adapters.messages import Card, Section
from ...adapters.store.digests import Digests
from ...adapters.store.outbox import Entry, Job, Kind, Priority, Row
from ...adapters.store.state import Store
from ...templates.words import say
from ..engine.clock import Clock
from . import folding

JOIN_WITHIN = 600  # a cause that hits a further thread within this time extends its message
LULL = 60  # without a further page, a storm is over
MOST_NEWS = 20
MOST_REQUESTS = 50
NEWEST_IN_FULL = 5  # of too many requests, since their agents may have asked just now
MOST_RECEIPTS = 10
MOST_WAITING = 1000  # apart from open pages
_LEFT_OUT = "left-out:"


@dataclass
class _Storm:
    digest: int = 0
    began: float = 0
    grew: float = 0


class Storms:
    def __init__(self, chat: Chat, store: Store, clock: Clock) -> None:
        self._chat, self._clock, self._db = chat, clock, store.db
        self._outbox, self._digests = store.outbox, Digests(store.db)
        self._latest = _Storm()

    def sum_up(self, queued: Sequence[Job], behind: bool) -> bool:
        """Puts a storm's pages in a digest, and returns whether there were any.

        `behind` says that the chat's rate limit is holding messages back.
        """
        pages = [job for job in queued if job.kind == Kind.PAGE]
        news = [job for job in pages if not job.is_request]
        if joining := self._of_the_latest(news):
            self._digests.add(self._latest.digest, joining)
            self._latest.grew = self._clock.now()
            return True
        # A further digest waits until the chat has taken the last of its kind.
        unsent = [job for job in queued if job.kind == Kind.DIGEST]
        too_many = behind and len(pages) - len(news) > MOST_REQUESTS
        if too_many and not any(job.is_request for job in unsent) and self._sum_up_requests():
            return True
        return all(job.is_request for job in unsent) and self._sum_up_news(news, behind)

    def _sum_up_requests(self) -> bool:
        requests = [job for job in self._all_pages() if job.is_request]
        # A host that floods has a priority of its own, and takes no other's requests along.
        alike = [job for job in requests if job.priority == requests[-1].priority]
        if len(alike) > MOST_REQUESTS:
            self._digests.begin(self._chat.name, alike[:-NEWEST_IN_FULL])
        return len(alike) > MOST_REQUESTS

    def _sum_up_news(self, news: Sequence[Job], behind: bool) -> bool:
        if behind and len(news) > MOST_NEWS:
            self._begin([job for job in self._all_pages() if not job.is_request])
            return True
        for shared in {job.shared for job in news if job.shared}:
            earlier = self._digests.count_earlier(self._chat.name, shared, *self._lately())
            if earlier + sum(job.shared == shared for job in news) > MOST_NEWS:
                self._begin([job for job in self._all_pages() if job.shared == shared])
                return True
        return False

    def _all_pages(self) -> list[Job]:
        jobs = self._outbox.jobs(self._chat.name, most=-1)
        return [job for job in jobs if (job.state, job.kind) == ("queued", Kind.PAGE)]

    def _lately(self) -> tuple[int, float]:
        return self._latest.digest, self._clock.now() - JOIN_WITHIN

    def _begin(self, news: Sequence[Job]) -> None:
        name, now = self._chat.name, self._clock.now()
        topics = {job.topic for job in news if not job.closed}
        with self._db.transaction():
            digest = self._digests.begin(name, news)
            self._digests.add_earlier(digest, name, topics, *self._lately())
        self._latest = _Storm(digest, now, now)

    @property
    def under_way(self) -> bool:
        storm, now = self._latest, self._clock.now()
        return abs(now - storm.began) <= JOIN_WITHIN and abs(now - storm.grew) <= LULL

    def _of_the_latest(self, news: Sequence[Job]) -> list[Job]:
        """An edit makes no sound, so it takes only what is over or what the digest already says."""
        if not self.under_way:
            return []
        topics = {job.topic for job in news if not job.closed}
        told = {topic for topic in topics if self._digests.has_open(self._latest.digest, topic)}
        return [job for job in news if not job.repeat and (job.closed or job.topic in told)]

    def digest_lost(self, digest: Row) -> None:
        self._digests.replace(digest)
        self._latest = _Storm(self._latest.digest)

    def join_earlier(self, job: Job) -> Row | None:
        """Adds a page to a recent, open message about the same cause, if there is one."""
        earlier = job.shared and self._outbox.latest_shared(self._chat.name, job.shared)
        if not earlier or job.repeat or earlier.card.closed:
            return None
        rows, row, now = self._outbox.batch(earlier.batch), self._outbox.row(job), self._clock.now()
        if now - (rows[0].sent_at or 0) > JOIN_WITHIN or not folding.fits([*rows, row]):
            return None
        self._outbox.join([row], earlier.ref or "", earlier.batch, now)
        return row

    def trim(self, behind: bool) -> None:
        """Bounds what waits for a chat that is down or behind, and tells the chat of that."""
        name, outbox = self._chat.name, self._outbox
        with self._db.transaction():
            dropped = behind and outbox.drop_receipts(name, MOST_RECEIPTS)
            dropped |= outbox.drop_old_news(name, MOST_WAITING)
            if dropped and not outbox.any_queued(name, _LEFT_OUT):
                subject = f"{_LEFT_OUT}{self._clock.now() // JOIN_WITHIN:.0f}"
                card = Card((Section(say("delivery.left_out", prefix=self._chat.command_prefix)),))
                outbox.put(Entry(name, subject, Kind.REPLY, Priority.PAGE, card, silent=True))
