"""Checks the contract and the tests that a command names."""

from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Refusal
from ...supervisor.model.policy import Contract
from ..config.contracts import MOST_NAMED_TESTS
from .context import Bot

LONGEST_TEST = 500


def known_contract(bot: Bot, given: str | None) -> str | None:
    contract, known = given and given.lower(), bot.engine.policy.contracts
    if contract and contract not in known:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENT, "unknown_contract", given=contract[:80], valid=list(known)
        )
    return contract


def tests_named(command: Command) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip("`\"'“” ") for name in command.values("passes")))
    if len(names) > MOST_NAMED_TESTS or not all(0 < len(name) <= LONGEST_TEST for name in names):
        limits = {"most": MOST_NAMED_TESTS, "longest": LONGEST_TEST}
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "bad_tests", **limits)
    return names


def require_commands(contract: Contract | None) -> None:
    checks, stages = (contract.checks, contract.stages) if contract else (None, ())
    if not (checks and (checks.verify or checks.hidden or any(each.verify for each in stages))):
        raise Refusal(ErrorCode.NOT_WARRANTED, "nothing_runs_tests")
