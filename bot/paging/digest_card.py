"""The message that counts a storm's pages, and the pages that its buttons are for."""

from collections import Counter
from collections.abc import Iterable

from ...adapters.messages import Button, Card, Section
from ...adapters.store.digests import Digests, Listed
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action, Reason
from ...supervisor.model.pages import Page, PageKind
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine.engine import Engine
from .buttons import KeyFor, label_of
from .folding import FOLD_WEIGHT
from .quoting import clip

MOST_TOPICS = 6
MOST_NAMED = 3  # threads for each topic
_FLAG = "digest"

Pages = list[tuple[Watch, Page]]


def digest_card(engine: Engine, digest: int, key_for: KeyFor) -> Card:
    listed = Digests(engine.store.db).listed(digest)
    still_open = [each for each in listed if not each.closed]
    topics = Counter(each.topic for each in still_open)
    lines = [
        say("delivery.digest_topic", topic=topic, total=total, names=_names(still_open, topic))
        for topic, total in topics.most_common(MOST_TOPICS)
    ]
    others = sum(total for _, total in topics.most_common()[MOST_TOPICS:])
    over = Counter(each.topic for each in listed if each.closed)
    past = over.most_common(MOST_TOPICS)
    rest = say("delivery.digest_rest", others=others, open=still_open, over=past)
    title = say("delivery.digest", total=len(listed), open=len(still_open))
    text = clip("\n\n".join(filter(None, (*lines, rest))), FOLD_WEIGHT)

    # A press is for the pages that its message counted, and not for those that come later.
    flags = ((_FLAG, f"{digest} {max((each.id for each in listed), default=0)}"),)
    # The rows say which pages have a Continue, since loading a thousand watches would take long.
    label, buttons = label_of(Action.CONTINUE), []
    if failed := sum(each.is_a_failure and each.first_button == label for each in still_open):
        name = say("delivery.continue_failed", total=failed)
        buttons.append(Button(name, key_for(Command(Verb.CONTINUE, flags=flags))))
    if any(each.handle for each in still_open):
        name = say("delivery.show_some")
        buttons.append(Button(name, key_for(Command(Verb.SHOW, flags=flags))))
    sections = (Section(title, "title"), *([Section(text)] if text else []))
    return Card(sections, tuple((button,) for button in buttons), closed=not still_open)


def _names(listed: list[Listed], topic: str) -> list[str]:
    alike = [each for each in listed if each.topic == topic]
    return [each.title.removesuffix(topic).strip() for each in alike[:MOST_NAMED]]


def _pages(engine: Engine, listed: Iterable[Listed]) -> Pages:
    found = ((engine.watches.get(each.handle or ""), each.page) for each in listed)
    pages = {id_: (watch, page) for watch, id_ in found if watch and (page := watch.page(id_))}
    return [(watch, page) for watch, page in pages.values() if not page.outcome]


def _failed(pages: Pages) -> Pages:
    return [
        (watch, page)
        for watch, page in pages
        if page.cause.kind is PageKind.FAILED and Action.CONTINUE in page.offers
    ]


def open_pages(engine: Engine, digest: int, last: float = float("inf")) -> Pages:
    listed = Digests(engine.store.db).listed(digest)
    return _pages(engine, (each for each in listed if each.id <= last))


def is_pressed(command: Command) -> bool:
    return bool(command.values(_FLAG))


def _pressed(engine: Engine, command: Command) -> Pages:
    return open_pages(engine, *map(int, command.values(_FLAG)[0].split()))


def to_show(engine: Engine, command: Command, chat: str) -> Pages:
    """Those that the chat has seen least come first, so that each press shows further ones."""
    digests = Digests(engine.store.db)
    return sorted(_pressed(engine, command), key=lambda pair: digests.times_shown(chat, pair[1].id))


def to_continue(engine: Engine, command: Command) -> list[Command]:
    """What a press of Continue on each failed page would ask for."""
    return [
        Command(
            Verb.CONTINUE,
            watch.handle,
            Reason.USER_REQUEST,
            command.key,
            page=page.id,
            revision=page.revision,
            turn=watch.turn_id,
        )
        for watch, page in _failed(_pressed(engine, command))
    ]
