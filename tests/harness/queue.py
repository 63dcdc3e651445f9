"""A project that takes tasks. Its check is a shell script, which is far quicker than pytest."""

from harness.shop import DONE, git
from harness.waiting import eventually

GRANT = {"start": 20, "promote": 20, "answer": 20, "continue": 10, "abort": 3}
# Only one file may say "big".
CHECK = """\
[ "$(cat *.txt | grep -c big)" -le 1 ] || { echo too much is big; exit 1; }
"""


def writes(name, text="hello"):
    return f"@run echo {text} > {name} ;; {DONE}"


def make_project(folder):
    (folder / "check.sh").write_text(CHECK)
    (folder / "shared.txt").write_text("one\n")
    for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
        git(folder, *arguments)


class Night:
    def __init__(self, world):
        self.world, self.project = world, world.project

    def rule(self, allow=GRANT, **more):
        contract = {"verify": ["sh check.sh"], "sandbox": False}
        return {"cwd": self.project, "name": "shop", "allow": allow, "contract": contract} | more

    async def start(self, *chats, rule=None, **settings):
        if not (self.project / ".git").exists():
            make_project(self.project)
        self.world.codex.configure(sandbox="workspace-write")
        await self.world.start(*chats, watch=[self.rule(**rule or {})], **settings)

    async def add(self, text, *options):
        return (await self.world.ask("queue", "add", "shop", text, "--no-proof", *options))["task"]

    async def tasks(self):
        return {task["id"]: task for task in (await self.world.ask("queue"))["tasks"]}

    async def expect(self, task_id, **fields):
        last = None

        async def reached():
            nonlocal last
            last = (await self.tasks())[task_id]
            return all(last[name] == value for name, value in fields.items())

        await eventually(reached, lambda: f"{fields} in {last}")
        return last

    async def verified(self, text, *options, chat=None):
        """Adds a task, and returns its page."""
        task = await self.add(text, *options)
        return await (chat or self.world.telegram).expect(f" {task} ", "is verified")

    def log(self, branch="main"):
        return git(self.project, "log", "--format=%s", branch).splitlines()

    def commit(self, name, text):
        (self.project / name).write_text(text)
        git(self.project, "add", name)
        git(self.project, "commit", "-qm", f"Own {name}")
