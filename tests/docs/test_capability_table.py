from pathlib import Path

from threadwarden.adapters.agents.codex import agent as codex
from threadwarden.adapters.agents.hooks import agent as hooks
from threadwarden.adapters.agents.screens import agent as screens
from threadwarden.adapters.agents.transcripts import agent as transcripts
from threadwarden.supervisor.model.enums import Capability, Source

ADAPTERS = {
    Source.CODEX: codex,
    Source.CLAUDE_CODE: hooks,
    Source.CODEX_HOOKS: hooks,
    Source.TMUX: screens,
    Source.OLY: screens,
    Source.TRANSCRIPT: transcripts,
}


def test_the_manual_says_of_each_source_what_its_adapter_declares():
    page = (Path(__file__).parents[2] / "docs/reference/sources.md").read_text()
    table = page.partition("| Capability ")[2].partition("\n\n")[0].replace("`", "")
    head, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    sources = head[1:-1]

    documented = {
        source: {row[1] for row in rows if row[column] == "yes"}
        for column, source in enumerate(sources, 2)
    }

    assert {row[1] for row in rows} == set(Capability)
    assert documented == {source: ADAPTERS[source].CAPABILITIES for source in Source}
