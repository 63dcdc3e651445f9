"""The real program, on a wall clock that the campaign can set, and broken on purpose if asked.

python -m campaign.launcher CLOCK_FILE [SABOTAGE...]
"""

import mmap
import struct
import sys
import time
from pathlib import Path

from threadwarden.adapters.store.outbox import Outbox
from threadwarden.adapters.store.watches import StoredWatches
from threadwarden.bot import cli
from threadwarden.bot.engine.clock import Clock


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


if __name__ == "__main__":
    clock_file, *sabotage = sys.argv[1:]
    with Path(clock_file).open("rb") as file:
        offset = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    Clock.now = lambda self: time.time() + struct.unpack("d", offset)[0]
    for name in sabotage:
        globals()[name]()
    sys.argv[1:] = ["run"]
    sys.exit(cli.main())
