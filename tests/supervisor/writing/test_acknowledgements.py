"""Only a whole acknowledgement of this very delta, opening a message, counts."""

import json

from hypothesis import assume, given
from hypothesis import strategies as st

from threadwarden.supervisor.model.commands import Caller, Write
from threadwarden.supervisor.model.enums import Action
from threadwarden.supervisor.model.policy import Policy, Rule
from threadwarden.supervisor.model.step import Moment, Presence, Step
from threadwarden.supervisor.model.watch import Grant, Watch
from threadwarden.supervisor.writing import deltas

from harness.properties import damaged, seeded, texts

CLAIMS = [
    {"claim_id": name, "operation": "add", "status": "hypothesis", "value": 1} for name in "ab"
]


def awaiting():
    moment = Moment(0, Policy(), Rule(), None, Presence(), frozenset(), True, None, bool, str, str)
    step = Step(Watch("t1", "host", "thread", "/shop", Grant(0)), moment)
    draft = json.dumps({"relation": "amends", "revision_id": "r1", "claims": CLAIMS})
    caller, delta = Caller("cli", "me", "me"), deltas.build(step, draft, by_person=True)
    write = Write("w", Action.SEND_DELTA, Action.STEER, "", "", "", caller, 0, None, delta=delta)
    step.watch.writes.append(write)
    return step, write


def outcome(message):
    """Adapters pass on a `candidate`, and the rules also hear a turn's last words whole."""
    found = []
    for heard in (message, deltas.possible_acknowledgement(message) or ""):
        step, write = awaiting()
        deltas.take_acknowledgement(step, heard)
        found.append(write.acknowledged)
    assert found[0] == found[1]
    return found[0]


ACK = {
    "schema": "codex.thread_evidence_ack.v1",
    "revision_id": "r1",
    "payload_fingerprint": awaiting()[1].delta.payload_fingerprint,
    "status": "applied",
    "current_revision_id": "r1",
    "applied_claim_ids": ["a", "b"],
    "conflict_claim_ids": [],
    "evidence_refs": [],
}

whole = st.builds(
    lambda pairs, indent: json.dumps(dict(pairs), indent=indent),
    st.permutations(list(ACK.items())),
    st.sampled_from([None, 2, "\t"]),
)


@seeded(60)
@given(st.sampled_from(["", "\n ", "```json\n", "```JSON \r\n", "```\n"]), whole, texts)
def test_a_whole_one_counts_in_any_layout_whatever_follows(opening, ack, rest):
    assert outcome(opening + ack + rest) == "applied"


@seeded(100)
@given(
    st.sampled_from(["> ", "`", '"', "[", '{"example": ', "I would say:\n```json\n"]) | texts, whole
)
def test_one_that_is_quoted_or_comes_later_never_counts(before, ack):
    assume(before.strip() and before.strip().lower() not in ("```", "```json"))

    assert outcome(before + ack) is None
    assert outcome(json.dumps(ack)) is None


@seeded(60)
@given(whole, st.data())
def test_one_that_breaks_off_never_counts(ack, data):
    assert outcome(ack[: data.draw(st.integers(0, len(ack) - 1))]) is None


@seeded(200)
@given(damaged(ACK))
def test_any_change_but_to_its_references_voids_it(changed):
    assume(changed != ACK | {"evidence_refs": changed.get("evidence_refs", [])})

    assert outcome(json.dumps(changed)) is None
