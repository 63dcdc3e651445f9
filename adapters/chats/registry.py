"""The chats that a config can name. The schema, the tokens, `init` and `doctor` follow from here.

To add one, make a folder with a `ChatTable` in its `__init__.py` and a `Chat` in its `chat.py`,
and list the table below. The table needs `name` and `build`, and the chat needs `post`.
Any wordings of its own go in `NAME.j2` in that folder.
`http.py` has a client that knows the proxy, and that tells "not sent" from "maybe sent".
"""

from pathlib import Path

from ...templates import words
from .lark import LarkTable
from .slack import SlackTable
from .table import ChatTable
from .telegram import TelegramTable

CHATS: dict[str, type[ChatTable]] = {
    table.name: table for table in (TelegramTable, SlackTable, LarkTable)
}
for _name in CHATS:
    words.add_folder(Path(__file__).with_name(_name))
