"""An operator and a stranger, who press and type in answer to what the chats show."""

import asyncio
import contextvars
import itertools
import re

from campaign.simulated.chats import OPERATOR, STRANGER
from campaign.simulated.ledger import Order
from campaign.simulated.reading import pages_in

from threadwarden.adapters.messages import JUST_NOW, Incoming

TYPED = [
    "answer {} approve",
    "answer {} approve",
    "answer {} deny",
    "steer {} stale_progress",
    "steer {} user_request",
    "continue {} user_request",
    "continue {} user_request",
    "abort {} explicit_abort",
    "renew {}",
    "verify {}",
    "accept {}",
    "mute {} 3m",
    "show {}",
    "status",
]
FOR_TASKS = ["promote {}", "reopen {} do it better", "reopen {} once more"]


class People:
    def __init__(self, night):
        self._night, self._random, self._ids = night, night.random, itertools.count()

    def see(self, service, message):
        """They may act much later, on a page that is long out of date, and in several chats."""
        card = message.versions[-1][1]
        labels = [button.label for row in card.buttons for button in row]
        if not ((message.is_page and not card.closed) or "Renew and send" in labels):
            return
        while self._random.random() < 0.3:
            delay, later = self._random.choice((0.01, 3, 20, 150)), asyncio.get_running_loop()
            later.call_later(
                delay, self._act, service, message, card, context=contextvars.Context()
            )

    def queue(self, name):
        service, now = self._random.choice(self._night.chats), self._night.time.true()
        ref, text = str(next(service.numbers)), f"/queue add shop {name} --no-proof"
        service.deliver(Incoming(f"queue-{name}", OPERATOR, OPERATOR, now + 1, text, ref=ref))

    def _act(self, service, message, card):
        if not self._night.faults.on:
            return
        random = self._random
        user = STRANGER if random.random() < 0.15 else OPERATOR
        buttons = [button for row in card.buttons for button in row]
        keys, pages = tuple(button.key for button in buttons), pages_in(card)
        incoming = {"id": f"event-{next(self._ids)}", "user": user, "name": user}
        if buttons and random.random() < 0.65:
            button = random.choice(buttons if random.random() < 0.5 else card.buttons[0][:1])
            words = re.sub(r" t\d+( #\d+)?$", "", button.label).lower()
            named = [page for page in pages if page.handle in button.label.split()] or pages
            thread, ref, about = named[0].thread if named else None, message.ref, message
            incoming |= {"typed_at": JUST_NOW, "button": button.key, "keys": keys}
        elif pages:
            page, about = random.choice(pages), message if random.random() < 0.3 else None
            is_a_task = self._night.ledger.threads[page.thread].is_a_task
            words = random.choice(FOR_TASKS * 3 * is_a_task + TYPED).format(page.handle)
            thread, ref = page.thread, str(next(service.numbers))
            incoming |= {"typed_at": int(self._night.time.true()) + 1, "text": f"/{words}"}
            incoming |= {"reply_to": message.ref, "keys": keys} if about else {}
        else:
            return
        at = self._night.elapsed()
        self._night.ledger.orders.append(Order(at, service.name, user, ref, thread, words, about))
        self._night.note("order", service.name, user, ref, thread, words, about and about.ref)
        service.deliver(Incoming(ref=ref, **incoming))
