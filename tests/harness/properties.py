"""Settings for property tests: the same examples on every run, unless asked to hunt."""

import copy
import os
import unicodedata

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import engine, providers

# `THREADWARDEN_HUNT=20 pytest tests/properties` tries 20 times as many examples, all fresh.
HUNT = int(os.environ.get("THREADWARDEN_HUNT") or 0)

engine.MAX_SHRINKING_SECONDS = 20
if not HUNT:
    # Hypothesis mixes in constants from whatever modules are loaded, and so from other tests.
    providers._get_local_constants = lambda: providers._local_constants


def seeded(examples, **more):
    return settings(
        max_examples=examples * (HUNT or 1),
        derandomize=not HUNT,
        database=None,
        deadline=None,
        phases=[Phase.explicit, Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        print_blob=bool(HUNT),
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
        **more,
    )


# As agents and phones write: any character, half a surrogate pair and NUL included.
texts = st.text(max_size=12) | st.text('a\ud83d\udc00\0\x1b\n "\\', min_size=1, max_size=4)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)


def harmless(message):
    """To a terminal: no control code, direction mark or half of a pair."""
    codes = {c for c in message if unicodedata.category(c) in ("Cc", "Cf", "Cs")}
    return codes <= set("\n\t\u200c\u200d")


def in_any_case(word):
    return st.sampled_from([word, word.upper(), word.title()])


def places(value):
    """Each container within a JSON value, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@st.composite
def damaged(draw, value):
    """A copy with one part, at any depth, removed or replaced."""
    value = copy.deepcopy(value)
    found = list(places(value))
    container, key = found[draw(st.integers(0, len(found) - 1))]
    if draw(st.booleans()):
        container[key] = draw(json_values)
    else:
        del container[key]
    return value
