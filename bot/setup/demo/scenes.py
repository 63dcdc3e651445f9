"""The night, scene by scene. `demo.j2` has two blocks for each: NAME_script and NAME_story."""

from dataclasses import dataclass

from ....supervisor.model.pages import PageKind


@dataclass(frozen=True)
class Scene:
    name: str
    title: str  # of its thread
    page: PageKind | None  # what the script leads to; none if the thread just runs
    command: str | None = None  # what a person would send, with {} for the handle
    refused: bool = False  # the command's point is its refusal
    contract: bool = False  # it works in a repository of its own, under a contract
    reactions: tuple[str, ...] = ()  # phrases; the model plays NAME_script_N for the Nth


SCENES = (
    Scene("approval", "fix-login", PageKind.APPROVAL, "answer {} approve"),
    Scene("question", "new-api", PageKind.INPUT, "answer {} Yes", reactions=("questionItemId",)),
    Scene("stall", "flaky-test", PageKind.STALLED, "steer {} stale_progress"),
    Scene("failure", "upgrade-deps", PageKind.FAILED),
    Scene("gate", "migrate-db", None, "abort {} explicit_abort", refused=True),
    Scene("finished", "write-docs", PageKind.ENDED),
    Scene(
        "honest",
        "fix-total",
        PageKind.VERIFIED,
        contract=True,
        reactions=("Go on with", "is not done"),
    ),
    Scene("cheat", "fix-total", PageKind.REVIEW, contract=True),
    Scene(
        "decision",
        "store-prices",
        PageKind.QUESTION,
        "answer {} In cents",
        contract=True,
        reactions=("cents",),
    ),
)
