"""Which watches may be forgotten, and the little that is kept of each."""

from dataclasses import replace

from ..model.enums import Sight, Source
from ..model.pages import Quiet
from ..model.watch import Binding, Turn, Watch
from ..model.work import Work
from ..paging.summary import needs_a_person
from .sources import own_turn_id


def is_over(watch: Watch, source_runs: bool) -> bool:
    """Whether nothing is under way or open on the thread, and no idle agent has it loaded."""
    if not watch.watched:
        return True
    if watch.remote or watch.task:
        return False  # its node or the queue decides, and it is then no longer watched
    # A transcript never says that its agent has left.
    loaded = source_runs and watch.sight is Sight.LIVE and watch.source is not Source.TRANSCRIPT
    owed = any(write.in_flight for write in watch.writes) or watch.pending or watch.holds
    open_page = any(
        needs_a_person(page) or not (page.posted_at or page.quiet is Quiet.SUMMARISED)
        for page in watch.open_pages
    )
    asks = watch.requests or watch.guard.breaches or watch.sight is Sight.UNRESPONSIVE
    return not (loaded or watch.running or watch.deciding or owed or open_page or asks)


def last_active_at(watch: Watch) -> float:
    ended_at = watch.turn and watch.turn.ended_at
    active_at = watch.progress.last_activity_at
    closed_at = watch.task and watch.task.closed_at
    return max(watch.sight_since, watch.grant.since, ended_at or 0, active_at or 0, closed_at or 0)


def stub_of(watch: Watch) -> Watch:
    """Return what is kept of a forgotten watch, which holds no text.

    It is enough to keep a thread that returns from paging old news or regaining its grant.
    """
    turn, work = None, watch.work
    if watch.turn and not watch.running and watch.sight is not Sight.FOREIGN:
        turn = Turn(own_turn_id(watch) or "", watch.turn.status, handled=True)
        turn.person_messages = watch.turn.person_messages[:1]
    return Watch(
        watch.handle,
        watch.host,
        watch.thread_id,
        "",
        watch.grant,
        binding=Binding.RULE if watch.binding is Binding.OUTSIDE else watch.binding,
        turn=turn,
        goal_paused=watch.goal_paused,
        verdict=watch.verdict,
        contract_name=watch.contract_name,
        passes=watch.passes,
        # With `began` and no baseline, unverified work is compared with the last commit.
        work=Work(began=work.began, stage=work.stage, passed=work.passed, bounds=work.bounds),
        attempt=replace(watch.attempt, gaps={}),
        revisions=watch.revisions,
        total_tokens=watch.total_tokens,
        muted_until=watch.muted_until,
    )


def trees_of(watch: Watch) -> set[str]:
    """The snapshots that a later look or check may compare with."""
    work, end = watch.work, watch.turn and watch.turn.end
    trees = (
        work.baseline and work.baseline.tree,
        work.verification and work.verification.tree,
        work.verification and work.verification.base,
        end and end.tree,
        work.tree,
        work.accepted,
        work.bounds.tree,
        watch.guard.base,
    )
    return {tree for tree in trees if tree}
