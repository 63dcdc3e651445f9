import pytest


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    """So that the developer's own skills are not found."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
