"""Holds the journal against what the workload did and what Codex, the model and the chats got.

It imports nothing from the product, and reads the journal as plain rows.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field

CHATS = ("telegram", "slack")
# The model's replies that can each call for one page of a kind.
CAUSES = {
    ("approval",): ("escalate",),
    ("input",): ("ask", "tool"),
    ("failed",): ("http", "fail", "cut"),
    ("ended", "verified"): ("say",),
}
MESSAGES = {"turn/start": ("continue", "answer"), "turn/steer": ("steer", "answer")}
STOPS = ("turn/interrupt", "thread/backgroundTerminals/clean")
IN_FLIGHT = 1  # a send breaks off at most this long before the chat shows what it took


@dataclass
class Findings:
    violations: list[tuple[str, str]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def broken(self):
        return {promise for promise, _ in self.violations}


def read_journal(database):
    """Entries by thread id. Those about no thread are under None."""
    entries = defaultdict(list)
    with closing(sqlite3.connect(database)) as db:
        for thread_id, handle, event, facts in db.execute(
            "SELECT thread_id, handle, event, facts FROM journal"
            " LEFT JOIN watches ON handle = 't' || number ORDER BY id"
        ):
            entries[thread_id].append(json.loads(facts) | {"event": event, "about": handle})
    return entries


def check(ledger, journal):
    findings = Findings()
    findings.violations += [("the bot keeps going", mishap) for mishap in ledger.mishaps]
    for story in ledger.stories.values():
        _Audit(story, ledger, journal.get(story.id, []), findings).run()
    known = {story.id for story in ledger.stories.values()}
    for frame in ledger.frames:
        if frame.thread_id not in known:
            findings.violations.append(("no ungated write", f"{frame} is for no known thread"))
    for (chat, write), times in Counter(ledger.receipts).items():
        if times > 1:
            findings.violations.append(("no page doubled", f"the receipt of {write} in {chat}"))
    events = Counter(entry["event"] for entries in journal.values() for entry in entries)
    findings.counts["refusals in the journal"] = events["refused"] + events["ignored"]
    return findings


def _kind(entry):
    if entry["kind"] == "lost" or (entry["kind"], entry["detail"]) == ("failed", "cut"):
        return "cut"
    outcomes = ("question", "review", "rejected", "handoff")
    return "ended" if entry["kind"] in outcomes else entry["kind"]


class _Audit:
    """Of one thread."""

    def __init__(self, story, ledger, entries, findings):
        self.story, self.ledger, self.entries = story, ledger, entries
        self.findings, self.counts = findings, findings.counts
        self.shown = [seen for seen in ledger.sightings if seen.thread == story.name]
        self.frames = [frame for frame in ledger.frames if frame.thread_id == story.id]
        self.paged = Counter(map(_kind, self._all("paged")))
        self.reserved = {entry["id"]: entry for entry in self._all("intervention")}
        self.actions = Counter(entry["action"] for entry in self.reserved.values())
        self.fate = {entry["id"]: entry["delivery"] for entry in self._all("delivery")}

    def _all(self, event):
        return [entry for entry in self.entries if entry["event"] == event]

    def _require(self, holds, promise, otherwise):
        if not holds:
            where = f"{self.story.name} ({self.story.episode})"
            self.findings.violations.append((promise, f"{where}: {otherwise}"))

    def run(self):
        self.counts["threads"] += 1
        self.counts.update(f"forbidden: {what}" for what in self.story.forbidden)
        self._pages_match_transitions()
        for chat in CHATS:
            self._chat_matches_journal(chat)
        self._reservations_were_asked_for()
        self._writes_were_reserved()
        self._commands_were_approved()
        self._verdict_is_true()

    # ---- promise 1 ----

    def _pages_match_transitions(self):
        self.counts["pages in the journal"] += self.paged.total()
        self.counts["pages that the workload waited for"] += len(self.story.debts)
        for debt in self.story.debts:
            came = any(seen.kind in debt.kinds and seen.at >= debt.since for seen in self.shown)
            self._require(came, "no page lost", f"no page of {debt.kinds} came")
        for kinds, verbs in CAUSES.items():
            pages = sum(self.paged[kind] for kind in kinds)
            causes = sum(play.verb in verbs for play in self.story.plays)
            self._require(pages <= causes, "no page doubled", f"{pages} of {kinds} for {causes}")

    def _chat_matches_journal(self, chat):
        here = [seen for seen in self.shown if seen.chat == chat]
        given_up = sum(entry["channel"] == chat for entry in self._all("unconfirmed"))
        self.counts["messages that broke off twice"] += given_up
        for kind in {*self.paged, *(seen.kind for seen in here)}:
            due = self.paged[kind]
            plain = [seen for seen in here if seen.kind == kind and not seen.repeat]
            marked = [seen for seen in here if seen.kind == kind and seen.repeat]
            tally = f"{due} {kind} in the journal; {len(plain)} and {len(marked)} marked in {chat}"
            self.counts["pages in the chats"] += len(plain) + len(marked)
            self.counts["marked repeats"] += len(marked)
            # If the one repeat broke off too, a notice is edited into the page.
            within = len(plain) <= due and len(marked) <= due + given_up
            self._require(within, "no page doubled", tally)
            self._require(len(plain) + len(marked) >= due, "no page lost", tally)
            if (surplus := len(plain) + len(marked) - due) > 0 and plain and marked:
                self.counts["marked repeats of a page that had arrived"] += surplus
                began, ended = min(plain[0].at, marked[0].at) - IN_FLIGHT, marked[-1].at
                doubted = any(c == chat and began <= at <= ended for c, at in self.ledger.doubts)
                self._require(doubted, "no page doubled", f"{tally}, and no send broke off")

    # ---- promise 2 ----

    def _reservations_were_asked_for(self):
        self.counts["writes reserved"] += len(self.reserved)
        for action, times in self.actions.items():
            granted = self.story.grant.get(action, 0)
            self._require(times <= granted, "no ungated write", f"{times} {action} on {granted}")
        keys = {(order.action, order.key) for order in self.story.orders if order.key}
        keyless = Counter(order.action for order in self.story.orders if not order.key)
        used = set()
        for entry in self.reserved.values():
            action, by = entry["action"], entry["channel"]
            if by == "bot":
                self._require(action in ("continue", "steer"), "no ungated write", entry)
                continue
            allowed = by == "cli" or entry["user"] in self.ledger.operators
            self._require(allowed, "no ungated write", f"{action} by {entry['user']}")
            if (order := (action, entry["key"])) in keys:
                self._require(order not in used, "no write doubled", f"{order} again")
                used.add(order)
            else:
                keyless[action] -= 1
                self._require(keyless[action] >= 0, "no ungated write", f"an unasked {action}")

    def _writes_were_reserved(self):
        sent = Counter(frame.write_id for frame in self.frames if frame.method in MESSAGES)
        methods = Counter(frame.method for frame in self.frames)
        for frame in self.frames:
            if frame.method in MESSAGES:
                action = self.reserved.get(frame.write_id, {}).get("action")
                self._require(action in MESSAGES[frame.method], "no ungated write", frame)
                self._require(sent[frame.write_id] == 1, "no write doubled", frame)
            elif frame.method in STOPS:
                self._require(self.actions["abort"], "no ungated write", frame)
            else:
                self._require(frame.method == "answer", "no ungated write", frame)
        answers = methods["answer"]
        self._require(answers <= self.actions["answer"], "no write doubled", f"{answers} answers")
        self.counts["writes that reached Codex"] += sent.total() + answers + methods[STOPS[0]]

        # An abort is finished on the next connection, which only the same turn may feel.
        stops = [frame for frame in self.frames if frame.method == STOPS[0]]
        most = max(Counter(frame.connection for frame in stops).values(), default=0)
        once = most <= self.actions["abort"] and len({frame.turn for frame in stops}) <= 1
        self._require(once, "no write doubled", stops)
        self.counts["aborts finished after a gap"] += max(0, len(stops) - self.actions["abort"])

        for nonce, times in self.story.nonces.items():
            self.counts["messages that the model read"] += 1
            self._require(f"tw-{nonce}" in self.reserved, "no ungated write", f"nonce {nonce}")
            self._require(times == 1, "no write doubled", f"the model read {nonce} {times} times")
            if self.fate.get(f"tw-{nonce}") == "not-delivered":
                # Codex stores a steer for the model first, and in the turn's record after.
                torn = self.story.codex_died and self.reserved[f"tw-{nonce}"]["action"] == "steer"
                self._require(torn, "receipts are true", f"{nonce} was read")
                self.counts["steers that Codex died storing, read later"] += 1
        for write_id, entry in self.reserved.items():
            fate, action = self.fate.get(write_id), entry["action"]
            self._require(fate, "receipts are true", f"nothing says what became of {write_id}")
            if fate == "delivered" and action in ("steer", "continue"):
                self._require(sent[write_id], "receipts are true", f"{write_id} never left")

    def _commands_were_approved(self):
        approved = {order.approves for order in self.story.orders}
        for mark, times in Counter(self.story.ran).items():
            self.counts["approved commands that ran"] += 1
            self._require(mark in approved, "no ungated write", f"the {mark} command ran")
            self._require(times == 1, "no write doubled", f"the {mark} command ran {times} times")

    # ---- promise 3 ----

    def _verdict_is_true(self):
        verdicts = [entry["verdict"] for entry in self._all("verification")]
        self.counts.update(f"verdicts: {verdict}" for verdict in verdicts)
        if "verified" in verdicts or any(seen.kind == "verified" for seen in self.shown):
            self._require(self.story.sound, "no false verified", "the work is not done")
            self._require(self.story.passes, "no false verified", "its check never passed")
