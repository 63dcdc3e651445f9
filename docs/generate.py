"""Fills the manual's generated tables from the code. Run it after changing a command."""

from collections.abc import Iterable
from pathlib import Path

from threadwarden.bot.cli.programs import cli
from threadwarden.supervisor.model.verbs import Verb

PAGE = Path(__file__).parent / "reference/commands.md"


def table(commands: Iterable[tuple[str, str]]) -> str:
    rows = [("Command", "What it does"), ("---", "---")]
    rows += [(f"`{usage}`".replace("|", r"\|"), summary) for usage, summary in commands]
    return "".join(f"| {usage} | {summary} |\n" for usage, summary in rows)


def verbs() -> Iterable[tuple[str, str]]:
    return ((verb.usage(local=True), verb.help) for verb in Verb)


def filled(text: str) -> str:
    """Returns the page with each marked region written afresh."""
    for commands in (verbs, cli.programs):
        start, end = f"<!-- generated: {commands.__name__} -->\n", "<!-- end generated -->"
        before, rest = text.split(start)
        text = before + start + table(commands()) + rest[rest.index(end) :]
    return text


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
