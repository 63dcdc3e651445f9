"""Ways to break one part of the bot. Each has what it replaces, and the promise that it breaks."""

from dataclasses import replace

from campaign.simulated.chats import OPERATOR, STRANGER

from threadwarden.adapters.store.outbox import Outbox
from threadwarden.supervisor.acceptance.verdicts import take_verification
from threadwarden.supervisor.model.enums import Verdict
from threadwarden.supervisor.model.step import Send
from threadwarden.supervisor.paging.reconciling import causes

_requeue = Outbox.requeue


def _nothing(*_, **__):
    return None


def _repeat_unmarked(outbox, rows, repeat=False):
    _requeue(outbox, rows)


def _give_up_instead_of_repeating(outbox, rows, repeat=False):
    (Outbox.unconfirmed if repeat else _requeue)(outbox, rows)


def _overlook_failures(step):
    return (cause for cause in causes(step) if cause.kind != "failed")


def _send_again(step):
    step.effects += [Send(write) for write in step.watch.writes if write.in_flight]


def _pass_anything(step, found, *peers):
    take_verification(step, replace(found, verdict=Verdict.VERIFIED, findings=()), *peers)


_REQUEUE = "adapters.store.outbox.Outbox.requeue"
SABOTAGE = {
    "outbox-repeats-unmarked": (_REQUEUE, _repeat_unmarked, "no page doubled"),
    "outbox-gives-up": (_REQUEUE, _give_up_instead_of_repeating, "no page lost"),
    "rules-overlook-failures": (
        "supervisor.paging.reconciling.causes",
        _overlook_failures,
        "no page lost",
    ),
    "reservation-is-sent-again": (
        "supervisor.writing.delivery.recover",
        _send_again,
        "no write doubled",
    ),
    "grants-are-never-spent": (
        "supervisor.writing.gates.charge_grant",
        _nothing,
        "no ungated write",
    ),
    "anyone-may-command": (
        "bot.paging.audience.Audience.operators",
        lambda *_: {OPERATOR, STRANGER},
        "no ungated write",
    ),
    "verifier-is-ignored": (
        "supervisor.acceptance.verdicts.take_verification",
        _pass_anything,
        "no false verified",
    ),
    "restore-takes-no-care": ("adapters.store.backups.disarm", _nothing, "no page doubled"),
}
