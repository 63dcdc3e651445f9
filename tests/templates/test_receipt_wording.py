import pytest

from threadwarden.supervisor.model.enums import Verdict
from threadwarden.supervisor.model.evidence import Run, Verification
from threadwarden.templates.words import say


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("CI=1 LANG=C /srv/shop/.venv/bin/python -m pytest tests/a", "python -m pytest tests/a"),
        ("./scripts/check.sh", "./scripts/check.sh"),
        ("make test V=1", "make test V=1"),
        ("NAME='a b' make", "NAME='a b' make"),
    ],
)
def test_a_check_is_named_from_its_program_on(command, shown):
    receipt = Verification(Verdict.VERIFIED, None, runs=(Run(command, 0, 2),))

    assert say("verdicts.verification", verification=receipt).endswith(f"\n{shown}: exit 0, 2s")
