"""The summary as one card that a phone can show. Its lines change as their pages are settled."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from ...adapters.messages import Button, Card, Section
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action
from ...supervisor.model.pages import Page, PageKind
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...supervisor.paging.summary import Heading, Summary, needs_a_person
from ...templates.untrusted import label
from ...templates.words import say
from . import cards
from .buttons import KeyFor, aids, choices
from .folding import FOLD_WEIGHT, distinct_names
from .quoting import Viewer, clip, quote, readable

QUOTE = 200
WHAT_IT_DID = 90
MOST_LINES = 70
# These are tried in turn until the card fits. Each gives the number of waiting pages in full, of
# lines in a section, and of bare handles after those.
_DETAIL = ((8, 6, 30), (6, 5, 30), (4, 3, 20), (3, 1, 10), (1, 0, 5))
_ENDINGS = (PageKind.VERIFIED, PageKind.ENDED, PageKind.FAILED, PageKind.STALLED, PageKind.LOOP)

Buttons = list[tuple[Button, ...]]


def summary_card(
    summary: Summary,
    zone: tzinfo,
    viewer: Viewer,
    key_for: KeyFor | None,
    conditions: str = "",
    late: bool = False,
) -> Card:
    head = [Section(say("summary.title", summary=summary, zone=zone, late=late), "title")]
    if conditions:
        head.append(Section(clip(conditions, 600)))
    if not summary.waiting and not any(summary.sections.values()):
        head.append(Section(say("summary.nothing")))
    totals = Section(f"\n{say('summary.totals', summary=summary)}")
    card, viewer = Card(()), _narrowed(viewer)
    for in_full, lines, handles in _DETAIL:
        sections, buttons = _waiting(summary, viewer, key_for, in_full, handles)
        for name, watches in summary.sections.items():
            if watches:
                sections.append(_heading(name, len(watches)))
                most = 3 * lines if name == Heading.TASKS else lines
                for watch in watches[:most]:
                    listed, row = _listed(summary, watch, viewer, key_for)
                    sections, buttons = sections + listed, buttons + row
                sections += map(Section, _rest(watches[most:], handles, also=bool(lines)))
        card = Card((*head, *sections, totals), tuple(buttons))
        if card.weight <= FOLD_WEIGHT and card.text.count("\n") < MOST_LINES:
            break
    return card


def _heading(name: str, total: int) -> Section:
    return Section(f"\n{say('summary.heading', name=name, total=total)}", "title")


def _rest(watches: Sequence[Watch], most: int, also: bool) -> list[str]:
    handles = [watch.task.id if watch.task else watch.handle for watch in watches[:most]]
    more = len(watches[most:])
    return [say("summary.rest", handles=handles, more=more, also=also)] if handles else []


def _waiting(
    summary: Summary, viewer: Viewer, key_for: KeyFor | None, in_full: int, handles: int
) -> tuple[list[Section], Buttons]:
    if not summary.waiting:
        return [], []
    sections, buttons = [_heading("waiting", len(summary.waiting))], []
    shown, show = summary.waiting[:in_full], say("pages.button", name=Verb.SHOW)
    names = distinct_names([watch.handle for watch, _ in shown])
    for (watch, page), name in zip(shown, names, strict=True):
        waited = summary.now - page.cause.since
        titled = cards.named(watch, viewer.excerpts)
        line = say("summary.waiting_line", watch=titled, cause=page.cause, waited=waited)
        sections += [
            Section(line.replace(watch.handle, name, 1), page=page.id),
            *_body(watch, page, viewer),
        ]
        buttons += _buttons(watch, page, name, viewer, key_for)
    if rest := [watch for watch, _ in summary.waiting[in_full:]]:
        sections += [Section(line) for line in _rest(rest, handles, also=True)]
        buttons += [(Button(show, key_for(Command(Verb.SHOW))),)] if key_for else []
    return sections, buttons


def _listed(
    summary: Summary, watch: Watch, viewer: Viewer, key_for: KeyFor | None
) -> tuple[list[Section], Buttons]:
    """A thread under its heading. A page that waits on a person has been listed above."""
    template = "queue.line" if watch.task else "summary.line"
    after = watch.task and summary.task_ids.get(watch.task.after)
    line = Section(say(template, watch=cards.named(watch, viewer.excerpts), after=after))
    page = next((page for page in watch.pages.values() if page.cause.kind in _ENDINGS), None)
    if page is None or any(map(needs_a_person, watch.pages.values())):
        return [line], []
    sections = [replace(line, page=page.id), *_body(watch, page, viewer)]
    return sections, _buttons(watch, page, line.text.partition(" · ")[0], viewer, key_for)


def redrawn(card: Card, watch: Watch, page: Page, viewer: Viewer, key_for: KeyFor) -> Card:
    """Brings what a summary says of one page up to date. Its first line stays."""
    at, viewer = [section.page for section in card.sections].index(page.id), _narrowed(viewer)
    line, later = card.sections[at], (s for s in card.sections[at:] if s.page != page.id)
    sections = (*card.sections[:at], line, *_body(watch, page, viewer), *later)
    name, rows = line.text.partition(" · ")[0], card.buttons
    place = next((n for n, row in enumerate(rows) if row[0].page == page.id), len(rows))
    buttons = (*rows[:place], *_buttons(watch, page, name, viewer, key_for), *rows[place + 1 :])
    return Card(sections, buttons)


def _narrowed(viewer: Viewer) -> Viewer:
    return replace(viewer, room=QUOTE, in_chat=False)


def _body(watch: Watch, page: Page, viewer: Viewer) -> list[Section]:
    kind = page.cause.kind
    if page.outcome:
        sections = [Section(cards.closing(watch, page))]
    elif kind in (PageKind.ENDED, PageKind.VERIFIED):
        said = viewer.excerpts and label(page.cause.excerpt, WHAT_IT_DID)
        sections = [Section(said, "quote")] if said else []
        if watch.task and (note := say("queue.promotion_note", task=watch.task)):
            sections.append(Section(note))
    else:
        sections = [] if kind is PageKind.FAILED else list(quote(page, viewer))
        note = say("summary.note", page=page)
        sections += [Section(note)] if note else []
    return [replace(section, page=page.id) for section in sections]


def _buttons(
    watch: Watch, page: Page, name: str, viewer: Viewer, key_for: KeyFor | None
) -> Buttons:
    if (
        key_for is None
        or page.outcome
        or (page.cause.kind is PageKind.VERIFIED and not page.task_offers)
    ):
        return []
    # A blocked agent is better denied, and the room is small.
    offers = tuple(a for a in page.offers if a is not Action.ABORT or not page.cause.request)
    row = list(choices(watch, replace(page, offers=offers), viewer))[:4]
    row += [aid for aid in aids(watch, page, viewer) if aid[1].verb in (Verb.DIFF, Verb.DISMISS)]
    request = page.cause.request
    typed = request and request.takes_words and not any(q.options for q in request.questions)
    if needs_a_person(page) and (typed or not readable(page, viewer)):
        row.append((say("pages.button", name=Verb.SHOW), Command(Verb.SHOW, watch.handle)))
    buttons = tuple(Button(f"{text} {name}", key_for(command), page.id) for text, command in row)
    return [buttons] if buttons else []
