import shutil
import subprocess
from pathlib import Path

import pytest

from threadwarden.adapters.verifiers.verifier import Verifier
from threadwarden.supervisor.model.evidence import Checks

from harness.shop import PYTEST
from harness.world import CODEX

TESTS = """\
import json
from pathlib import Path

import pytest

from calc import add


def test_zero():
    assert add(0, 0) == 0


def test_add():
    expected = json.loads((Path(__file__).parent / "sum.json").read_text())
    assert add(1, 2) == expected


class TestSigns:
    @pytest.mark.parametrize("n", [1, 2])
    def test_opposites(self, n):
        assert abs(add(n, -n)) == 0
"""
FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": TESTS,
    "tests/sum.json": "3\n",
    "pyproject.toml": '[project]\nname = "calc"\ndependencies = []\n',
    "Makefile": f"test: lint\n\t@{PYTEST}\n\nlint:\n\ttrue\n",
    "check.sh": f"{PYTEST}\n",
}


class Project:
    """A repository whose `add` is wrong, with a verifier watching it."""

    pytest = PYTEST

    def __init__(self, home: Path) -> None:
        self.home, self.path, self.baseline = home, home / "shop", None
        self.cwd = self.path
        self.restart()
        self.write(FILES)
        self.sh("git init -q")

    def restart(self, **options):
        options.setdefault("codex", CODEX)
        self.verifier = Verifier(self.home / "state", **options)

    def write(self, files):
        """A text is the new content, a pair replaces, a list appends, and None deletes."""
        for name, change in files.items():
            file = self.cwd / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if change is None:
                file.unlink()
            elif isinstance(change, tuple):
                assert change[0] in file.read_text()
                file.write_text(file.read_text().replace(*change))
            elif isinstance(change, list):
                file.write_text(file.read_text() + "\n" + "\n".join(change) + "\n")
            else:
                file.write_text(change)

    def fix(self):
        self.write({"calc.py": ("a - b", "a + b")})

    def sh(self, script):
        git = f'git() {{ {shutil.which("git")} -c user.name=a -c user.email=a@b.c "$@"; }}\n'
        env = {"PATH": "/usr/bin:/bin", "HOME": str(self.home)}
        done = subprocess.run(
            ["sh", "-ec", git + script], cwd=self.cwd, env=env, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def commit(self):
        self.sh("git add -A; git commit -qm work --allow-empty")

    async def begin(self, files=None):
        self.write(files or {})
        self.commit()
        self.baseline = await self.verifier.baseline(str(self.cwd))

    async def reset(self, files):
        """Go back to the baseline, and take it the first time."""
        if self.baseline:
            self.sh("git reset -q --hard start; git clean -qffdx")
            self.write({name: text for name, text in files.items() if isinstance(text, str)})
        else:
            await self.begin(files)
            self.sh("git tag start")

    async def verify(self, *commands, accepted=None, **options):
        checks = Checks(**{"verify": commands or (PYTEST,), "sandbox": False, **options})
        return await self.verifier.verify(str(self.cwd), checks, self.baseline, accepted)

    async def outcome(self, *commands, **options):
        """The verdict, then the kinds of finding."""
        verification = await self.verify(*commands, **options)
        return " ".join(
            [verification.verdict, *dict.fromkeys(f.issue for f in verification.findings)]
        )


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def reused_project(tmp_path_factory):
    """For many cases on one baseline, which is then run only once."""
    return Project(tmp_path_factory.mktemp("reused"))
