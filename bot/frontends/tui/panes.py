"""What the daemon tells of a thread, laid out as blocks."""

from rich.text import Text

from .client import Json
from .threads import STATE_STYLES, name_of
from .widgets import ALERT, BAD, FAINT, GAP, GOOD, Block, phrase, plain

_EVENT_STYLES = {"decision": "bold", "intervention": "bold", "paged": "yellow", "refused": "red"}


def heading(row: Json) -> Block:
    name = plain(f"{row['handle']} · {name_of(row)}", "bold")
    return Block(Text.assemble(name, "  ", (row["state"], STATE_STYLES.get(row["state"], FAINT))))


def sections(card: Json) -> list[Block]:
    return [_section(section["text"], section["style"]) for section in card["sections"]]


def _section(text: str, style: str) -> Block:
    return Block(plain(text, "bold" if style == "title" else ""), quoted=style == "quote")


def page(row: Json, card: Json) -> list[Block]:
    name = plain(f"{row['handle']} · {name_of(row)} ", "bold")
    return [
        Block(Text.assemble(name, plain(card["headline"], ALERT))),
        *sections(card),
    ]


def now(row: Json, detail: Json, replaced: bool) -> list[Block]:
    blocks = [Block(phrase("replaced", BAD))] if replaced and detail["pages"] else []
    for card in detail["pages"]:
        blocks += page(row, card)
        names, form = [choice["label"] for choice in card["choices"]], card["form"]
        names += [form["label"]] if form and not form["replaces"] else []
        if labels := [plain(f"[{name}]", "bold") for name in names]:
            blocks.append(Block(Text("  ").join([*labels, phrase("to_choose", FAINT)])))
        blocks.append(GAP)
    if not detail["pages"]:
        blocks += [heading(row), *([Block(plain(row["note"]))] if row["note"] else []), GAP]
    if detail["verification"]:
        blocks += [*verification(detail["verification"]), GAP]
    return [*blocks, Block(plain(detail["facts"], FAINT))]


def verification(verification: Json) -> list[Block]:
    blocks = [Block(phrase("verification", "bold", verification=verification))]
    notes = filter(None, [*verification["notes"], verification["limits"]])
    blocks += [Block(plain(note)) for note in notes]
    for run in verification["runs"]:
        mark = Text("✓ ", GOOD) if run["passed"] else Text("✗ ", BAD)
        blocks.append(Block(plain(f"{run['command']}: {run['result']}"), mark))
        if run["output"].strip() and not run["passed"]:
            blocks.append(Block(plain(run["output"].strip("\n")), quoted=True))
    for finding in verification["findings"]:
        text = ": ".join(filter(None, (finding["issue"], finding["subject"], finding["detail"])))
        blocks.append(Block(plain(text), Text("! ", ALERT)))
    return blocks


def history(row: Json, entries: list[Json], if_empty: str) -> list[Block]:
    lines = [
        Block(plain(e["text"], _EVENT_STYLES.get(e["event"], "")), plain(f"{e['at']} ", FAINT))
        for e in entries
    ]
    return [heading(row), *(lines or [Block(plain(if_empty, FAINT))])]
