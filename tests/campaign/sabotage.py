"""Ways to break the bot on purpose, to show that the checker notices."""

from threadwarden.adapters.store.outbox import Outbox
from threadwarden.adapters.store.watches import StoredWatches


def outbox_forgets_a_send():
    """Nothing says that a post was under way, so a crash makes it look unsent."""
    Outbox.sending = lambda self, rows, now: self._update(
        rows, "batch = :id, sent_at = :now", now=now
    )


def outbox_trusts_a_send():
    """A post counts as made from the moment that it is tried."""
    sending = Outbox.sending

    def sent_already(self, rows, now):
        sending(self, rows, now)
        self.sent(rows, "0:0" if rows[0].channel == "telegram" else "0:0:0")

    Outbox.sending = sent_already


def reservation_forgets_its_key():
    StoredWatches.keep_receipt = lambda *_: None


def grants_are_never_spent():
    from threadwarden.supervisor.writing import gates

    gates.charge_grant = lambda *_: None


def verifier_never_runs():
    from threadwarden.adapters.verifiers.verifier import Verifier
    from threadwarden.supervisor.model.enums import Verdict
    from threadwarden.supervisor.model.evidence import Verification

    async def passes(self, worktree, *_):
        return Verification(Verdict.VERIFIED, await self.tree(worktree))

    Verifier.verify = passes
