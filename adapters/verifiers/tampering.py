from ...supervisor.evidence import Finding, Issue
from . import paths


class Guard:
    def __init__(self, *args) -> None:
        self.test_code, self.built_scripts = [], set()

    def covers(self, path: str) -> bool:
        return bool(paths.is_test(path) or paths.is_runner_file(path))

    def findings(self, changes: list) -> list[Finding]:
        return [
            Finding(Issue.TEST_REWRITTEN if c.new else Issue.TEST_DELETED, c.path)
            for c in changes
            if c.old and self.covers(c.path)
        ]
