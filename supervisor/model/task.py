"""A task is a thread that we start. It has a watch from the moment that it is queued."""

from dataclasses import dataclass
from enum import StrEnum

from .commands import Caller


class TaskPhase(StrEnum):
    WAITING = "waiting"
    PREPARING = "preparing"  # it has a place, and is getting its worktree and its thread
    STARTED = "started"  # from here on it is watched like any thread
    PROMOTING = "promoting"
    PROMOTED = "promoted"
    DROPPED = "dropped"


class TaskState(StrEnum):
    """What a person is told. A list of tasks has this order."""

    VERIFIED = "verified"
    ATTENTION = "attention"
    FAILED = "failed"
    RUNNING = "running"
    WAITING = "waiting"
    PROMOTED = "promoted"
    DROPPED = "dropped"


class Wait(StrEnum):
    """Why a task has not started."""

    TURN = "turn"
    AFTER = "after"
    HOURS = "hours"
    USAGE_LIMIT = "usage_limit"
    NIGHT_TOKENS = "night_tokens"
    # These end only if a person acts, or not soon.
    NO_CODEX = "no_codex"
    NO_GRANT = "no_grant"
    GRANT_SPENT = "grant_spent"
    NO_PROJECT = "no_project"
    AFTER_DROPPED = "after_dropped"


PAGED_WAITS = (Wait.NO_CODEX, Wait.NO_GRANT, Wait.GRANT_SPENT, Wait.NO_PROJECT, Wait.AFTER_DROPPED)


class Obstacle(StrEnum):
    """What has stopped a task. Each has its words in `templates/queue.j2`."""

    SETUP_FAILED = "setup_failed"
    GIT_FAILED = "git_failed"
    NO_BASE = "no_base"
    NO_WORKTREE = "no_worktree"
    NO_PROJECT = "no_project"
    NOT_STARTED = "not_started"
    RESTORED = "restored"
    OVER_BUDGET = "over_budget"
    CONFLICT = "conflict"
    FAILS_ON_BASE = "fails_on_base"
    NOT_CHECKED = "not_checked"
    MARKERS_LEFT = "markers_left"
    FILES_CHANGED = "files_changed"
    IN_SUBMODULE = "in_submodule"
    UNCOMMITTED = "uncommitted"
    BUSY = "busy"
    BASE_MOVES = "base_moves"
    AFTER_FIRST = "after_first"
    AFTER_CHANGED = "after_changed"
    NO_GH = "no_gh"
    NOT_PUBLISHED = "not_published"

    @property
    def is_a_clash(self) -> bool:
        """Whether the work does not fit the current base, which its agent can mend."""
        return self in (Obstacle.CONFLICT, Obstacle.FAILS_ON_BASE, Obstacle.MARKERS_LEFT)


class Obstructed(Exception):
    def __init__(self, obstacle: Obstacle, detail: str = "") -> None:
        super().__init__(obstacle)
        self.obstacle, self.detail = obstacle, detail


@dataclass(frozen=True)
class TaskProblem:
    id: str
    obstacle: Obstacle
    detail: str = ""  # names of files, or output, and so an excerpt
    promoting: bool = False


@dataclass
class Task:
    id: str  # such as q1; like a handle, it differs between a node and its gateway
    key: str  # the same everywhere, and the watch's thread id until there is a thread
    project: str
    base: str  # the branch
    text: str = ""
    proof: bool = True
    after: str | None = None  # the key of another task
    phase: TaskPhase = TaskPhase.WAITING
    waits: Wait = Wait.TURN
    problem: TaskProblem | None = None

    branch: str | None = None
    worktree: str | None = None
    start_commit: str | None = None  # which the work is a change to
    started_at: float | None = None
    tries: int = 0  # first messages that are known not to have arrived

    note: str | None = None  # from `reopen`, until it is sent
    clash: TaskProblem | None = None  # the work is to move to the current base, with this news
    saved: str | None = None  # a commit that holds the work while it moves
    moved: bool = False
    lost_work: bool = False  # its worktree was deleted, and has been made anew
    conflicts: tuple[str, ...] = ()
    reopened_tree: str | None = None

    asked_by: Caller | None = None  # to promote it
    commit: str | None = None  # the promoted one
    url: str | None = None  # of its pull request
    kept: bool = False  # a dropped task's work is on its branch
    closed_at: float | None = None

    tokens: int = 0
    counted: int = 0  # of its present thread's tokens
    night: float = 0  # when the night began that `night_tokens` counts
    night_tokens: int = 0
    limit_until: float = 0  # a usage limit has stopped it

    @property
    def moving(self) -> bool:
        return self.clash is not None and not self.moved

    @property
    def stuck(self) -> bool:
        """Whether only a person can move it on, which then needs no note."""
        return self.problem is not None or self.waits is Wait.AFTER_DROPPED

    @property
    def closed(self) -> bool:
        return self.phase in (TaskPhase.PROMOTED, TaskPhase.DROPPED)
