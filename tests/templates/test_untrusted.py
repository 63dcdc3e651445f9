"""Secrets are taken out of text, and nothing else is."""

import subprocess
import sys

import pytest

from threadwarden.templates import untrusted

BODY = "Ab1" * 12


@pytest.mark.parametrize(
    "form",
    [
        *(f"{prefix}{{}}" for prefix in ("sk-", "sk-proj-", "sk_live_", "xoxb-", "xapp-1-")),
        *(f"{prefix}{{}}" for prefix in ("ghp_", "github_pat_", "glpat-", "npm_", "hf_", "AIza")),
        "https://chat.example/bot123456789:{}/getMe",
        "eyJ{0}.{0}.{0}",
        "https://hooks.slack.com/services/T0/B0/{}",
        "postgres://admin:{}@db/shop",
        "redis://:{}@cache",
        "export DB_PASSWORD={}",
        "SECRET_KEY={}",
        "AWS_SECRET_ACCESS_KEY='{}'",
        'api_key = "{}"',
        '{{"token": "{}"}}',
        "password: {}",
        "login --password {}",
        "Authorization: Bearer {}",
        "authorization: Basic {}",
        "?access_token={}&page=2",
    ],
)
def test_a_secret_is_redacted_and_its_surroundings_kept(form):
    shown = untrusted.redact(f"before {form.format(BODY)} after")

    assert "Ab1Ab1" not in shown
    assert shown.startswith("before ")
    assert shown.endswith(" after")


@pytest.mark.parametrize("closed", [True, False])
def test_a_private_key_is_redacted_even_when_cut_short(closed):
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))

    assert untrusted.redact(f"key:\n{begin}\n{BODY}\n{end * closed}") == "key:\n[redacted]"


def test_our_own_tokens_are_redacted_whatever_their_shape():
    for secret in ("plain-words", "plain-words-and-more"):
        untrusted.protect(secret)

    assert untrusted.redact("xplain-words-and-morex") == "x[redacted]x"


@pytest.mark.parametrize(
    "text",
    [
        "git push origin fix-login",
        "git checkout -b sk-fix-the-login-timeout",
        "git show 3f786850e387550fdab836ed7e6dc881de23001b",
        "git clone ssh://git@example.com:22/shop.git",
        "pip install scikit-learn flask-sqlalchemy-utilities",
        "pytest tests/test_token.py::test_password_reset -k secret",
        "npm_config_legacy_peer_deps=true npm ci",
        "hf_hub_download_with_retries(repo)",
        'curl -H "Authorization: Bearer $TOKEN" http://localhost:8080/a@b',
        'TOKEN="${TOKEN}" deploy --token "$TOKEN" --password-file secrets.txt',
        "psql postgres://admin:$PASSWORD@db/shop",
        "Client(token=token, api_key=settings.api_key, password=None)",
        'token=os.environ["TOKEN"]; password=getpass()',
        "def log_in(password: str, token: Token) -> None:",
        "if token==expected or max_tokens=4096",
        "The API uses bearer authentication.",
        "thread 0199a213-81c0-7800-8aa1-bbab2a035a53 at 12:30:45",
    ],
)
def test_ordinary_code_and_commands_are_left_alone(text):
    assert untrusted.safe(text) == text


def test_what_a_screen_would_obey_or_hide_is_spelled_out():
    shown = untrusted.visible("a\x1b[0m\rb\u202e\u200b\u2028\ud800\x7f\x9b\r\n\tc")

    assert shown == r"a\x1b[0m\rb\u202e\u200b\u2028\ud800\x7f\x9b" + "\n\tc"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("ls\u200d;\u200dr\u200dm", r"ls\u200d;\u200dr\u200dm"),
        ("/tmp/é\u200d /", r"/tmp/é\u200d /"),
        ("Z" + "\u0336" * 8, "Z" + "\u0336" * 6 + r"\u0336" * 2),
    ],
)
def test_no_joiner_or_pile_of_marks_hides_a_part_of_a_command(text, shown):
    assert untrusted.visible(text) == untrusted.visible(shown) == shown


def test_ordinary_writing_in_any_script_is_kept():
    text = "Ünïcödé 日本語 עברית می\u200cخواهم क्\u200dष 👩\u200d💻 ❤️"

    assert untrusted.safe(text) == text


def test_a_label_is_one_short_line_and_is_redacted_before_it_is_cut():
    assert untrusted.label(" a\n\tb  c ") == "a b c"
    assert untrusted.label("x" * 100_000, 5) == "xxxx…"
    assert untrusted.label(f"use ghp_{BODY}", 20) == "use [redacted]"


def test_no_input_makes_redaction_crawl():
    """At this size a pattern that is quadratic never gets to the end."""
    fillers = ["token:", "token=", "token=a.", 'token="', "sk-", "-eyJaaaaaaaa", "://a:", "1"]
    fillers += ["bearer ", "-----BEGIN ", "--token ", "a"]
    program = (
        "from threadwarden.templates.untrusted import safe\n"
        f"for filler in {fillers}:\n"
        "    for size in (20_000, 500_000):\n"
        "        safe(filler * (size // len(filler)) + '(')\n"
    )

    # A separate process, since a running match cannot be interrupted.
    assert subprocess.run([sys.executable, "-c", program], timeout=90).returncode == 0
