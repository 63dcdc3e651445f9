"""Ways to break the bot on purpose, to show that the checker notices."""

import asyncio
import secrets
from dataclasses import replace

from threadwarden.adapters.store.outbox import Outbox
from threadwarden.adapters.store.watches import StoredWatches


def outbox_forgets_a_send():
    """Nothing says that a post was under way, so a crash makes it look unsent."""
    Outbox.sending = lambda self, rows, now: self._update(
        rows, "batch = :id, sent_at = :now", now=now
    )


def outbox_trusts_a_send():
    """A post whose result is unknown counts as made."""
    requeue = Outbox.requeue

    def unless_unclear(self, rows, repeat=False):
        return self.unconfirmed(rows) if repeat else requeue(self, rows)

    Outbox.requeue = unless_unclear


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


def gateway_takes_each_report_for_news():
    from threadwarden.bot.engine.engine import Engine
    from threadwarden.supervisor.model.step import Post

    mirror = Engine.mirror

    def with_each_page_again(self, watch, fresh, effects, at):
        again = [Post(replace(page, id=secrets.token_hex(8))) for page in fresh.open_pages]
        mirror(self, watch, fresh, [*effects, *again], at)

    Engine.mirror = with_each_page_again


def task_is_sent_twice():
    from threadwarden.adapters.agents.codex.agent import CodexAgent

    send = CodexAgent.send

    async def twice(self, watch, write, text):
        result = await send(self, watch, write, text)
        if write.action == "start":
            parts = [{"type": "text", "text": text}]
            await self._session.rpc.call("turn/start", threadId=watch.thread_id, input=parts)
        return result

    CodexAgent.send = twice


def promotion_ignores_its_check():
    from threadwarden.supervisor.queue import tasks

    tasks.passes_on_base = lambda *_: True


def restore_takes_no_precautions():
    from threadwarden.adapters.store import backups

    backups.disarm = lambda *_: None


def damage_goes_untold():
    from threadwarden.bot.daemon import damaged_state

    damaged_state.tell_chats = lambda _: asyncio.sleep(0)


def upgrade_forgets_the_pages():
    from threadwarden.adapters.store import watches

    load = watches.load
    watches.load = lambda stored: replace(load(stored), pages={})
