"""What of a watch may leave its machine. Each copy names its fields, so a new one stays behind."""

from collections.abc import Collection
from dataclasses import replace

from ...supervisor.model.commands import Hold, Skill, Write
from ...supervisor.model.evidence import Coverage, Finding, Flaw, Gap, Run, Verification
from ...supervisor.model.pages import Cause, Page
from ...supervisor.model.requests import Question, Request
from ...supervisor.model.step import Note
from ...supervisor.model.watch import Turn, Watch
from ...supervisor.model.work import HandoffInstruction, TurnEnd, Work
from ...templates.untrusted import redact
from .messages import Consent, Told, Update


class Sharing:
    def __init__(self, consents: Collection[Consent]) -> None:
        self._excerpts, self._writes = Consent.EXCERPTS in consents, Consent.WRITES in consents

    def update(self, update: Update) -> Update:
        return Update(
            at=update.at,
            watch=update.watch and self._watch(update.watch),
            effects=tuple(map(self._effect, update.effects)),
            roll=update.roll,
        )

    def _words(self, text: str) -> str:
        return redact(text) if self._excerpts else ""

    def _effect(self, told: Told) -> Told:
        return Told(
            kind=told.kind,
            note=told.note and _note(told.note),
            page=told.page and self._page(told.page),
            write=told.write and _write(told.write),
        )

    def _watch(self, watch: Watch) -> Watch:
        work, turn, remote = watch.work, watch.turn, watch.remote
        return Watch(
            handle="",
            host="",
            thread_id=watch.thread_id,
            cwd=f"/{redact(watch.cwd.rpartition('/')[2])}",
            grant=watch.grant,
            binding=watch.binding,
            source=watch.source,
            remote=remote and replace(remote, writes=remote.writes and self._writes),
            lacks=watch.lacks,
            title=watch.title and redact(watch.title[:500]),
            sight=watch.sight,
            sight_since=watch.sight_since,
            turn=turn and _turn(turn),
            goal_active=watch.goal_active,
            verdict=watch.verdict,
            work=Work(
                baseline=work.baseline and replace(work.baseline, head=None),
                tree=work.tree,
                stage=work.stage,
                verification=work.verification and self._receipt(work.verification),
            ),
            attempt=watch.attempt,
            requests={
                key: Request(key, r.kind, r.origin, blocking=r.blocking)
                for key, r in watch.requests.items()
            },
            writes=[_write(write) for write in watch.writes],
            pages={key: self._page(page) for key, page in watch.pages.items()},
            progress=watch.progress,
            stall=watch.stall,
            tally=watch.tally,
            muted_until=watch.muted_until,
        )

    def _page(self, page: Page) -> Page:
        cause = page.cause
        return Page(
            id=page.id,
            cause=Cause(
                key=cause.key,
                kind=cause.kind,
                since=cause.since,
                detail=cause.detail,
                excerpt=self._words(cause.excerpt),
                request=cause.request and self._request(cause.request),
                hold=cause.hold and self._hold(cause.hold),
                verification=cause.verification and self._receipt(cause.verification),
                action=cause.action,
                shared=cause.shared,
                count=cause.count,
                turn_ended=cause.turn_ended,
                withheld=cause.withheld or not self._excerpts,
            ),
            offers=page.offers if self._writes else (),
            revision=page.revision,
            answers=("",) * len(page.answers),
            posted_at=page.posted_at,
            seen_at=page.seen_at,
            reminded_at=page.reminded_at,
            reminders=page.reminders,
            quiet=page.quiet,
            outcome=page.outcome,
        )

    def _request(self, request: Request) -> Request:
        text = self._words(request.text)
        terms = tuple((name, self._words(value)) for name, value in request.terms if self._excerpts)
        whole = self._excerpts and (text, terms) == (request.text, request.terms)
        questions = tuple(
            Question(
                id="",
                text=self._words(question.text),
                options=tuple(map(redact, question.options)) if self._excerpts else (),
                free_text=question.free_text,
                secret=question.secret,
                multiple=question.multiple,
                type=question.type,
            )
            for question in request.questions
        )
        return Request(
            key=request.key,
            kind=request.kind,
            origin=request.origin,
            text=text,
            complete=request.complete and whole,
            terms=terms,
            questions=questions,
            keyboard_only=request.keyboard_only,
            blocking=request.blocking,
        )

    def _hold(self, hold: Hold) -> Hold:
        # Whoever may release it must read it, so `writes` is enough for our own words.
        private = hold.private or not self._writes
        text = self._words(hold.text) if private else redact(hold.text)
        skill = hold.skill and Skill(hold.skill.name, "", "")
        return Hold(hold.id, hold.action, hold.turn, text, hold.by, skill, hold.why, private)

    def _receipt(self, receipt: Verification) -> Verification:
        runs = tuple(
            Run(
                "" if run.hidden else redact(run.command),
                run.exit_code,
                run.seconds,
                run.tests,
                self._words(run.output),
                run.hidden,
            )
            for run in receipt.runs
        )
        findings = tuple(Finding(f.issue, self._words(f.subject)) for f in receipt.findings)
        return Verification(
            verdict=receipt.verdict,
            tree=receipt.tree,
            runs=runs,
            findings=findings,
            diff=receipt.diff,
            reused=receipt.reused,
            coverage=receipt.coverage and self._coverage(receipt.coverage),
        )

    def _coverage(self, found: Coverage) -> Coverage:
        gaps, flaws = (found.gaps, found.flaws) if self._excerpts else ((), ())
        return Coverage(
            extent=found.extent,
            issue=found.issue,
            items=found.items,
            dimensions=found.dimensions,
            missing=found.missing,
            failing=found.failing,
            blocked=found.blocked,
            gaps=tuple(Gap(redact(g.item), redact(g.dimension), g.outcome) for g in gaps),
            flaws=tuple(Flaw(f.place, f.kind, redact(f.found), redact(f.wanted)) for f in flaws),
        )


def _turn(turn: Turn) -> Turn:
    end = turn.end
    return Turn(
        id=turn.id,
        status=turn.status,
        ended_at=turn.ended_at,
        failure=turn.failure,
        stated=turn.stated,
        handled=turn.handled,
        end=end
        and TurnEnd(
            id=end.id,
            phase=end.phase,
            instruction=end.instruction and _instruction(end.instruction),
            why=end.why,
            verdict=end.verdict,
        ),
    )


def _instruction(due: HandoffInstruction) -> HandoffInstruction:
    return HandoffInstruction(due.id, due.decision_id, due.decision, due.template, "", due.due_at)


def _write(write: Write) -> Write:
    return Write(
        id=write.id,
        action=write.action,
        sent_as=write.sent_as,
        reason=write.reason,
        key=write.key,
        nonce=write.nonce,
        caller=write.caller,
        at=write.at,
        turn=write.turn,
        acknowledged=write.acknowledged,
        delivery=write.delivery,
        why=write.why,
        dismissed=write.dismissed,
    )


def _note(note: Note) -> Note:
    """The journal holds no words of an agent's, but it does name the commands of a check."""
    runs = note.facts.get("runs")
    if not isinstance(runs, list):
        return note
    named = [run | {"command": "" if run["hidden"] else redact(run["command"])} for run in runs]
    return Note(note.event, note.facts | {"runs": named})
