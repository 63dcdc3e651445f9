"""Ways to break Lark and each source on purpose, to show that the checker notices."""

import secrets
from dataclasses import replace


def lark_forgets_its_uuid():
    """So a post that is sent again to learn its result is a new one."""
    from threadwarden.adapters.chats.lark.chat import Lark

    post = Lark.post
    Lark.post = lambda self, message: post(self, replace(message, key=secrets.token_hex(8)))


def hooks_keep_a_steer():
    """So the next hook hands it over again."""
    from threadwarden.adapters.agents.hooks import decisions
    from threadwarden.adapters.agents.hooks.writes import Writes

    pass_steers = Writes.pass_steers

    def again(self, call, *rest):
        steers, self.last = getattr(self, "last", ()), list(self._steers)
        for _, text in steers:
            call.decide(decisions.message(call.event.name, text))
        return bool(steers) or pass_steers(self, call, *rest)

    Writes.pass_steers = again


def screens_press_twice():
    from threadwarden.adapters.agents.screens.tmux import Tmux

    press = Tmux.press

    async def twice(self, pane, key):
        await press(self, pane, key)
        await press(self, pane, key)

    Tmux.press = twice


def transcripts_offer_to_write():
    from threadwarden.adapters.agents.transcripts import agent
    from threadwarden.supervisor.model.enums import CONTROLS

    agent.CAPABILITIES |= CONTROLS
