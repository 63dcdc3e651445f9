"""Folds several pages, or the start of a file, into one message."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from ...adapters.messages import MESSAGE_WEIGHT, Button, Card, Section
from ...adapters.store.outbox import Job, Kind, Row, Rows
from ...templates.words import say
from .quoting import clip

BURST = 3  # this many waiting pages go as one message
# What is left under MESSAGE_WEIGHT lets pages change after they are posted.
FOLD_WEIGHT = 3200
MOST_SECTIONS = 80  # Telegram drops formatting after 100 tags
MOST_BUTTONS = 60
MOST_WITH_AIDS = 5  # in a message of more pages, each keeps only its first row of buttons


def fits(rows: Rows) -> bool:
    card = _fold(rows)
    buttons = sum(len(row) for row in card.buttons)
    marked = sum(section.style != "plain" for section in card.sections)
    return card.weight <= FOLD_WEIGHT and marked <= MOST_SECTIONS and buttons <= MOST_BUTTONS


def next_message(queued: Sequence[Job], row_of: Callable[[Job], Row]) -> list[Row]:
    """Returns the first job's row, and the pages that are folded into its message."""
    first = queued[0]
    # A long page's parts stand just before it, and it must not overtake them.
    ahead = takewhile(lambda job: not job.part_of, queued[1:])
    others = [job for job in ahead if (job.kind, job.repeat) == (first.kind, first.repeat)]
    if first.is_request:  # or the rest of a storm would join its message
        others = [job for job in others if not job.shared]
    if first.kind not in (Kind.PAGE, Kind.REMINDER) or 1 + len(others) < BURST:
        others = [job for job in others if first.shared and job.shared == first.shared]
    return sorted(_that_fit(map(row_of, (first, *others))), key=lambda row: row.id)


def _that_fit(rows: Iterable[Row]) -> list[Row]:
    """The first row, and as many of the next as fit in its message."""
    taken, buttons = list[Row](), 0
    for row in rows:
        buttons += sum(map(len, row.card.buttons[:1]))
        if taken and (buttons > MOST_BUTTONS or len(taken) == MOST_SECTIONS):
            break
        taken.append(row)
    if len(taken) == 1 or fits(taken):
        return taken
    too_many = bisect_left(range(2, len(taken)), True, key=lambda count: not fits(taken[:count]))
    return taken[: too_many + 1]


def message_card(rows: Rows) -> Card:
    card = rows[0].card if len(rows) == 1 else _fold(rows)
    still_open = [row for row in rows if not row.card.closed]
    if card.weight > MESSAGE_WEIGHT - 100 and still_open and len(rows) > 1:
        card = _fold(still_open)
    if card.weight > MESSAGE_WEIGHT - 100:  # cut text must not stand above an Approve button
        card = Card((Section(clip(card.text, FOLD_WEIGHT), "quote"),), closed=card.closed)
    if rows[0].repeat and rows[0].kind is not Kind.OVERVIEW:
        card = replace(card, sections=(Section(say("pages.repeat")), *card.sections))
    return card


def with_file_quoted(card: Card) -> Card:
    text = card.file.text.rstrip("\n") if card.file else ""
    start = clip(text, FOLD_WEIGHT - card.weight)
    cut = [Section(say("pages.file_cut"))] * (start != text)
    return replace(card, sections=(*card.sections, Section(start, "quote"), *cut), file=None)


def _fold(rows: Rows) -> Card:
    """Pages that end in the same lines are listed together, above those lines."""
    groups: dict[tuple[Section, ...], list[Section]] = {}
    buttons = []
    rows = sorted(rows, key=lambda row: row.priority)  # a notification shows only the top
    for row, name in zip(rows, distinct_names([str(row.handle) for row in rows]), strict=True):
        title, *rest = row.card.sections
        common = tuple(section for section in rest if section.style == "plain")
        quotes = [section for section in rest if section.style == "quote" and not row.card.closed]
        title = Section(title.text.replace(str(row.handle), name, 1), "title")
        listed = groups.setdefault(common, [])
        if row.shared and quotes and listed[-len(quotes) :] == quotes:  # one cause, in one wording
            del listed[-len(quotes) :]
        listed += [title, *quotes]
        lines = row.card.buttons[: 1 if len(rows) > MOST_WITH_AIDS else None]
        buttons += [tuple(Button(f"{b.label} {name}", b.key) for b in line) for line in lines]
    sections = [Section(say("pages.folded", total=len(rows)), "title")]
    for common, own in groups.items():
        sections += [*own, *common]
    return Card(tuple(sections), tuple(buttons), closed=all(row.card.closed for row in rows))


def distinct_names(handles: Sequence[str]) -> list[str]:
    """Two pages of one thread are numbered, so that each button says which it is for."""
    return [
        f"{handle} #{handles[: at + 1].count(handle)}" if handles.count(handle) > 1 else handle
        for at, handle in enumerate(handles)
    ]
