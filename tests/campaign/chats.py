"""The chat stand-ins, with traps around each post, and read as their operator would read them."""

import asyncio
import copy
import re
import time
from collections import Counter
from functools import partial

from aiohttp import web
from campaign.ledger import Sighting
from campaign.trap import Trap

from harness.chats import LarkView, SlackView, TelegramView
from standins import fake_lark, fake_slack, fake_telegram
from standins.service import Fault

_TITLE = re.compile(r"^(t\d+(?: #\d+)?) · .*?\b(e\d+)\b(.+)$", re.MULTILINE)
_PAGE = re.compile(rb"e\d+\b.{0,80} (?:needs|is|failed|stalled|ended|asks|did|may|waits)\b")
_RECEIPT = re.compile(r"^([a-z-]+ t\d+)(?: \(\w+\))? by ")
_REMINDER = re.compile(r"^Reminder: ", re.MULTILINE)
_KINDS = {
    "approval": "needs your approval",
    "input": "needs your input|waits for you at the keyboard",
    "cut": "is lost from sight|stopped mid-turn",
    "failed": " failed:",
    "stalled": " stalled",
    "undelivered": "did not get|may not have got",
    "verified": "is verified",
    "task": "was stopped|was not promoted|is held|could not be started|cannot start",
    "ended": "",  # any other outcome of a turn
}


def _kind(title):
    return next(kind for kind, words in _KINDS.items() if re.search(words, title))


class _Watched:
    def watch(self, view, ledger):
        self.name, self.view, self._ledger = view.name, view, ledger
        self.before_post, self.before_page, self.after_page = Trap(), Trap(), Trap()
        self.late_page, self.given_up = Trap(), asyncio.Queue()  # the posts that got no reply
        self.delays, self.delayed = {}, Counter()  # for "calls" and "commands": gives the seconds
        self.pages = {}  # by thread: each sighting, and the message as it stands
        self._noted = 0
        self.switch = asyncio.Lock()  # held through an outage
        return self

    def spoil(self, kind, method, times=1):
        self._faults.append(Fault(method.lower(), kind, times, 1))

    def doubt(self):
        self._ledger.doubts.append((self.name, time.time()))

    async def _serve_api(self, request):
        posts = self._method(request).lower() == self.post_method.lower()
        page = posts and _PAGE.search(await request.read())
        if (page and self.before_page.spring()) or (posts and self.before_post.spring()):
            return self._break_off(request)
        if page and self.late_page.spring():
            try:
                await asyncio.Future()  # until the bot hangs up
            finally:
                self.given_up.put_nowait(request)
        await self._lag("calls")
        before = len(self.messages)
        response = await self.take(request)
        if posts and response.status >= 500:
            self.doubt()
        if page and len(self.messages) > before and self.after_page.spring():
            self._break_off(request)
        await self._lag("calls")
        return response

    async def take(self, request):
        response = await super()._serve_api(request)
        self._read_news()
        self.calls.clear()
        return response

    def _delay(self, what):
        seconds = self.delays[what]() if what in self.delays else 0
        self.delayed[what] += bool(seconds)
        return seconds

    async def _lag(self, what):
        if seconds := self._delay(what):
            await asyncio.sleep(seconds)

    def _break_off(self, request):
        self.doubt()
        if request.transport:
            request.transport.abort()
        return web.Response(status=504)

    def _read_news(self):
        fresh, self._noted = self.messages[self._noted :], len(self.messages)
        for record in fresh:
            # A typed command makes one write, and its receipt is a reply to it.
            parent = record.get("reply_to") or record.get("thread_ts") or record.get("parent_id")
            if parent and all(each[self.id_field] != parent for each in self.messages):
                writes = _RECEIPT.findall(self.view.text_of(record))
                self._ledger.receipts += [(self.name, f"{write}, {parent}") for write in writes]
            self._note_pages(record)

    def _note_pages(self, record):
        """An edit can add a page to a message."""
        text, message = self.view.text_of(record), str(record[self.id_field])
        if _REMINDER.search(text):  # it lists the titles of pages, and is none
            return
        titled = [(thread, _kind(title)) for _, thread, title in _TITLE.findall(text)]
        for thread, kind in dict.fromkeys(titled):
            known = self.pages.setdefault(thread, [])
            noted = sum((seen.message, seen.kind) == (message, kind) for seen, _ in known)
            for _ in range(titled.count((thread, kind)) - noted):
                repeat = text.startswith("Repeat:")
                seen = Sighting(self.name, thread, kind, repeat, time.time(), message)
                self._ledger.sightings.append(seen)
                known.append((seen, record))

    def _note_edit(self, message_id):
        self._note_pages(next(m for m in self.messages if m[self.id_field] == message_id))

    def button(self, thread, kind, label, since=0):
        """The newest such button, as a screen shows it now. It can be pressed at any later time."""
        for seen, record in reversed(self.pages.get(thread, [])):
            text = self.view.text_of(record)
            titles = _TITLE.findall(text)
            handles = [at for at, name, title in titles if (name, _kind(title)) == (thread, kind)]
            labels = {label, *(f"{label} {handle}" for handle in handles)}
            shown = labels.intersection(self.view.buttons_of(record))
            if seen.kind == kind and seen.at >= since and shown:
                return copy.deepcopy(record), max(shown)
        return None


class Telegram(_Watched, fake_telegram.FakeTelegram):
    id_field, operator, stranger = "message_id", fake_telegram.OPERATOR, TelegramView.stranger
    read_method = "getUpdates"

    def __init__(self, ledger):
        super().__init__(flood=False)
        self.watch(TelegramView(self), ledger)

    def _edit(self, params, *, with_text):
        message = super()._edit(params, with_text=with_text)
        self._note_edit(message["message_id"])
        return message

    def _push(self, *update):
        push = partial(super()._push, *update)
        if seconds := self._delay("commands"):
            asyncio.get_running_loop().call_later(seconds, push)
        else:
            push()

    async def type(self, line, user):
        """Returns what delivers the same message again."""
        sent = await self.say(f"/{line}", user=user)
        return lambda: self._push("message", self._history[self.operator, sent["message_id"]])

    async def tap(self, button, user):
        record, label = button
        data = next(each["callback_data"] for each in record["buttons"] if each["text"] == label)
        query = {"id": str(next(self._ids)), "from": fake_telegram._user(user), "data": data}
        query |= {"message": self._history[record["chat"], record["message_id"]]}
        self._push("callback_query", query | {"chat_instance": "1"}, 150)


class Slack(_Watched, fake_slack.FakeSlack):
    id_field, operator, stranger = "ts", fake_slack.OPERATOR, SlackView.stranger
    read_method = "conversations.history"

    def __init__(self, ledger):
        super().__init__(flood=False, retry_delays=(0, 1, 4))
        self.watch(SlackView(self), ledger)

    def _update(self, params):
        result = super()._update(params)
        self._note_edit(result["ts"])
        return result

    async def _offer(self, *envelope):
        await self._lag("commands")
        return await super()._offer(*envelope)

    async def type(self, line, user):
        sent = await self.say(f"<@{fake_slack.BOT_USER}> {line}", user=user)
        message = self._history[fake_slack.CHANNEL, sent["ts"]]
        return lambda: self._emit(fake_slack.CHANNEL, message)

    async def tap(self, button, user):
        record, label = button
        rows = [block for block in record["blocks"] if block["type"] == "actions"]
        action = next(
            each | {"block_id": row["block_id"], "action_ts": self._ts()}
            for row in rows
            for each in row["elements"]
            if each["text"]["text"] == label
        )
        channel, ts = record["channel"], record["ts"]
        payload = {"type": "block_actions", "actions": [action], "channel": {"id": channel}}
        payload |= {"user": {"id": user}, "team": {"id": fake_slack.TEAM}}
        payload |= {"message": self._history[channel, ts]}
        payload["container"] = {"type": "message", "message_ts": ts, "channel_id": channel}
        self._spawn(self._offer("interactive", payload | self._interaction(channel, ts)))


class Lark(_Watched, fake_lark.FakeLark):
    id_field, operator, stranger = "message_id", fake_lark.OPERATOR, LarkView.stranger
    read_method = "bot"

    def __init__(self, ledger):
        super().__init__(flood=False, retry_delays=(0, 1, 4))
        self.new_ids_on_retry = True
        self.watch(LarkView(self), ledger)

    def _patch(self, request, body):
        result = super()._patch(request, body)
        self._note_edit(request.match_info["id"])
        return result

    async def offer(self, payload):
        await self._lag("commands")
        return await super().offer(payload)

    async def type(self, line, user):
        sent = await self.say(f"@{fake_lark.BOT} /{line}", user=user)
        sender = {"sender_id": {"open_id": user}, "sender_type": "user"}
        event = {"sender": sender, "message": self._history[sent["message_id"]]}
        return lambda: self._spawn(self._deliver(event))

    async def tap(self, button, user):
        record, label = button
        value = next(each["value"] for each in record["buttons"] if each["label"] == label)
        event = {"operator": {"open_id": user}, "action": {"tag": "button", "value": value}}
        place = {"open_message_id": record["message_id"], "open_chat_id": record["chat_id"]}
        self._spawn(self.offer(self._envelope("card.action.trigger", event | {"context": place})))


CHATS = (Telegram, Slack, Lark)
