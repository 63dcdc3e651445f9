"""Which causes page now, which wait and why, and which pages have lost their cause."""

from dataclasses import replace

from ..mining.operations import approval_facts
from ..model.enums import Failure
from ..model.pages import WAITS_ON_A_PERSON, Cause, Outcome, Page, PageKind, Quiet
from ..model.step import Edit, Post, Remind, Step
from ..model.work import Phase
from . import causes
from .calendar import next_time, window_end

SUMMARY_SOON = 3 * 3600

_PAGES_A_PERSON_PRESENT = {PageKind.APPROVAL, PageKind.INPUT, PageKind.FAILED}
_PAGES_IN_QUIET_HOURS = {*_PAGES_A_PERSON_PRESENT, PageKind.QUESTION}
_OF_AN_ENDING = set(PageKind) - {
    PageKind.LOST,
    PageKind.STALLED,
    PageKind.LOOP,
    PageKind.UNDELIVERED,
}
_GOAL_CONTINUES = {PageKind.ENDED, PageKind.QUESTION}


def reconcile(step: Step) -> None:
    pages = step.watch.pages
    standing = {cause.key: cause for cause in causes.standing(step)}
    for key in [key for key in pages if key not in standing]:
        if not _may_come_back(step, pages[key]):
            _close(step, pages.pop(key))
    for key, cause in standing.items():
        if key not in pages:
            pages[key] = Page(step.moment.new_id(), cause)
        _update(step, pages[key], cause)
    _count_waiting(step)


def _may_come_back(step: Step, page: Page) -> bool:
    """The last turn's pages wait while the new turn may be only the owner's own command."""
    turn = step.watch.turn
    return bool(step.watch.watched and turn and turn.tentative and page.cause.kind in _OF_AN_ENDING)


def refresh(step: Step, page: Page) -> None:
    """Bring the page up to date wherever it has been shown."""
    if page.seen_at is not None:
        step.effects.append(Edit(page))


def answered_elsewhere(step: Step, request_key: str) -> None:
    page = step.watch.pages.get(f"request:{request_key}")
    if page and not page.outcome:
        page.outcome = Outcome("answered_elsewhere")
        refresh(step, page)


def _update(step: Step, page: Page, cause: Cause) -> None:
    if page.outcome:
        return
    cause, offers = replace(cause, since=page.cause.since), causes.offers(step, cause)
    if (cause, offers) != (page.cause, page.offers):
        page.cause, page.offers = cause, offers
        refresh(step, page)
    if page.posted_at is None:
        _consider(step, page)
    if page.posted_at is not None:
        _remind(step, page, page.reminded_at or page.posted_at)


def _consider(step: Step, page: Page) -> None:
    if page.quiet is Quiet.SUMMARISED:
        return
    quiet = why_quiet(step, page)
    if quiet is None:
        page.posted_at, page.seen_at = step.now, page.seen_at or step.now
        asked = approval_facts(page.cause.request)
        step.note("paged", page=page.id, kind=page.cause.kind, detail=page.cause.detail, **asked)
        step.effects.append(Post(page))
    elif quiet is not page.quiet:
        step.note("quiet", page=page.id, kind=page.cause.kind, why=quiet)
    page.quiet = quiet


def why_quiet(step: Step, page: Page) -> Quiet | None:
    watch, policy, cause = step.watch, step.moment.policy, page.cause
    if not step.reached(max(watch.muted_until, step.moment.presence.muted_until)):
        return Quiet.MUTED
    if cause.prompt:
        return None
    # A goal that starts no turn for as long as a stall takes is not going to.
    mid_turn = cause.request and cause.request.mid_turn
    goal = watch.goal_active and cause.kind in _GOAL_CONTINUES and not mid_turn
    if goal and not step.reached(cause.since + policy.stall):
        return Quiet.GOAL
    if cause.kind not in _PAGES_A_PERSON_PRESENT and step.person_present:
        return Quiet.PRESENT
    if not step.reached(cause.since + policy.after):
        return Quiet.AFTER
    if not step.reached(cause.since + cause.grace):
        return Quiet.GRACE
    if cause.kind not in _PAGES_IN_QUIET_HOURS and _sleeping(step, page):
        return Quiet.QUIET_HOURS
    return None


def _sleeping(step: Step, page: Page) -> bool:
    """In quiet hours, or held by them for a summary that soon follows their end."""
    policy = step.moment.policy
    if end := window_end(step.now, policy.quiet_hours, policy.timezone):
        return not step.reached(end)
    if page.quiet is not Quiet.QUIET_HOURS:
        return False
    # Looking back a minute lets a summary that is due just now take the page.
    summary = next_time(step.now - 60, policy.summary_at, policy.timezone)
    if summary is None or summary - step.now > SUMMARY_SOON:
        return False
    return not step.reached(summary + 60)


def _remind(step: Step, page: Page, last: float) -> None:
    policy = step.moment.policy
    if page.cause.kind not in WAITS_ON_A_PERSON or page.reminders >= policy.reminders:
        return
    if step.reached(last + policy.remind) and step.watch.in_sight and not why_quiet(step, page):
        page.reminders, page.reminded_at = page.reminders + 1, step.now
        step.note("reminded", page=page.id, kind=page.cause.kind)
        step.effects.append(Remind(page))
        _remind(step, page, step.now)  # which sets the timer for the next


def _close(step: Step, page: Page) -> None:
    if page.outcome is None:
        page.outcome = Outcome(_how_it_ended(step, page))
        refresh(step, page)
    facts = {"page": page.id, "kind": page.cause.kind}
    if page.posted_at is None:
        step.note("quiet", **facts, why=Quiet.DEALT_WITH)
    else:
        step.note("closed", **facts, what=page.outcome.what, by=page.outcome.by)


def _how_it_ended(step: Step, page: Page) -> str:
    watch, kind = step.watch, page.cause.kind
    if not watch.watched:
        return "unwatched"
    if kind in (PageKind.APPROVAL, PageKind.INPUT):
        return "withdrawn"
    verifying = watch.end and watch.end.phase is Phase.VERIFYING
    if verifying and not watch.running and kind is not PageKind.BREACH:
        return "verifying"
    if kind is PageKind.LOST and watch.turn and watch.turn.failure is Failure.CUT:
        return "cut"
    if kind is PageKind.STALLED:
        return "recovered" if watch.running else "turn_ended"
    if (hold := page.cause.hold) and hold.skill and watch.running and hold.turn == watch.turn_id:
        return "taken_up"
    own_words = {
        PageKind.LOST: "found",
        PageKind.LOOP: "loop_ended",
        PageKind.HANDOFF: "lapsed",
        PageKind.BREACH: "undone",
        PageKind.UNDELIVERED: "settled",
    }
    return own_words.get(kind, "moved_on")


def _count_waiting(step: Step) -> None:
    tally = step.watch.tally
    waiting = any(
        page.cause.kind in WAITS_ON_A_PERSON and not page.outcome
        for page in step.watch.pages.values()
    )
    if waiting and tally.waiting_since is None:
        tally.waiting_since = step.now
    elif not waiting and tally.waiting_since is not None:
        tally.waited += max(0, step.now - tally.waiting_since)
        tally.waiting_since = None
