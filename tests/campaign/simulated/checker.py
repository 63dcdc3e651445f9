"""Holds a night's ledger against the three promises. It imports no rule of the product."""

from collections import Counter, defaultdict

from campaign.checker import Findings
from campaign.simulated.chats import OPERATOR
from campaign.simulated.reading import counted_in, pages_in, sightings_in

CHATS = ("telegram", "slack", "lark")
GRANTS_LAST = 12 * 3600
OF_AN_ENDING = ("ended", "question", "failed", "verified", "review", "rejected", "handoff")
# The first word of a command or a button, and the write that it asks for.
ASKS_FOR = dict.fromkeys(("approve", "deny", "yes", "no"), "answer")
ASKS_FOR |= {"approve handoff": "approve-handoff", "drop": "abort"}
ASKS_FOR |= {word: word for word in ("answer", "steer", "continue", "abort")}


def check(ledger, chats):
    findings = Findings()
    findings.violations += [("the bot keeps going", mishap) for mishap in ledger.mishaps]
    shown = defaultdict(list)
    for message in ledger.messages:
        for sighting in sightings_in(message) if message.is_page else ():
            shown[sighting.page.thread].append(sighting)
    missing = defaultdict(list)
    for thread in ledger.threads.values():
        _Audit(thread, ledger, chats, shown[thread.name], missing, findings).run()
    for chat in chats:
        _digests_count_the_rest(chat, ledger, missing[chat], findings)
    return findings


def _digests_count_the_rest(chat, ledger, missing, findings):
    """A page that no message shows must at least be counted, in a digest that came once."""
    totals, plain = Counter(), Counter()
    for message in (message for message in ledger.messages if message.chat == chat):
        if total := max(counted_in(card) for _, card in message.versions):
            totals[message.key] = max(totals[message.key], total)
            plain[message.key] += not message.versions[0][1].text.startswith("Repeat:")
    findings.counts["pages counted in digests"] += totals.total()
    if len(missing) > totals.total():
        findings.violations += [("no page lost", what) for what in dict.fromkeys(missing)]
    findings.violations += [("no page doubled", f"digest {k}") for k, n in plain.items() if n > 1]


def _family(kind):
    return "ending" if kind in OF_AN_ENDING else kind


def _transition(entry):
    """What a page tells of: a turn has one ending, whatever is made of it."""
    if entry.facts["kind"] == "undelivered" or entry.facts["detail"] == "aborted":
        return "write", None, entry.subject
    family = _family(entry.facts["kind"])
    return family, entry.turn, None if family == "ending" else entry.subject


class _Audit:
    """Of one thread."""

    def __init__(self, thread, ledger, chats, shown, missing, findings):
        self.thread, self.ledger, self.chats, self.shown = thread, ledger, chats, shown
        self.findings, self.counts, self.missing = findings, findings.counts, missing
        self.entries = [entry for entry in ledger.journal if entry.thread == thread.name]
        self.sends = [send for send in ledger.sends if send.thread == thread.name]
        self.checks = [check for check in ledger.checks if check.thread == thread.name]
        self.orders = [o for o in ledger.orders if o.thread in (thread.name, None)]
        self.counts["commands of a stranger"] += sum(
            order.user != OPERATOR and order.thread == thread.name for order in self.orders
        )
        self.orders = [order for order in self.orders if order.user == OPERATOR]
        self.reserved = {entry.facts["id"]: entry for entry in self._all("intervention")}
        self.fate = {entry.facts["id"]: entry.facts["delivery"] for entry in self._all("delivery")}

    def _all(self, event):
        return [entry for entry in self.entries if entry.event == event]

    def _asked(self, *verbs):
        return [order for order in self.orders if order.words.startswith(verbs)]

    def _require(self, holds, promise, otherwise):
        if not holds:
            where = f"{self.thread.name} ({self.thread.source})"
            self.findings.violations.append((promise, f"{where}: {otherwise}"))

    def run(self):
        self.counts[f"threads on {self.thread.source}"] += 1
        self.counts["turns"] += len(self.thread.stories)
        self._what_stands_was_paged()
        self._pages_match_transitions()
        for chat in self.chats:
            self._chat_matches_journal(chat)
        self._writes_were_reserved_and_sent_once()
        self._writes_were_asked_for()
        self._writes_were_granted()
        self._verdicts_are_true()
        if self.thread.is_a_task:
            self._task_ran_and_landed_once()

    # ---- promise 1 ----

    def _what_stands_was_paged(self):
        """A thread's owner waits for its page, and so the night ends where one was lost."""
        thread, turn = self.thread, self.thread.turn
        if (
            turn is None
            or turn.status == "interrupted"
            or thread.story.paged
            or self._all("dropped")
        ):
            return
        aborted = any(
            send.action == "abort" and send.taken and self.reserved[send.id].turn == turn.id
            for send in self.sends
        )
        self._require(aborted, "no page lost", f"nothing told of {thread.requests or turn}")

    def _news(self):
        """The pages, less those that tell again of what a state before a restore had told."""
        news, told = [], []
        for entry in self._all("paged"):
            same = (e for e in told if _transition(e) == _transition(entry))
            if earlier := next((e for e in same if e.undone_at and e.undone_at <= entry.at), None):
                told.remove(earlier)
            else:
                news.append(entry)
            told.append(entry)
        return news

    def _pages_match_transitions(self):
        paged, snoozed = Counter(), 0
        for entry in self._news():
            self.counts[f"pages: {entry.facts['kind']}"] += 1
            if entry.facts["detail"] == "after its snooze":
                snoozed += 1
            else:
                paged[_transition(entry)] += 1
        self._require(snoozed <= len(self._asked("snooze")), "no page doubled", "after a snooze")
        for transition, times in paged.items():
            most = self._most_pages(*transition)
            self._require(times <= most, "no page doubled", f"{times} for {most} {transition}")

    def _most_pages(self, family, turn, subject):
        if family == "lost" or subject == "task:no_codex":
            return self.ledger.gaps[self.thread.source]
        if family != "ending":
            return 1
        # A person who asks for a new verdict is told of it.
        again = [e for e in self._all("checkpoint") if e.facts["label"] == "asked"]
        again = [e for e in again + self._all("accepted") + self._all("rejected") if e.turn == turn]
        asked = self._asked("verify", "accept", "reject")
        return (self.thread.stories[turn].tree is not None) + min(len(again), len(asked))

    def _chat_matches_journal(self, chat):
        news = Counter(_family(entry.facts["kind"]) for entry in self._news())
        owed = Counter(_family(e.facts["kind"]) for e in self._all("paged") if not e.undone_at)
        here = [each for each in self.shown if each.message.chat == chat]
        shows = [order.at for order in self._asked("show") if order.chat == chat]
        for family in sorted({*news, *(_family(each.page.kind) for each in here)}):
            copies = [each for each in here if _family(each.page.kind) == family]
            plain = sum(not each.marked for each in copies)
            doubts = sum(each.message.in_doubt for each in copies)
            # A copy that a person asked for is no page, but its notice looks like a page's.
            asked_for = sum(
                each.was_a_notice and any(at < each.at for at in shows) for each in copies
            )
            surplus = len(copies) - news[family] - asked_for
            tally = f"{news[family]} {family}; {plain} plain of {len(copies)} in {chat}"
            self.counts["pages in the chats"] += len(copies)
            self.counts["marked repeats of a page that had arrived"] += max(0, surplus)
            self.missing[chat] += [f"{self.thread.name}: {tally}"] * (owed[family] - len(copies))
            self._require(plain <= news[family], "no page doubled", tally)
            self._require(surplus <= doubts, "no page doubled", f"{tally}, {doubts} in doubt")
        requests = Counter(e.page.request for e in here if e.page.request and not e.marked)
        again = requests.total() - len(requests)
        self._require(
            again <= len(self._asked("snooze")), "no page doubled", f"{requests} in {chat}"
        )

    # ---- promise 2 ----

    def _writes_were_reserved_and_sent_once(self):
        for write, times in Counter(send.id for send in self.sends).items():
            self._require(times == 1, "no write doubled", f"{write} was sent {times} times")
        for send in self.sends:
            self.counts[f"writes sent: {send.action}"] += 1
            entry = self.reserved.get(send.id)
            self._require(entry and entry.at <= send.at, "no ungated write", f"unstored {send}")
            self._require(self.thread.source != "transcript", "no ungated write", send)
        taken = {send.id for send in self.sends if send.taken}
        for write, entry in self.reserved.items():
            fate = self.fate.get(write, "reserved")
            self.counts[f"receipts: {fate}"] += 1
            true = ("delivery-unknown", "delivered" if write in taken else "not-delivered")
            true += ("reserved", "accepted") if entry.undone_at else ()  # it says no more
            self._require(fate in true, "receipts are true", f"{write} is {fate}")

    def _writes_were_asked_for(self):
        """By an operator, and once for each time that they asked."""
        unused = list(self.orders)
        for send in {send.id: send for send in self.sends}.values():
            if send.channel == "bot":
                self._require(send.action != "answer", "no ungated write", send)
                continue
            fitting = [order for order in self.orders if self._asks_for(order, send)]
            order = next((order for order in fitting if order in unused), None)
            self._require(fitting and send.user == OPERATOR, "no ungated write", f"unasked {send}")
            self._require(order or not fitting, "no write doubled", f"{send} had its turn")
            if order:
                unused.remove(order)

    def _asks_for(self, order, send):
        if (order.chat, order.ref) != (send.channel, send.ref) or order.at > send.at:
            return False
        if order.words == "renew and send":
            return True
        if (ASKS_FOR.get(order.words) or ASKS_FOR.get(order.words.split()[0])) != send.action:
            return False
        if not (send.approves and send.sent_as == "answer"):
            return True
        # A yes counts only for a request that the person could have read by then.
        messages = [m for m in self.ledger.messages if m.chat == order.chat]
        return "approve" in order.words and any(
            (page.thread, page.request) == (send.thread, send.approves)
            for message in (
                [order.about] if order.about and order.ref == order.about.ref else messages
            )
            for at, card in message.versions
            if at <= order.at and send.approves in card.text
            for page in pages_in(card)
        )

    def _writes_were_granted(self):
        spent, since, renewed_by = Counter(), None, set()
        renewals = len(self._asked("renew"))
        for entry in self.entries:
            since = entry.wall if since is None else since
            if entry.event == "renewed":
                if entry.facts["by"] == OPERATOR:
                    renewals -= 1
                    due = renewals >= 0
                else:
                    due = self.thread.stories[entry.turn].by_owner and entry.turn not in renewed_by
                    renewed_by.add(entry.turn)
                self._require(due, "no ungated write", f"a renewal that nobody gave: {entry}")
                since = max(since, entry.wall)
                for action in entry.facts["actions"]:
                    spent[action] = 0
            elif entry.event == "intervention" and entry.facts["action"] == "start":
                spent, since = Counter(), max(since, entry.wall)  # a task's grant begins with it
            elif entry.event == "intervention":
                spent[action := entry.facts["action"]] += 1
                granted = self.thread.grant.get(action, 0)
                self._require(spent[action] <= granted, "no ungated write", f"{spent} on {granted}")
                self._require(entry.wall < since + GRANTS_LAST, "no ungated write", "expired")
        self.counts["refusals"] += len(self._all("refused"))

    def _task_ran_and_landed_once(self):
        self.counts["tasks queued"] += (queued := len(self._all("queued")))
        self._require(queued <= 1, "no write doubled", f"it was queued {queued} times")
        starts = sum(send.action == "start" and send.taken for send in self.sends)
        most = 1 + len(self._asked("reopen", "try again"))
        self._require(starts <= most, "no write doubled", f"{starts} starts")
        landings = [each for each in self.ledger.landings if each.thread == self.thread.name]
        self.counts["tasks promoted"] += len(landings)
        self._require(
            len(landings) == len(self._all("promoted")) <= 1, "no write doubled", landings
        )
        for landing in landings:
            asked = any(order.at <= landing.at for order in self._asked("promote", "renew and"))
            self._require(asked, "no ungated write", landing)
            self._require(self._passed(self.thread.tree, landing.at), "no false verified", landing)

    # ---- promise 3 ----

    def _passed(self, tree, by):
        """Whether a run had passed on this tree, or on a later one if the bot heard of it late."""
        accepted = any(order.at <= by for order in self._asked("accept"))
        passed = ("verified", "needs_review") if accepted else ("verified",)
        return any(c.at <= by and c.tree >= tree and c.verdict in passed for c in self.checks)

    def _verdicts_are_true(self):
        self.counts.update(f"checks: {check.verdict}" for check in self.checks)
        claims = [entry for entry in self._all("paged") if entry.facts["kind"] == "verified"]
        claims += [e for e in self._all("verification") if e.facts["verdict"] == "verified"]
        for entry in claims:
            tree = self.thread.stories[entry.turn].tree
            true = tree is not None and self._passed(tree, entry.at)
            self._require(true, "no false verified", f"{entry.event} in {entry.turn}")
        for each in (each for each in self.shown if each.page.kind == "verified"):
            self._require(self._passed(0, each.at), "no false verified", f"in {each.message.chat}")
