"""The summary as one card that a phone can show, however many threads there are."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from ...adapters.messages import Button, Card, Section
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...supervisor.paging.summary import Summary
from ...templates.words import say
from . import cards
from .folding import FOLD_WEIGHT, distinct_names

QUOTE = 200
MOST_LINES = 60
# These are tried in turn until the card fits. Each gives the number of waiting pages in full, of
# lines in a section, and of bare handles after those.
_DETAIL = ((8, 6, 30), (6, 5, 30), (4, 3, 20), (3, 1, 10), (1, 0, 5))


def summary_card(
    summary: Summary,
    zone: tzinfo,
    viewer: cards.Viewer,
    key_for: cards.KeyFor | None,
    conditions: str = "",
    late: bool = False,
) -> Card:
    head = [Section(say("summary.title", summary=summary, zone=zone, late=late), "title")]
    if conditions:
        head.append(Section(cards.clip(conditions, 600)))
    if not summary.waiting and not any(summary.sections.values()):
        head.append(Section(say("summary.nothing")))
    totals = Section(f"\n{say('summary.totals', summary=summary)}")
    card, viewer = Card(()), replace(viewer, room=QUOTE, in_chat=False)
    for in_full, lines, handles in _DETAIL:
        sections, buttons = _waiting(summary, viewer, key_for, in_full, handles)
        for name, watches in summary.sections.items():
            if watches:
                listed = [say("summary.line", watch=watch) for watch in watches[:lines]]
                listed += _rest(watches[lines:], handles, also=bool(listed))
                sections += [_heading(name, len(watches)), Section("\n".join(listed))]
        card = Card((*head, *sections, totals), tuple(buttons))
        if card.weight <= FOLD_WEIGHT and card.text.count("\n") < MOST_LINES:
            break
    return card


def _heading(name: str, total: int) -> Section:
    return Section(f"\n{say('summary.heading', name=name, total=total)}", "title")


def _rest(watches: Sequence[Watch], most: int, also: bool) -> list[str]:
    handles = [watch.handle for watch in watches[:most]]
    more = len(watches[most:])
    return [say("summary.rest", handles=handles, more=more, also=also)] if handles else []


def _waiting(
    summary: Summary, viewer: cards.Viewer, key_for: cards.KeyFor | None, in_full: int, handles: int
) -> tuple[list[Section], list[tuple[Button, ...]]]:
    if not summary.waiting:
        return [], []
    sections, buttons = [_heading("waiting", len(summary.waiting))], []
    shown, show = summary.waiting[:in_full], say("pages.button", name=Verb.SHOW)
    names = distinct_names([watch.handle for watch, _ in shown])
    for (watch, page), name in zip(shown, names, strict=True):
        waited = summary.now - page.cause.since
        line = say("summary.waiting_line", watch=watch, cause=page.cause, waited=waited)
        sections += [Section(line.replace(watch.handle, name, 1)), *cards.quote(page, viewer)]
        if key_for:
            offered = replace(page, offers=tuple(a for a in page.offers if a is not Action.ABORT))
            row = list(cards.choices(watch, offered, viewer))[:4]
            if not cards.readable(page, viewer):
                row.append((show, Command(Verb.SHOW, watch.handle)))
            if row:
                buttons.append(tuple(Button(f"{label} {name}", key_for(c)) for label, c in row))
    if rest := [watch for watch, _ in summary.waiting[in_full:]]:
        sections += [Section(line) for line in _rest(rest, handles, also=True)]
        buttons += [(Button(show, key_for(Command(Verb.SHOW))),)] if key_for else []
    return sections, buttons
