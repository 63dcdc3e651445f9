"""What is wrong with a config, in words that name the place, the value and the fix."""

import re
import tomllib
import unicodedata

from pydantic_core import ErrorDetails

from ...templates.untrusted import label

_MAY_BE_SECRET = re.compile(r"token|secret|key|passw|url|@", re.IGNORECASE)
_SLIPS = {
    r"^```": "Remove the Markdown fence.",
    r"twice|overwrite": "Keep one of them; only [[watch]] and the like may repeat.",
    r"[“”„‘’«»]": "Replace the curly quotes with straight ones.",
    r"Unescaped '\\'|Invalid hex": "Put text that holds a backslash in 'single quotes'.",
    r"=\s*(?i:true|false|yes|no|on|off)\s*(?:#.*)?$": "Write true or false, in lower case.",
    r"=\s*\d+(?:,\d{3})+\s*(?:#.*)?$": "Write the number without commas.",
    r"^(?://|;)": "A comment starts with #.",
    r"^[\w-]+\s*:": 'Write key = "value", with an equals sign.',
}
_QUOTE_IT = 'Text, times and durations need straight quotes, as in after = "30s".'
_NAMES_NO_VALUE = ("enum", "literal_error", "int_parsing", "float_parsing", "bool_parsing")


def syntax_error(error: tomllib.TOMLDecodeError, text: str) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = (text.split("\n")[int(place[1]) - 1] if place else text.split("\n")[-1]).strip(" \t")
    said = f"{error}\n{line}"
    slips = (fix for signs, fix in _SLIPS.items() if re.search(signs, said, re.MULTILINE))
    fix = next(slips, _QUOTE_IT)
    if unseen := [c for c in line if c != " " and unicodedata.category(c) in ("Zs", "Cf")]:
        fix = f"Type the line again: it holds an invisible {unicodedata.name(unseen[0]).lower()}."
    shown = f"\n  {label(line, 100)}\n" if line and not _MAY_BE_SECRET.search(line) else " "
    return f"{error}.{shown}{fix}"


def wrong_value(error: ErrorDetails) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error["loc"]).lstrip(".")
    if error["type"] == "missing":
        return f"{key} is missing; add it"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if error["type"] in _NAMES_NO_VALUE:
        wanted = message.partition(", unable to")[0].replace("a valid boolean", "true or false")
        message = f'{wanted}, not "{label(error["input"])}"'
    return f"{key}: {message}" if key else message
