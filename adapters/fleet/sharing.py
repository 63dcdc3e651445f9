"""Filters what a node sends of a watch. A field that is not named here is never sent."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from ...supervisor.model.commands import Hold, Skill, Write
from ...supervisor.model.evidence import Coverage, Finding, Flaw, Gap, Names, Run, Verification
from ...supervisor.model.pages import Cause, Page
from ...supervisor.model.recent import Recent
from ...supervisor.model.requests import Question, Request
from ...supervisor.model.step import Note
from ...supervisor.model.task import Task, TaskProblem
from ...supervisor.model.watch import Turn, Watch
from ...supervisor.model.work import Caveat, HandoffInstruction, TurnEnd, Work
from ...templates.untrusted import redact
from .messages import Consent, LoggedEffect, Update

# These fields hold none of an agent's words, so they leave as they are.
_PUBLIC: dict[type, str] = {
    Update: "at roll since missed",
    LoggedEffect: "kind at",
    Watch: "thread_id grant binding source lacks sight sight_since goal_active verdict attempt"
    " progress stall tally muted_until",
    Task: "id key proof after phase waits started_at commit closed_at tokens asked_by",
    TaskProblem: "id obstacle promoting",
    Turn: "id status started_at ended_at failure stated handled",
    TurnEnd: "id phase why verdict waits_for",
    HandoffInstruction: "id decision_id decision template due_at",
    Work: "tree stage outdated shared_with",
    Write: "id action sent_as reason key nonce caller at turn acknowledged delivery why dismissed",
    Page: "id revision asked_again posted_at seen_at reminded_at reminders quiet outcome"
    " snoozed_until repeats wants_reason takes_note maybe_repeat",
    Cause: "key kind since detail action shared count turn_ended",
    Request: "key kind origin blocking dangers unsandboxed takes_reason",
    Question: "free_text secret multiple type",
    Hold: "id action turn by why",
    Verification: "verdict tree diff reused passed_before",
    Run: "exit_code seconds tests hidden",
    Coverage: "extent issue items dimensions missing failing blocked",
}
_FIELDS = {kind: names.split() for kind, names in _PUBLIC.items()}
_NAMES = "proved_tests proved_checks new_failures old_failures flaky removed skipped edited"

Record = TypeVar("Record")


def _copy(record: Record, **filtered: object) -> Record:
    """A copy with the record's public fields and the `filtered` ones. The rest get defaults."""
    for name in _FIELDS[type(record)]:
        filtered[name] = getattr(record, name)
    return type(record)(**filtered)


class Sharing:
    def __init__(self, consents: Collection[Consent]) -> None:
        self._excerpts, self._writes = Consent.EXCERPTS in consents, Consent.WRITES in consents

    def update(self, update: Update) -> Update:
        watch = update.watch and self._watch(update.watch)
        return _copy(update, watch=watch, effects=tuple(map(self._effect, update.effects)))

    def _words(self, text: str) -> str:
        return redact(text) if self._excerpts else ""

    def _effect(self, effect: LoggedEffect) -> LoggedEffect:
        return _copy(
            effect,
            note=effect.note and _note(effect.note.with_words(self._words)),
            page=effect.page and self._page(effect.page),
            write=effect.write and _copy(effect.write),
        )

    def _watch(self, watch: Watch) -> Watch:
        work, turn, remote = watch.work, watch.turn, watch.remote
        return _copy(
            watch,
            handle="",
            host="",
            cwd=f"/{redact(watch.cwd.rpartition('/')[2])}",
            remote=remote and replace(remote, writes=remote.writes and self._writes),
            title=watch.title and redact(watch.title[:500]),
            branch=watch.branch and redact(watch.branch[:200]),
            recent=Recent(task=self._words(watch.recent.task[:500])),
            task=watch.task and self._task(watch.task),
            turn=turn and _copy(turn, end=turn.end and _turn_end(turn.end)),
            work=_copy(
                work,
                baseline=work.baseline and replace(work.baseline, head=None),
                verification=work.verification and self._verification(work.verification),
            ),
            requests={key: _copy(request) for key, request in watch.requests.items()},
            writes=[_copy(write) for write in watch.writes],
            pages={key: self._page(page) for key, page in watch.pages.items()},
        )

    def _task(self, task: Task) -> Task:
        names = {name: getattr(task, name) for name in ("project", "base", "branch", "url")}
        return _copy(
            task,
            **{name: value and redact(value[:200]) for name, value in names.items()},
            text=self._words(task.text),
            problem=task.problem and _copy(task.problem, detail=self._words(task.problem.detail)),
        )

    def _page(self, page: Page) -> Page:
        caveat = page.cause.caveat
        cause = _copy(
            page.cause,
            caveat=caveat and Caveat(caveat.admits, self._words(caveat.words)),
            excerpt=self._words(page.cause.excerpt),
            request=page.cause.request and self._request(page.cause.request),
            hold=page.cause.hold and self._hold(page.cause.hold),
            verification=page.cause.verification and self._verification(page.cause.verification),
            withheld=page.cause.withheld or not self._excerpts,
        )
        offers = {name: getattr(page, name) * self._writes for name in ("offers", "task_offers")}
        return _copy(page, cause=cause, **offers, answers=("",) * len(page.answers))

    def _request(self, request: Request) -> Request:
        text = self._words(request.text)
        terms = tuple((name, self._words(value)) for name, value in request.terms if self._excerpts)
        scope = self._words(request.for_thread)
        whole = self._excerpts and (text, terms, scope) == (
            request.text,
            request.terms,
            request.for_thread,
        )
        return _copy(
            request,
            text=text,
            complete=request.complete and whole,
            terms=terms,
            for_thread=scope,
            questions=tuple(map(self._question, request.questions)),
            keyboard_only=request.keyboard_only,
        )

    def _question(self, question: Question) -> Question:
        options = tuple(map(redact, question.options)) if self._excerpts else ()
        return _copy(question, id="", text=self._words(question.text), options=options)

    def _hold(self, hold: Hold) -> Hold:
        # Whoever may release it must read it, so `writes` is enough for the bot's own words.
        private = hold.private or not self._writes
        text = self._words(hold.text) if private else redact(hold.text)
        skill = hold.skill and Skill(hold.skill.name, "", "")
        return _copy(hold, text=text, skill=skill, private=private)

    def _verification(self, found: Verification) -> Verification:
        return _copy(
            found,
            **{field: self._names(getattr(found, field)) for field in _NAMES.split()},
            runs=tuple(map(self._run, found.runs)),
            files=tuple(replace(f, path=redact(f.path)) for f in found.files if self._excerpts),
            findings=tuple(map(self._finding, found.findings)),
            coverage=found.coverage and self._coverage(found.coverage),
        )

    def _finding(self, found: Finding) -> Finding:
        return Finding(found.issue, self._words(found.subject), self._words(found.detail))

    def _names(self, names: Names) -> Names:
        return Names(names.count, tuple(map(redact, names.first)) if self._excerpts else ())

    def _run(self, run: Run) -> Run:
        command = "" if run.hidden else redact(run.command)
        return _copy(run, command=command, output=self._words(run.output))

    def _coverage(self, found: Coverage) -> Coverage:
        gaps, flaws = (found.gaps, found.flaws) if self._excerpts else ((), ())
        return _copy(
            found,
            gaps=tuple(Gap(redact(g.item), redact(g.dimension), g.outcome) for g in gaps),
            flaws=tuple(Flaw(f.place, f.kind, redact(f.found), redact(f.wanted)) for f in flaws),
        )


def _turn_end(end: TurnEnd) -> TurnEnd:
    return _copy(end, instruction=end.instruction and _copy(end.instruction, text=""))


def _note(note: Note) -> Note:
    """The journal holds none of an agent's words, but it does name the commands of a check."""
    runs = note.facts.get("runs")
    if not isinstance(runs, list):
        return note
    named = [run | {"command": "" if run["hidden"] else redact(run["command"])} for run in runs]
    return Note(note.event, note.facts | {"runs": named})
