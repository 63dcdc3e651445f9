"""Holds the journal against what the workload did and what the agents and the chats got.

It imports nothing from the product.
"""

from collections import Counter
from dataclasses import dataclass, field

# The model's replies that can each call for one page of a kind.
CAUSES = {
    ("approval",): ("escalate",),
    ("input",): ("ask", "tool"),
    ("failed",): ("http", "fail", "cut"),
    ("ended", "verified"): ("say",),
}
MESSAGES = {"turn/start": ("continue", "answer", "start"), "turn/steer": ("steer", "answer")}
STOPS = ("turn/interrupt", "thread/backgroundTerminals/clean")
IN_FLIGHT = 1  # a send breaks off at most this long before the chat shows what it took


@dataclass
class Findings:
    violations: list[tuple[str, str]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def broken(self):
        return {promise for promise, _ in self.violations}


def check(ledger, journals):
    """`journals` has each machine's entries, by thread id."""
    findings = Findings()
    findings.violations += [("the bot keeps going", mishap) for mishap in ledger.mishaps]
    for story in ledger.stories.values():
        _Audit(story, ledger, _entries(story, journals), findings).run()
    known = {each for story in ledger.stories.values() for each in (story.id, *story.ids)}
    if any(story.source == "task" for story in ledger.stories.values()):
        known.add(None)  # the call that makes a task's empty thread
    for frame in ledger.frames:
        if frame.thread_id not in known:
            findings.violations.append(("no ungated write", f"{frame} is for no known thread"))
    for (chat, write), times in Counter(ledger.receipts).items():
        if times > 1:
            findings.violations.append(("no page doubled", f"the receipt of {write} in {chat}"))
    events = Counter(entry["event"] for entries in journals["main"].values() for entry in entries)
    findings.counts["refusals in the journal"] = events["refused"] + events["ignored"]
    return findings


def _entries(story, journals):
    """The main machine pages, and the thread's own machine does the rest."""
    return [
        entry | {"machine": name}
        for name, journal in journals.items()
        for thread_id in {story.id, *story.ids}
        for entry in journal.get(thread_id, ())
        if name == story.machine or entry["event"] in ("paged", "unconfirmed")
    ]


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
        self.frames = [
            frame for frame in ledger.frames if frame.thread_id in {story.id, *story.ids}
        ]
        self.paged, self.due = (Counter(map(_kind, pages)) for pages in self._pages())
        self.reserved = {entry["id"]: entry for entry in self._all("intervention")}
        self.actions = Counter(entry["action"] for entry in self.reserved.values())
        self.fate = {entry["id"]: entry["delivery"] for entry in self._all("delivery")}

    def _all(self, event):
        return [entry for entry in self.entries if entry["event"] == event]

    def _pages(self):
        """Those that any log has, and those that each chat must have.

        What opened and closed out of the main machine's sight is not paged: on a node that was out
        of reach, or in a stretch that a restore made it forget.
        """
        closed = {entry["page"] for entry in self._all("closed") if not entry["replaced"]}
        logged, due = {}, {}
        for entry in self._all("paged"):
            logged[entry["page"]] = entry
            seen = entry["machine"] == "main" and not self.story.out_of_reach
            if not entry["replaced"] and (seen or entry["page"] not in closed):
                due[entry["page"]] = entry
        return logged.values(), due.values()

    def _require(self, holds, promise, otherwise):
        if not holds:
            where = f"{self.story.name} ({self.story.episode})"
            self.findings.violations.append((promise, f"{where}: {otherwise}"))

    def run(self):
        self.counts[f"threads: {self.story.source} on {self.story.machine}"] += 1
        self.counts.update(f"forbidden: {what}" for what in self.story.forbidden)
        self._pages_match_transitions()
        for chat in self.ledger.chats:
            self._chat_matches_journal(chat)
        self._reservations_were_asked_for()
        self._writes_were_reserved()
        self._commands_were_approved()
        self._verdict_is_true()
        self._task_ran_once()

    # ---- promise 1 ----

    def _pages_match_transitions(self):
        self.counts["pages in the journal"] += self.paged.total()
        self.counts["pages that the workload waited for"] += len(self.story.debts)
        for debt in self.story.debts:
            came = any(seen.kind in debt.kinds and seen.at >= debt.since for seen in self.shown)
            self._require(came, "no page lost", f"no page of {debt.kinds} came")
        for kinds, verbs in CAUSES.items():
            causes = sum(play.verb in verbs for play in self.story.plays)
            pages = sum(self.paged[kind] for kind in kinds)
            most = causes * (1 + self.story.restores)  # of which the further ones must be marked
            self._require(pages <= most, "no page doubled", f"{pages} of {kinds} for {causes}")
            plain = Counter(s.chat for s in self.shown if s.kind in kinds and not s.repeat)
            within = all(times <= causes for times in plain.values())
            self._require(within, "no page doubled", f"{plain} unmarked {kinds} for {causes}")

    def _chat_matches_journal(self, chat):
        here = [seen for seen in self.shown if seen.chat == chat]
        given_up = sum(entry["channel"] == chat for entry in self._all("unconfirmed"))
        self.counts["messages that broke off twice"] += given_up
        for kind in {*self.paged, *(seen.kind for seen in here)}:
            paged = self.paged[kind]
            plain = [seen for seen in here if seen.kind == kind and not seen.repeat]
            marked = [seen for seen in here if seen.kind == kind and seen.repeat]
            tally = (
                f"{paged} {kind} in the journal; {len(plain)} and {len(marked)} marked in {chat}"
            )
            self.counts["pages in the chats"] += len(plain) + len(marked)
            self.counts["marked repeats"] += len(marked)
            # A restore may page again. If a repeat broke off too, a notice is edited into the page.
            most = 2 * paged * (1 + self.story.restores) + given_up
            within = len(plain) <= paged and len(plain) + len(marked) <= most
            self._require(within, "no page doubled", tally)
            self._require(len(plain) + len(marked) >= self.due[kind], "no page lost", tally)
            if (surplus := len(plain) + len(marked) - paged) > 0 and marked:
                self.counts["marked repeats of a page that had arrived"] += surplus
                began, ended = min(seen.at for seen in plain + marked) - IN_FLIGHT, marked[-1].at
                doubts = sum(c == chat and began <= at <= ended for c, at in self.ledger.doubts)
                excused = doubts * paged  # one send, or one restore, can hold several pages
                self._require(surplus <= excused, "no page doubled", f"{tally}; {doubts} broke off")

    # ---- promise 2 ----

    def _reservations_were_asked_for(self):
        self.counts["writes reserved"] += len(self.reserved)
        for action, times in self.actions.items():
            granted = self.story.grant.get(action, 0) * (1 + self.story.renewals)
            self._require(times <= granted, "no ungated write", f"{times} {action} on {granted}")
        keys = {(order.action, order.key) for order in self.story.orders if order.key}
        keyless = Counter(order.action for order in self.story.orders if not order.key)
        used = set()
        for entry in self.reserved.values():
            action, by = entry["action"], entry["channel"]
            if by == "bot":
                self._require(action in ("continue", "steer", "start"), "no ungated write", entry)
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
        self.counts["writes that reached an agent"] += sent.total() + answers + methods[STOPS[0]]

        stops = Counter(frame.turn for frame in self.frames if frame.method == STOPS[0])
        once = max(stops.values(), default=0) <= self.actions["abort"]
        self._require(once, "no write doubled", f"{stops} for {self.actions['abort']} aborts")

        carried = {frame.nonce: frame.write_id for frame in self.frames}
        for nonce, times in self.story.nonces.items():
            write_id = carried.get(nonce, f"tw-{nonce}")
            self.counts["messages that the model read"] += 1
            self._require(write_id in self.reserved, "no ungated write", f"nonce {nonce}")
            self._require(times == 1, "no write doubled", f"the model read {nonce} {times} times")
            told_lost = self.fate.get(write_id) == "not-delivered"
            self._require(not told_lost, "receipts are true", f"{nonce} was read")
        for write_id, entry in self.reserved.items():
            fate, action = self.fate.get(write_id), entry["action"]
            self._require(
                fate or entry["replaced"],
                "receipts are true",
                f"nothing says what became of {write_id}",
            )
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

    def _task_ran_once(self):
        story, orders = self.story, Counter(order.action for order in self.story.orders)
        starts = max(len(story.conversations), story.prompts)
        self._require(starts <= 1 + orders["reopen"], "no write doubled", f"{starts} starts")
        self.counts["commits on the base"] += len(story.commits)
        self._require(len(story.commits) <= 1, "no write doubled", "it was promoted twice")
        self._require(story.commits or not story.promoted, "receipts are true", "it has no commit")
        for tree in story.commits:
            self._require(orders["promote"], "no ungated write", "nobody promoted it")
            checked = story.sound and tree in self.ledger.checked_trees
            self._require(checked, "no false verified", f"no check passed on the base's {tree}")
