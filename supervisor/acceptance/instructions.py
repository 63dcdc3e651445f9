"""From a decision to an instruction: within the bounds, then held or sent through the gates."""

from dataclasses import replace

from ..model.commands import SUPERVISOR, Hold
from ..model.contract import Risk
from ..model.enums import Action, Refusal
from ..model.step import Step
from ..model.work import Decision, HandoffInstruction, Phase, TurnEnd
from ..writing import gates, grants, writes
from . import breaches
from .workers import MANNERS, Supervision, supervision

RETRIES_A_STEP = 3
ROUNDS_A_RUN = 12
UNCHANGED_ROUNDS = 2

_TRIES_AGAIN = (Decision.RETRY, Decision.RE_INJECT, Decision.RECOVER)
_NEW_STEP = ("next_step", "branch")
_QUOTES_THE_THREAD = ("retry", "branch", "rejected", "review_rejected")


def policy_now(step: Step) -> Supervision:
    failures = step.watch.work.bounds.failures
    return supervision(step.moment.rule.worker, step.contract, failures)


def decide(step: Step, end: TurnEnd, decision: Decision, why: str) -> str:
    """Record a SupervisorDecision, and return its id."""
    decision_id = step.moment.new_id()[:8]
    facts = {"checkpoint": end.id, "decision": decision, "why": why}
    step.note("decision", id=decision_id, policy=policy_now(step), **facts)
    return decision_id


def escalate(step: Step, end: TurnEnd, why: str) -> None:
    decide(step, end, Decision.ESCALATE, why)
    end.phase, end.why, end.verdict = Phase.SETTLED, why, step.watch.verdict


def instruct(
    step: Step,
    end: TurnEnd,
    decision: Decision,
    template: str,
    not_before: float = 0,
) -> None:
    """Past a bound it escalates instead, and keeps the instruction for a person's `continue`."""
    watch, contract, policy = step.watch, step.contract, policy_now(step)
    work, bounds = watch.work, watch.work.bounds
    review = decision is Decision.VERIFY
    if not review and decision is not Decision.RECOVER:
        repeated = bounds.rounds > 0 and bounds.tree == end.tree
        bounds.unchanged = bounds.unchanged + 1 if repeated and template != "next_step" else 0
        bounds.tree = end.tree
    stop = _bound_reached(step, decision)
    if stop:
        escalate(step, end, stop)
    decision_id = "" if stop else decide(step, end, decision, template)
    facts = {
        "contract": contract,
        "stage": contract.stage(work.stage),
        "verification": work.verification,
        "baseline": work.baseline,
        "policy": policy,
        "last_words": watch.turn.last_words if watch.turn else "",
        "id": (instruction_id := step.moment.new_id()),
    }
    by_policy = MANNERS[policy].holds_new_steps and template in _NEW_STEP
    end.instruction = HandoffInstruction(
        id=instruction_id,
        decision_id=decision_id,
        decision=decision,
        template=template,
        text=step.moment.word(template, facts),
        due_at=max(step.now + step.moment.policy.after, not_before),
        sent_as=Action.REVIEW if review else Action.CONTINUE,
        held=by_policy or (contract.risk is Risk.CRITICAL and not review),
    )
    if not stop:
        bounds.rounds += 1
        bounds.retries += decision in _TRIES_AGAIN
        end.phase = Phase.DUE


def _bound_reached(step: Step, decision: Decision) -> str | None:
    bounds, budget = step.watch.work.bounds, step.contract.token_budget
    if step.watch.attempt.end:
        return "aborted"
    if step.watch.turn and step.watch.turn.waits:
        return "background_work"
    if step.watch.goal_paused:
        return "goal_paused"
    if budget is not None and bounds.tokens >= budget:
        return "token_budget"
    if bounds.unchanged >= UNCHANGED_ROUNDS and decision is not Decision.VERIFY:
        return "no_change"
    if decision in _TRIES_AGAIN and bounds.retries >= RETRIES_A_STEP:
        return "retries_spent"
    return "rounds_spent" if bounds.rounds >= ROUNDS_A_RUN else None


def send_when_due(step: Step, end: TurnEnd) -> None:
    watch, instruction = step.watch, end.instruction
    assert instruction and watch.turn
    # A review is charged to `continue` unless the grant counts reviews apart.
    action = (
        instruction.sent_as if instruction.sent_as in step.moment.rule.allow else Action.CONTINUE
    )
    if breaches.wanted_job(step):  # the turn's changes have yet to be looked at
        return
    if watch.guard.breaches:
        escalate(step, end, "breach")
        return
    if gates.out_of_reach(step, instruction.sent_as):
        escalate(step, end, "out_of_reach")
        return
    why = "policy" if instruction.held else grants.lack(step, action)
    if why and instruction.decision is Decision.RECOVER:
        escalate(step, end, "cannot_send")  # at once: the failure's page offers Continue
        return
    if not step.reached(instruction.due_at) or step.person_present:
        return
    trace = {
        "id": instruction.id,
        "decision": instruction.decision_id,
        "template": instruction.template,
    }
    if why:
        hold = Hold(
            instruction.id, instruction.sent_as, watch.turn.id, instruction.text, SUPERVISOR.name
        )
        watch.holds.append(
            replace(hold, why=why, private=instruction.template in _QUOTES_THE_THREAD)
        )
        step.note("instruction", **trace, held=why)
    else:
        try:
            writes.reserve_instruction(step, action, instruction)
        except Refusal:
            # The host may be back, or the slot free, soon. If not, a person has to know.
            if step.reached(instruction.due_at + step.moment.policy.stall):
                escalate(step, end, "cannot_send")
            return
        step.note("instruction", **trace, held=None)
    end.phase = Phase.HANDED_OFF
