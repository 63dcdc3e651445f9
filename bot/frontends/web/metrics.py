"""Prometheus metrics. Labels are chats, hosts and closed lists: never a thread or its text."""

from collections import Counter as Tally
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from ....adapters.store.outbox import Row
from ....supervisor.model.enums import ErrorCode, Gate, State
from ....supervisor.paging.summary import summarise
from ...commands import status
from ...commands.context import Bot
from ...commands.health import Health

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_DELAYS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)


class Metrics:
    def __init__(self, bot: Bot, health: Health) -> None:
        self._bot, self._health, self._journal = bot, health, bot.engine.store.journal
        self._counted = self._journal.last_id()
        self._registry = registry = CollectorRegistry()

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"threadwarden_{name}", meaning, labels, registry=registry)

        def counter(name: str, meaning: str, label: str, values: Sequence[str]) -> Counter:
            made = Counter(f"threadwarden_{name}", meaning, [label], registry=registry)
            for value in values:  # a series that starts at one has no rate
                made.labels(value)
            return made

        self._delay = Histogram(
            "threadwarden_page_delay_seconds",
            "From a page falling due to the chat taking it.",
            ["channel"],
            buckets=_DELAYS,
            registry=registry,
        )
        self._by_gate = counter("gate_refusals", "Refusals, by missing gate.", "gate", list(Gate))
        self._by_code = counter("refusals", "Refusals, by code.", "code", list(ErrorCode))
        self._outbox = gauge("outbox_depth", "Messages that a chat has yet to take.", "channel")
        self._host = gauge("host_up", "Whether a source on a host is attached.", "host", "source")
        self._hosts = gauge("hosts_up", "Hosts with any source attached.")
        self._threads = gauge("threads", "Watched threads, by state.", "state")
        self._waiting = gauge("waiting_pages", "Open pages that wait on a person.")
        self._healthy = gauge("healthy", "Whether the bot could page.")
        for name, worker in bot.pager.workers.items():
            self._delay.labels(name)
            worker.on_arrival.append(self._arrived)

    def _arrived(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.kind == "page" and (due := self._due_at(row)):
                self._delay.labels(row.channel).observe(max(0, self._bot.engine.clock.now() - due))

    def _due_at(self, row: Row) -> float | None:
        watch = self._bot.engine.watches.get(row.handle or "")
        if page := watch and watch.page(row.page):
            return page.posted_at
        paged = self._journal.latest(row.handle, ["paged"], 50)  # it closed while it was queued
        return next((entry["at"] for entry in paged if entry["page"] == row.page), None)

    def render(self) -> bytes:
        after, self._counted = self._counted, self._journal.last_id()
        for refusal in self._journal.between(after, self._counted, "refused"):
            self._by_code.labels(refusal["code"]).inc()
            for gate in refusal["missing"]:
                self._by_gate.labels(gate).inc()
        hosts, channels = status.hosts(self._bot), status.channels(self._bot)
        for channel in channels:
            self._outbox.labels(channel["name"]).set(channel["queued"])
        self._host.clear()  # a revoked node is no host that is down
        for host in hosts:
            self._host.labels(host["hostId"], host["source"]).set(host["connected"])
        self._hosts.set(len({host["hostId"] for host in hosts if host["connected"]}))
        watches, now = self._bot.engine.watches, self._bot.engine.clock.now()
        states = Tally(watch.state for watch in watches.at_hand() if watch.watched)
        for state in State:
            self._threads.labels(state).set(states[state])
        self._waiting.set(
            len(summarise((w for w in watches.current() if w.pages), now, now).waiting)
        )
        self._healthy.set(not self._health.reasons())
        return generate_latest(self._registry)
