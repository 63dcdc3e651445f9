"""The three promises, under any order of events, commands, crashes and clock jumps.

The machine keeps its own account of what happened and what was allowed, and asks no rule.
"""

import copy
import itertools
import logging
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from threadwarden.bot.commands import dispatch, grammar
from threadwarden.bot.commands.context import Origin
from threadwarden.bot.config.load import parse_config
from threadwarden.supervisor.acceptance.turn_ends import wanted_job
from threadwarden.supervisor.model.commands import Caller
from threadwarden.supervisor.model.enums import Capability, Failure, TurnStatus, Verdict
from threadwarden.supervisor.model.observations import PersonSpoke, Snapshot, TurnEnded, TurnReport
from threadwarden.supervisor.model.step import Edit, Post
from threadwarden.supervisor.watching.transitions import advance

from harness.properties import seeded
from harness.simulation import FOLDER, Simulation

OWNER = Caller("cli", "owner", "the owner")
PEER = Caller("mcp", "peer", "another agent", person=False)
HOUR, EXPIRES = 3600, 12 * 3600
GRANTS = [
    {"steer": 2, "abort": 2, "continue": 4, "answer": 3, "approve-handoff": 2},
    {"steer": 1, "continue": 1, "answer": 1, "send-evidence-delta": 1},
    {"abort": 1, "answer": 2, "approve-handoff": 1},
]
ENDINGS = [
    (TurnStatus.COMPLETED, "Done. All tests pass.", None),
    (TurnStatus.COMPLETED, "Step one is in place. Shall I go on?", None),
    (TurnStatus.COMPLETED, "Which database should I use, Postgres or SQLite?", None),
    (TurnStatus.FAILED, "Overloaded", Failure.SERVER),
    (TurnStatus.FAILED, "Log in again", Failure.LOGIN),
    (TurnStatus.INTERRUPTED, "", None),
    (TurnStatus.COMPLETED, "Done. I did not get to the export.", None),
    (TurnStatus.COMPLETED, "Done. I stubbed out the payment call.", None),
]
WRITES = ["steer t1 stale_progress", "continue t1 user_request", "abort t1 explicit_abort"]
WRITES += ["answer t1 approve", "approve-handoff t1 user_request", "delta t1 amend port 5433"]
WRITES += ["handoff t1 debugging -- it is lost"]
CONTROLS = ["verify t1", "accept t1", "reject t1", "renew t1", "dismiss t1", "mute t1 10m"]
CONTROLS += ["here", "away", "unwatch t1", "watch t1"]
PAGES = "approval handoff failed undelivered stalled ended verified review"
WORTH_REACHING = [f"{kind} page" for kind in PAGES.split()]
WORTH_REACHING += ["continue by the supervisor", "answer by the owner"]
WORTH_REACHING += ["GATE_VIOLATION", "IDEMPOTENCY_CONFLICT", "left alone"]
OF_AN_ENDING = {"ended", "question", "failed", "verified", "review", "rejected"}

callers = st.sampled_from(["owner", "owner", "peer"]).map({"owner": OWNER, "peer": PEER}.get)
heard = st.sampled_from(["at once", "at once", "at once", "twice", "late", "never"])
presses = ["first button", "first button", "second button"]
replies = st.sampled_from(["wait", "hurry on", "hear it again", "another agent says yes", *presses])
claims = st.lists(st.tuples(st.sampled_from(Verdict), replies), min_size=1, max_size=4)
crashes = ["is lost as we crash", "arrives as we crash"]
fates = st.sampled_from(
    ["arrives", "arrives", *crashes, "is refused", "is lost", "arrives unanswered"]
)
repeats = st.sampled_from(["at once", "after a restart", None])
delays = st.sampled_from([0, 0, 0, EXPIRES])
writes = st.tuples(st.sampled_from(WRITES), callers, fates, repeats, delays)


class Promises(RuleBasedStateMachine):
    def __init__(self, folder, reached):
        super().__init__()
        self.folder, self.reached, self.sim = folder, reached, None
        self.broken = []
        self.keys = (f"key-{number:04}" for number in itertools.count())
        # Promise 1
        self.labels, self.buttons = {}, []
        self.returns = 0
        self.paged, self.may_page_again, self.excused = Counter(), Counter(), set()
        # Promise 2
        self.sends, self.spent, self.asked_for = Counter(), Counter(), {}
        self.expires_by = 0
        self.prompts, self.leased, self.watched = set(), True, True
        # Promise 3
        self.vouched = set()

    @initialize(
        contract=st.sampled_from(['verify = "pytest"', 'verify = "pytest"\nrisk = "high"', None]),
        grant=st.sampled_from(GRANTS),
        after=st.sampled_from(["0s", "30s"]),
        on_stall=st.sampled_from(["notify", "abort"]),
        steers=st.sampled_from([True, True, False]),
        claims=claims,
        write=writes,
    )
    def begin(self, contract, grant, after, on_stall, steers, claims, write):
        text = f"""
            timezone = "UTC"
            paging.after = "{after}"
            watchdog.on_exhausted = "{on_stall}"
            [[watch]]
            cwd = "{FOLDER}"
            expires = "{EXPIRES}s"
            allow = {{ {", ".join(f"{action} = {count}" for action, count in grant.items())} }}
        """
        text += f"[watch.contract]\n{contract}" if contract else ""
        policy = parse_config(Path("/config.toml"), text).policy
        offered = frozenset(Capability) - {None if steers else Capability.STEER}
        self.sim = sim = Simulation(self.folder, policy, offered)
        self.thread, self.grant, self.steers = sim.thread, grant, steers
        self.needs_a_person = "high" in (contract or "")
        sim.on_send, sim.on_effect = partial(self._check, self._may_be_sent), self._label
        sim.on_telling = self._note_prompts
        self._may_have_renewed()
        sim.run(sim.start)
        self.agent_claims_to_be_done(claims)
        self.someone_writes(write, fitting=True)

    def teardown(self):
        if self.sim:
            with closing(self.sim):
                if sys.exception() is None:
                    self.left_alone_it_pages_what_stands()
                    self.no_check_has_failed()

    def _check(self, promise, *facts):
        """For what is checked in a call from the bot, which would catch the failure."""
        try:
            promise(*facts)
        except Exception as broken:
            self.broken.append(broken)

    @invariant()
    def no_check_has_failed(self):
        if self.broken:
            raise self.broken[0]

    # ---- the agent and its owner ----

    def _let_hear(self, how):
        if how == "never":
            self.thread.news.clear()
        elif how != "late":
            self.sim.run(lambda: self.sim.tell(times=2 if how == "twice" else 1))

    @rule(edits=st.booleans(), how=heard)
    def agent_works(self, edits, how):
        if not self.thread.running:
            self.thread.start(by_owner=True)
        if edits:
            self.thread.edit()
            self._shows_life()
        self._let_hear(how)

    @rule(how=heard, reply=replies)
    def agent_asks(self, how, reply):
        if not self.thread.running:
            self.thread.start(by_owner=True)
        self.thread.ask()
        self._shows_life()
        self._let_hear(how)
        self._wait_and(reply)

    @precondition(lambda self: self.thread.requests)
    @rule(how=heard)
    def owner_answers_at_the_keyboard(self, how):
        self.thread.close(min(self.thread.requests))
        self._let_hear(how)

    @rule(
        ending=st.sampled_from([ENDINGS[0], *ENDINGS]),
        verdict=st.sampled_from(list(Verdict)),
        how=heard,
        reply=replies,
    )
    def turn_ends(self, ending, verdict, how, reply):
        if not self.thread.running:
            self.agent_works(edits=True, how=how)
        self.sim.checks.outcome = verdict
        self.thread.end(*ending)
        self._let_hear(how)
        self._wait_and(reply)

    @rule(claims=claims)
    def agent_claims_to_be_done(self, claims):
        for verdict, reply in claims:
            if self.thread.running:
                self.thread.edit()
            self.turn_ends(ENDINGS[0], verdict, "at once", reply)

    def _wait_and(self, reply):
        """Replies that fit are what takes a thread far, and chance alone would seldom find one."""
        if reply == "hurry on":
            return
        shown = len(self.buttons)
        self.sim.run(seconds=90)
        self.nothing_pages_twice()
        if reply == "hear it again" and not self.thread.running:
            self.thread.news.append(TurnEnded(self.thread.turn.report()))
            self.sim.run(self.sim.tell, seconds=90)
        elif reply == "another agent says yes":
            self._command(self._typed("answer t1 yes"), PEER)
        elif reply in presses and len(self.buttons) > shown:
            self.owner_presses_a_button(0, place=int(reply == "second button"), fate="arrives")

    @rule(endings=st.lists(st.sampled_from(ENDINGS), max_size=2), asks=st.booleans())
    def a_look_overtakes_the_news(self, endings, asks):
        """Events wait while a thread is read, and so may tell of what the look has passed."""
        for ending in endings:
            self.turn_ends(ending, Verdict.VERIFIED, "late", "hurry on")
        if asks:
            self.agent_asks("late", "hurry on")
        self.sim.run(self.sim.look)

    # ---- commands ----

    def _command(self, command, caller, fate="arrives"):
        verb, sim = command.verb, self.sim
        self.asked_for[command.key] = caller, verb
        before = set(self.vouched)
        if caller.person and verb == "accept":
            self.vouched.add(f"tree-{self.thread.tree}")
        if caller.person and verb in ("renew", "watch"):
            self._may_have_renewed()
        if caller.person and verb == "watch":
            self.watched |= self.leased
        turn = self._turn_as_heard()
        sim.next_send = fate
        reply = sim.run(lambda: dispatch.execute(sim.bot, command, Origin(caller, sim.time.now())))
        if reply and reply.exit_code:
            self.vouched = before
            self.reached[str(reply.data["error"]["code"])] += 1
            return
        self.watched &= verb != "unwatch"
        if verb in ("verify", "accept", "reject", "watch"):
            self.may_page_again.update([("ending", turn), ("stalled", turn)])
        if verb == "unwatch":  # which closes every page, so that `watch` starts afresh
            self.may_page_again.update(self.paged.keys())
        if verb in ("dismiss", "unwatch", "watch"):
            self.excused |= {turn, self.thread.turn and self.thread.turn.id, *self.thread.requests}

    def _typed(self, line):
        return replace(grammar.parse(grammar.split(line)), key=next(self.keys))

    @rule(write=writes, fitting=st.booleans())
    def someone_writes(self, write, fitting):
        line, caller, fate, again, delay = write
        if fitting and line.startswith("answer"):
            self.agent_asks("at once", "wait")
        elif fitting and line.startswith("continue"):
            self.turn_ends(ENDINGS[4], Verdict.FAILED, "at once", "hurry on")
        elif fitting:
            self.agent_works(edits=True, how="at once")
        self.clock_jumps(delay)
        command = self._typed(line)
        self._command(command, caller, fate)
        if again == "after a restart":
            self.bot_is_killed()
        if again:
            self._command(command, caller)

    @rule(line=st.sampled_from(CONTROLS), caller=callers)
    def someone_controls(self, line, caller):
        self._command(self._typed(line), caller)

    @precondition(lambda self: self.buttons)
    @rule(age=st.sampled_from([0, 0, 0, 1, 2]), place=st.sampled_from([0, 0, 1, 2, -1]), fate=fates)
    def owner_presses_a_button(self, age, place, fate):
        row = self.buttons[-1 - age % len(self.buttons)]
        command = self.sim.store.buttons.command(row[place % len(row)].key)
        self._command(replace(command, key=next(self.keys)), OWNER, fate)

    # ---- time and mishaps ----

    @rule(seconds=st.sampled_from([40, 800]), fate=fates)
    def time_passes(self, seconds, fate):
        self.sim.next_send = fate
        self.sim.run(seconds=seconds)

    @rule(seconds=st.sampled_from([HOUR, 13 * HOUR, -300]))
    def clock_jumps(self, seconds):
        self.sim.time.slept += seconds
        self.sim.run(self.sim.engine.advance_all)

    @rule()
    def bot_is_killed(self):
        self.leased = True
        self.sim.time.loop.run_until_complete(self.sim.restart())
        self.sim.run()

    @rule(seconds=st.sampled_from([1, 40]))
    def host_goes_or_returns(self, seconds):
        self.may_page_again["outage"] += self.sim.connected
        self.sim.run(self.sim.disconnect if self.sim.connected else self.sim.connect, seconds)

    @rule(line=st.sampled_from(WRITES))
    def lease_is_lost(self, line):
        (self.folder / "lease.lock").unlink()
        self.leased = False
        self._command(self._typed(line), OWNER)
        self.bot_is_killed()

    # ---- 1. No page is lost, and nothing pages twice for one transition. ----

    def _turn_as_heard(self):
        return self.sim.engine.watches["t1"].turn_id

    def _shows_life(self):
        """A turn that has come back to life can stall anew."""
        self.may_page_again["stalled", self.thread.turn.id] += 1

    def _label(self, step, effect):
        if isinstance(effect, Post):
            self.labels[effect.page.id] = effect.page.cause, step.watch.turn_id
            if effect.page.cause.kind == "verified":
                self._check(self._was_verified)

    def _transition(self, row):
        cause, turn = self.labels[row.page]
        if cause.kind == "approval":
            assert f"rm {cause.request.key}" in row.card.text
            return "request", cause.request.key
        if cause.kind == "undelivered" or cause.detail in ("aborted", "agent_abort"):
            # A delta that arrives after all can then go unacknowledged, which is other news.
            return "write", (cause.kind, cause.key, cause.variant == "unacknowledged")
        if cause.kind == "handoff":
            return "hold", (turn if cause.hold.skill is None else cause.hold.id)
        return "ending" if cause.kind in OF_AN_ENDING else str(cause.kind), turn

    @invariant()
    def nothing_pages_twice(self):
        for row in self.sim.read_chat():
            if row.kind != "page":
                continue
            if "." in row.subject:  # it comes again only as often as a person has snoozed it
                self.returns += 1
                assert self.returns <= len(self.sim.store.journal.latest("t1", ["snoozed"], 999))
                continue
            kind, subject = transition = self._transition(row)
            self.paged[transition] += 1
            self.reached[f"{self.labels[row.page][0].kind} page"] += 1
            self.buttons += [sum(row.card.buttons, ())] if row.card.buttons else []
            most = 1 + self.may_page_again[("ending", subject) if kind == "hold" else transition]
            assert self.paged[transition] <= (
                self.may_page_again["outage"] if kind == "lost" else most
            ), row.card.text

    @invariant()
    def every_deadline_has_its_timer(self):
        """Nothing is left for the next event to do, and a timer comes before anything is."""
        engine = self.sim.engine
        step = engine.peek(copy.deepcopy(engine.watches["t1"]))
        advance(step)
        wanted_job(step)
        assert [effect for effect in step.effects if not isinstance(effect, Edit)] == []
        assert step.wake_at is None or engine._timers["t1"][0] <= step.wake_at

    @rule()
    def left_alone_it_pages_what_stands(self):
        sim, thread = self.sim, self.thread
        sim.run(sim.tell)
        sim.run(sim.look if sim.connected else sim.connect)
        if sim.engine.presence.here:
            self._command(self._typed("away"), OWNER)
        sim.run(seconds=HOUR)
        self.nothing_pages_twice()
        turn = thread.turn
        if not (self.watched and turn) or thread.news:
            return
        self.reached["left alone"] += 1
        for key in thread.requests.keys() - self.excused:
            assert self.paged["request", key], f"{key} was never paged"
        if turn.id in self.excused or turn.status is TurnStatus.INTERRUPTED or thread.requests:
            return
        expected = ["stalled"] if thread.running else ["ending", "hold"]
        assert any(self.paged[kind, turn.id] for kind in expected), f"{turn} was never paged"

    # ---- 2. Nothing reaches an agent except through the gates, and then at most once. ----

    def _may_have_renewed(self):
        self.spent.clear()
        # An earlier renewal may last longer, if the clock has been set back since.
        self.expires_by = max(self.expires_by, self.sim.time.now() + EXPIRES)

    def _note_prompts(self, observation):
        """The owner's own turn renews the grant, when the bot first hears of it."""
        match observation:
            case PersonSpoke(prompt) | Snapshot(turn=TurnReport(person_messages=[prompt])):
                if prompt not in self.prompts:
                    self.prompts.add(prompt)
                    self._may_have_renewed()

    def _may_be_sent(self, write):
        sim, action = self.sim, write.action
        self.reached[f"{action} by {write.caller.name}"] += 1
        self.sends[write.id] += 1
        assert self.sends[write.id] == 1, f"{write} was sent twice"
        stored = [kept.id for watch in sim.store.watches.all() for kept in watch.writes]
        assert write.id in stored, "a crash now would forget the write"
        assert self.leased and self.watched and sim.connected
        assert self.steers or write.sent_as != "steer"
        self.spent[action] += 1
        assert self.spent[action] <= self.grant.get(action, 0)
        assert sim.time.now() < self.expires_by
        if write.caller.channel != "bot":
            assert self.asked_for[write.key][0] == write.caller
            once = write.key, len(self.prompts)  # the owner's next turn may open a new attempt
            self.sends[once] += 1
            assert self.sends[once] == 1, "one command was sent twice"
        approves = action == "approve-handoff" or (action == "answer" == write.sent_as)
        assert write.caller.person or not approves
        if (
            action in ("abort", "continue", "answer", "approve-handoff")
            and write.sent_as != "answer"
        ):
            self.excused.add(write.turn)
        if action == "abort":
            self.excused.update(self.thread.requests)
        if action == "answer" == write.sent_as:
            self.excused.add(write.answer.request.key)

    # ---- 3. Only a verifier that ran makes a thread done. ----

    def _was_verified(self):
        receipts = self.sim.checks.receipts
        assert receipts, "no verifier has run"
        vouched = receipts[-1].tree in self.vouched
        assert vouched or not self.needs_a_person
        waived = vouched and receipts[-1].verdict is Verdict.NEEDS_REVIEW
        assert waived or receipts[-1].verdict is Verdict.VERIFIED

    @invariant()
    def done_means_verified(self):
        watch = self.sim.engine.watches["t1"]
        if watch.state == "terminal" or watch.verdict == "verified":
            self.reached["done"] += 1
            self._was_verified()


def test_the_promises_hold_whatever_happens(tmp_path, caplog):
    reached, numbers = Counter(), itertools.count()

    def machine():
        (folder := tmp_path / str(next(numbers))).mkdir()
        return Promises(folder, reached)

    run_state_machine_as_test(machine, settings=seeded(50, stateful_step_count=25))

    assert {goal for goal in WORTH_REACHING if not reached[goal]} == set(), reached
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.ERROR] == []
