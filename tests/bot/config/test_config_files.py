"""A config means the same however it is spelled and saved, and a wrong one is only explained."""

import json
from datetime import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadwarden.adapters.values import daily_window, seconds
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import load_config, parse_config
from threadwarden.bot.config.secrets import Secrets

from harness.properties import damaged, harmless, in_any_case, seeded, texts

PATH = Path("/etc/config.toml")
CONFIG = {
    "timezone": "Europe/Berlin",
    "state_dir": "/var/state",
    "telegram": {"chat_id": 1001, "operators": [7], "api_url": "https://chat.example"},
    "paging": {"after": "30s", "quiet_hours": "23:00-07:00", "reminders": 1},
    "summary": {"at": ["08:00"]},
    "web": {"url": "https://board.example"},
    "node": {"url": "tls://hub.example:4222", "id": "laptop"},
    "tmux": {"programs": ["aider"], "interrupt": {"aider": "esc"}},
    "endpoints": [{"id": "box", "url": "ws://box.example"}],
    "watch": [
        {
            "cwd": "/srv/café/*",
            "allow": {"steer": 5, "approve-handoff": 1},
            "conditions": {"steer": ["check_failed"]},
            "prohibit": ["db/**"],
            "contract": {
                "forbid": ["failing_tests"],
                "coverage": "review.json",
                "steps": [{"id": "one", "goal": "Fix it", "verify": ["make"], "next": "finish"}],
            },
        }
    ],
}
UNITS = {86400: "d day days", 3600: "h hr hrs hour hours", 60: "m min minutes", 1: "s sec seconds"}

spaces = st.sampled_from(["", " ", "\u00a0"])
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
newlines = st.sampled_from(["\n", "\r\n", "\n\n", " \t\n", "\n# a comment\n"])


def toml(value, spell=str):
    if isinstance(value, dict):
        pairs = (f"{toml(spell(key))} = {toml(each, spell)}" for key, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(toml(each, spell) for each in value)}]"
    return json.dumps("" if value is None else value, ensure_ascii=False).replace("Infinity", "inf")


def document(config, spell=str, newline="\n"):
    return newline.join(f"{spell(key)} = {toml(value, spell)}" for key, value in config.items())


@seeded(40)
@given(st.randoms(use_true_random=True), encodings, newlines)
def test_case_hyphens_encoding_and_blank_lines_change_nothing(tmp_path, random, encoding, newline):
    def spell(key):
        return random.choice([key, key.upper(), key.title()]).replace("_", random.choice("_-"))

    file = tmp_path / "config.toml"
    file.write_bytes(document(CONFIG, spell, newline).encode(encoding))

    assert load_config(str(file)).policy == parse_config(file, document(CONFIG)).policy


@st.composite
def mistyped(draw):
    text = document(CONFIG)
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(texts) + text[at + draw(st.integers(0, 3)) :]


@seeded(300)
@given(damaged(CONFIG).map(document) | mistyped())
def test_a_damaged_config_is_read_or_explained(text):
    text = text.encode(errors="replace").decode()  # as any file is
    try:
        config = parse_config(PATH, text)
    except ConfigError as error:
        said = str(error)
        assert said.startswith(str(PATH)) and harmless(said)
        assert "pydantic" not in said
    else:
        assert config.policy.stall >= 1
        assert all(count >= 0 for rule in config.policy.rules for count in rule.allow.values())


@seeded(100)
@given(st.dictionaries(st.sampled_from(list(UNITS)), st.integers(0, 99), min_size=1), st.data())
def test_a_duration_is_the_sum_of_its_parts(parts, data):
    def unit(size):
        return data.draw(st.sampled_from(UNITS[size].split()).flatmap(in_any_case))

    written = [f"{count}{data.draw(spaces)}{unit(size)}" for size, count in parts.items()]
    text = data.draw(st.sampled_from(["", " ", ", ", " and "])).join(written)

    assert seconds(text) == sum(size * count for size, count in parts.items())


@seeded(100)
@given(
    st.lists(st.integers(0, 1439), min_size=2, max_size=2, unique=True),
    st.sampled_from(["%H:%M", "%H.%M", "%H:%M:%S", "%Hh%M", "%I:%M%p", "%I:%M\u202f%p"]),
    st.sampled_from(["-", " - ", "–", " — ", " to ", " TO "]),
)
def test_quiet_hours_come_back_as_written(minutes, form, between):
    edges = tuple(time(*divmod(minute, 60)) for minute in minutes)

    assert daily_window(between.join(edge.strftime(form) for edge in edges)) == edges


@seeded(40)
@given(
    st.text("aZ09:_-$#=/+", min_size=8, max_size=30).map("t{}".format),
    st.sampled_from(["{}={}", "export {}={}", '{} = "{}"', "  {}='{}' # mine", "{}= {} "]),
    in_any_case("JUDGE_API_KEY"),
    encodings,
    newlines,
)
def test_a_token_comes_back_exactly(tmp_path, token, form, name, encoding, newline):
    lines = ["# tokens", form.format(name, token), "OTHER=1"]
    (tmp_path / ".env").write_bytes(newline.join(lines).encode(encoding))

    assert Secrets(tmp_path / ".env").require("JUDGE_API_KEY", "[judge]") == token


@pytest.mark.parametrize("part", ["a.", '"a\\"" . ', "'a'."])
def test_a_key_of_endless_parts_is_refused_before_it_is_parsed(part):
    with pytest.raises(ConfigError, match="at most 32 parts"):
        parse_config(PATH, f"{part * 1000}a = 1")
