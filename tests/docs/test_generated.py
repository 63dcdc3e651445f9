"""The tables that follow from the code are up to date."""

import runpy

from harness import ROOT


def test_the_generated_tables_are_current():
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    text = generator["PAGE"].read_text(encoding="utf-8")

    assert text == generator["filled"](text), "Run: .venv/bin/python docs/generate.py"
