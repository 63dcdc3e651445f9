"""Keeping compiled templates never changes what is said."""

import jinja2
import pytest

from threadwarden.templates.words import CompiledTemplates


def render(folder):
    loader, kept = jinja2.FileSystemLoader(folder), CompiledTemplates(folder)
    return jinja2.Environment(loader=loader, bytecode_cache=kept).get_template("a.j2").render(n=1)


@pytest.fixture
def kept(tmp_path):
    (tmp_path / "a.j2").write_text("old {{ n }}")
    (tmp_path / "__pycache__").mkdir()
    assert render(tmp_path) == "old 1"
    (file,) = (tmp_path / "__pycache__").iterdir()
    return file


def test_an_edit_shows_at_once(tmp_path, kept):
    (tmp_path / "a.j2").write_text("new {{ n }}")
    assert render(tmp_path) == "new 1"


def test_a_file_that_was_cut_short_is_made_again(tmp_path, kept):
    whole = kept.read_bytes()
    for length in range(0, 100, 7):
        kept.write_bytes(whole[:length])
        assert render(tmp_path) == "old 1"
        assert kept.stat().st_size > 100


def test_nowhere_to_keep_it_is_no_fault(tmp_path):
    (tmp_path / "a.j2").write_text("old {{ n }}")
    assert render(tmp_path) == "old 1"
    (tmp_path / "__pycache__").touch()
    assert render(tmp_path) == "old 1"
