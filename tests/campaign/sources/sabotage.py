"""Ways to break Lark and each source on purpose, to show that the checker notices."""

import secrets
from dataclasses import replace


def lark_forgets_its_uuid():
    """So a post that is sent again to learn its result is a new one."""
    from threadwarden.adapters.chats.lark.chat import Lark

    post = Lark.post
    Lark.post = lambda self, message: post(self, replace(message, key=secrets.token_hex(8)))
