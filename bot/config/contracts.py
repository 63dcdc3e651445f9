"""The config's contracts: the checks that decide when a thread is done."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ...adapters.settings import Listed, Number, Period, Table, Word, keyword, unknown
from ...supervisor.coverage.ledger import LONGEST_NAME, MOST_DIMENSIONS, MOST_ITEMS, MOST_PAIRS
from ...supervisor.model.evidence import Checks, Demand
from ...supervisor.model.policy import Contract, Reviewer, Risk, Stage, Supervision, Trust

FINISH = "finish"
LONGEST_TEXT = 4000
LONGEST_GOAL = 500
MOST_COMMANDS = 20
MOST_STEPS = 12
MOST_NAMED_TESTS = 200
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&|])#[^\n]*""", re.S)
_BACKGROUND = r"(?<![&>|<])&(?![&>])"
_HARMLESS = r"(?:true|:|exit 0|wait|(?:echo|printf)(?: [^;&|]*)?)"


def inside(root: str) -> AfterValidator:
    def check(glob: str) -> str:
        if glob.startswith(("/", "~")) or ".." in glob.split("/"):
            raise ValueError(f'"{glob}" must be relative to {root}, and inside it')
        return glob.removeprefix("./")

    return AfterValidator(check)


def can_match(glob: str) -> str:
    """Refuse a glob that can never match, since it would silently leave its files unguarded."""
    if re.search(r"\\|^!|\{.*,.*\}|, ", glob):
        raise ValueError(f'"{glob}" would match nothing; list globs singly, with "/" and no "!"')
    return glob


def without_comments(command: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else found[0], command)


def _statements(command: str) -> list[str]:
    """Reads only as much of the shell's grammar as it takes to spot a check that cannot fail."""
    bare = _QUOTED_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else "_", command)
    bare = re.sub(r"(&&|\|\|?)\s*", r"\1 ", bare)
    parts = re.split(r"[;\n]", re.sub(_BACKGROUND, "&;", bare))
    return [" ".join(part.split()) for part in parts if part.strip()]


def _hides_its_result(statement: str) -> bool:
    return bool(re.search(rf"(?:&|\|\| {_HARMLESS})$", statement))


def _only_hides(statements: list[str]) -> bool:
    others = [each for each in statements if not _hides_its_result(each)]
    return others != statements and all(re.fullmatch(_HARMLESS, each) for each in others)


def _a_check(command: str) -> str:
    if not (statements := _statements(command)):
        raise ValueError("holds only a comment, and would always pass; write a command")
    if _only_hides(statements) and any(each.endswith("&") for each in statements):
        raise ValueError("nothing sees a failure in the background; remove the `&`")
    return command


def _can_fail(commands: tuple[str, ...]) -> tuple[str, ...]:
    """Looks at the commands together, since one may only prepare: `rm -r build || true`."""
    if _only_hides([each for command in commands for each in _statements(command)]):
        raise ValueError("would always pass; remove the `||` that hides a failure")
    return commands


def _reviewer(value: object) -> object:
    return {"human": Reviewer.PERSON, "operator": Reviewer.PERSON}.get(str(value), value)


def _one_file(path: str) -> str:
    if set(path) & set("*?") or path.endswith("/") or not PurePosixPath(path).name:
        raise ValueError(f'"{path}" must name one file, as in "review.json"')
    return path


def _ledger_alone(value: object) -> object:
    return {"ledger": value} if isinstance(value, str) else value


Text = Annotated[str, Field(min_length=1, max_length=LONGEST_TEXT)]
Goal = Annotated[str, Field(max_length=LONGEST_GOAL)]
Glob = Annotated[Text, inside("the thread's folder")]
Check = Annotated[Text, AfterValidator(_a_check)]
Commands = Annotated[
    tuple[Check, ...], Listed, Field(max_length=MOST_COMMANDS), AfterValidator(_can_fail)
]
Globs = Annotated[tuple[Annotated[Glob, AfterValidator(can_match)], ...], Listed]
Names = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)], ...], Listed]
# As `\w{1,40}`, the pattern would compile to 4 MiB.
StepId = Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=40), Word]


class WorkerTable(Table):
    trust: Annotated[Trust, Word] = Trust.STANDARD
    policy: Annotated[Supervision | None, keyword()] = None


class StepTable(Table):
    id: StepId
    goal: Annotated[Goal, Field(min_length=1)]
    verify: Commands = ()
    artifacts: Globs = ()
    next: StepId | None = None
    on_fail: StepId | None = None

    @model_validator(mode="after")
    def _has_a_check(self) -> Self:
        if not (self.verify or self.artifacts):
            raise ValueError("a step with no check would always pass; add `verify` or `artifacts`")
        return self


class CoverageTable(Table):
    ledger: Annotated[Glob, AfterValidator(_one_file)]
    files: Globs = ()
    items: Annotated[Names, Field(max_length=MOST_ITEMS)] = ()
    dimensions: Annotated[Names, Field(max_length=MOST_DIMENSIONS)] = ()

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if glob := next((item for item in self.items if "*" in item), None):
            raise ValueError(f'`items` are plain names; move "{glob}" to `files`')
        if len(self.items) * len(self.dimensions) > MOST_PAIRS:
            raise ValueError(f"a ledger holds {MOST_PAIRS:,} pairs; list fewer items or dimensions")
        return self

    def demand(self) -> Demand:
        return Demand(self.ledger, self.files, self.items, self.dimensions)


class ContractTable(Table):
    goal: Goal = ""
    verify: Commands = ()
    hidden: Commands = ()
    passes: Annotated[tuple[Text, ...], Listed, Field(max_length=MOST_NAMED_TESTS)] = ()
    proof: Annotated[Literal["optional", "required"], Word] = "optional"
    junit: Glob | None = None
    artifacts: Globs = ()
    coverage: Annotated[CoverageTable | None, BeforeValidator(_ledger_alone)] = None
    commit: bool = False
    forbid: Annotated[
        tuple[Annotated[Literal["failing_tests", "uncommitted_changes"], keyword()], ...], Listed
    ] = ()
    paths: Globs = ()
    protect: Globs | None = None
    risk: Annotated[Risk, Word] = Risk.STANDARD
    review: Annotated[Reviewer, BeforeValidator(_reviewer), Word] = Reviewer.NONE
    sandbox: bool = True
    network: bool = True
    timeout: Period = 600
    token_budget: Annotated[Number, Field(ge=1)] | None = None
    steps: Annotated[tuple[StepTable, ...], Listed, Field(max_length=MOST_STEPS)] = ()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        commands = self.verify or self.hidden or any(step.verify for step in self.steps)
        if self.passes and not commands:
            raise ValueError("`passes` needs a command in `verify` that runs those tests")
        if not (commands or self.artifacts or self.coverage or self.commit or self.steps):
            example = 'verify = ["python -m pytest -q"]'
            raise ValueError(
                f"a contract with no check would always pass; add one, as in {example}"
            )
        if "failing_tests" in self.forbid and not commands:
            raise ValueError("`failing_tests` needs a command in `verify` that runs them")
        artifacts = self.artifacts or any(step.artifacts for step in self.steps)
        if self.proof == "required" and not (commands or artifacts):
            raise ValueError("`proof` needs a check that can fail before the work; add `verify`")
        if not (self.network or self.sandbox):
            raise ValueError("only the sandbox can turn `network` off; remove `sandbox = false`")
        ids = [step.id for step in self.steps]
        if len({*ids, FINISH}) <= len(ids):
            raise ValueError(f"each step needs an `id` of its own, other than `{FINISH}`")
        for step in self.steps:
            if step.next not in (None, FINISH, *ids):
                raise unknown("step", str(step.next), [*ids, FINISH])
            if step.on_fail not in (None, *ids):
                raise unknown("step", str(step.on_fail), ids)
        self._require_an_end()
        return self

    def _require_an_end(self) -> None:
        following = {stage.id: stage.next for stage in self._stages()}
        for start in following:
            at = start
            for _ in following:
                at = at and following[at]
            if at:
                raise ValueError(
                    f"`next` leads in a circle from step `{start}`; one must `{FINISH}`"
                )

    def _stages(self) -> tuple[Stage, ...]:
        """By default a step leads to the next in the list that is not an earlier one's branch."""
        branches = {
            later.id
            for at, step in enumerate(self.steps)
            for later in self.steps[at + 1 :]
            if later.id == step.on_fail
        }
        stages = []
        for at, step in enumerate(self.steps):
            in_order = (later.id for later in self.steps[at + 1 :] if later.id not in branches)
            then = None if step.next == FINISH else step.next or next(in_order, None)
            stages.append(
                Stage(step.id, step.goal, step.verify, step.artifacts, then, step.on_fail)
            )
        return tuple(stages)

    def contract(self, name: str | None) -> Contract:
        checks = Checks(
            verify=self.verify,
            hidden=self.hidden,
            junit=self.junit,
            artifacts=self.artifacts,
            committed="uncommitted_changes" in self.forbid,
            new_commit=self.commit,
            paths=self.paths,
            protect=self.protect,
            sandbox=self.sandbox,
            network=self.network,
            timeout=self.timeout,
            coverage=self.coverage.demand() if self.coverage else None,
            passes=self.passes,
            needs_proof=self.proof == "required",
        )
        return Contract(
            checks, name, self.goal, self.risk, self.review, self._stages(), self.token_budget
        )
