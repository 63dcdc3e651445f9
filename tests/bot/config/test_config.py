import json
from datetime import time
from pathlib import Path

import pytest

from threadwarden.adapters.values import daily_window, folder_pattern, seconds, time_of_day
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import load_config, parse_config
from threadwarden.bot.config.secrets import Secrets

SAMPLE = """\
timezone = "europe/berlin"
[Telegram]
chat_id = " 1001 "
operators = 1001
[paging]
Quiet-Hours = "11pm – 7:00"
[summary]
at = [08:00:00, "6.30pm"]
[[watch]]
cwd = "/srv/café/"
allow = { Approve_Handoff = 3 }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_work_as_people_save_them(tmp_path, encoding, newline):
    (tmp_path / "config.toml").write_text(SAMPLE, encoding, newline=newline)
    env = '# mine\nexport telegram_bot_token = "123456:made$up" \n'
    (tmp_path / ".env").write_text(env, encoding, newline=newline)

    config = load_config(str(tmp_path / "config.toml"))

    assert (config.file.telegram.chat_id, config.file.telegram.operators) == (1001, [1001])
    assert str(config.policy.timezone) == "Europe/Berlin"
    assert config.policy.quiet_hours == (time(23), time(7))
    assert config.policy.summary_at == (time(8), time(18, 30))
    assert config.policy.rule_for("/srv/café").allow == {"approve-handoff": 3}
    assert Secrets(config.env_file).get("TELEGRAM_BOT_TOKEN") == "123456:made$up"


@pytest.mark.parametrize(
    "line", ["KEY: hunter22", 'KEY="hunter22', '$env:KEY="hunter22"', 'A="b\nKEY=hunter22\nC="d"']
)
def test_a_line_of_the_env_file_that_sets_nothing_is_named(tmp_path, line):
    (tmp_path / ".env").write_text(f"FIRST=1\n\n{line}\nFIRST=\n")
    secrets = Secrets(tmp_path / ".env")

    with pytest.raises(ConfigError, match="line 3, is no NAME=value") as error:
        secrets.require("KEY", "[judge]")

    assert "hunter22" not in str(error.value)
    assert secrets.get("FIRST") == "1"


def test_the_environment_wins_over_the_env_file(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("SLACK_BOT_TOKEN=from-the-file\nSLACK_APP_TOKEN=from-the-file")
    monkeypatch.setenv("SLACK_BOT_TOKEN", "from-the-shell")
    monkeypatch.setenv("SLACK_APP_TOKEN", "")

    secrets = Secrets(tmp_path / ".env")

    assert secrets.get("SLACK_BOT_TOKEN") == "from-the-shell"
    assert secrets.get("SLACK_APP_TOKEN") == "from-the-file"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[telegramm]", "unknown key `telegramm`; did you mean `telegram`?"),
        ('[hooks]\nwait = "2d"', 'hooks.wait: needs at most "23h"'),
        ("[telegram]", "telegram.chat_id is missing"),
        ('[[watch]]\ncwd = "."\nprohibit = "{db,ci}/**"', "would match nothing"),
        ("[[watch]]\ncwd = '.'\nprohibit = 'db\\*.sql'", "would match nothing"),
        ('[[watch]]\ncwd = "."\nscope = "/src"', "the top of the repository"),
        ('[telegram]\nchat_id = 1\ntoken = "hunter22"', "`token` is a secret; move it to the .env"),
        ("[telegram]\nchat_id = 1\noperators = [1087968824]", "is not one person's id"),
        ('[slack]\nchannel = "#ops"', "slack.channel: needs the channel's id"),
        ("[paging]\nafter = 30", "paging.after: 30 is not a duration with a unit"),
        ("[paging]\nafter = 30s", "line 2"),
        ('[paging]\nstall = "0s"', 'paging.stall: needs at least "1s"'),
        ('[summary]\nat = "25:00"', "summary.at[1]: '25:00' is not a time of day"),
        ('timezone = "Europe/Berlinn"', 'such as "Europe/Berlin"'),
        ('[[watch]]\ncwd = "/a"\nallow = { stear = 1 }', "watch[1].allow: unknown action `stear`"),
        ('[[watch]]\ncwd = "/a"\nallow = { steer = true }', "needs a number"),
        ('[[endpoints]]\nid = "a"\nurl = "http://127.0.0.1"', "needs to start with unix://"),
        ("[summary]\nat = “08:00”", "at = “08:00”\nReplace the curly quotes"),
        ("[paging]\nafter =\u00a0'1s'", "invisible no-break space"),
        ("[telegram]\nexcerpts = True", "Write true or false, in lower case"),
        ('[[watch]]\ncwd = "C:\\code"', "in 'single quotes'"),
        ("[paging]\n[paging]", "Keep one of them"),
        ("[telegram]\ntoken = hunter22", "line 2"),
        ('[telegram]\nchat_id = "@ops"', 'chat_id: should be a valid integer, not "@ops"'),
        ('[paging]\nquiet_hours = "10:30-11:30pm"', "could start before noon or after"),
        ('[[watch]]\ncwd = "/a\\u0000"', "null byte"),
        pytest.param("a = " + "[" * 2000, "Is it the right file?", id="nested"),
    ],
)
def test_a_wrong_config_names_the_key_and_the_fix(text, message):
    with pytest.raises(ConfigError) as error:
        parse_config(Path("/etc/config.toml"), text)

    assert message in str(error.value)
    assert "hunter22" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(("0s", 0), (0, 0), ("500ms", 0.5), ("10 min.", 600), (".5h", 1800), ("2 days", 172800)),
        *((text, 5400) for text in ("1h30m", " 1.5 Hours ", "1,5h", "90\u00a0min", "1h, 30m")),
        ("1 hour and 30 minutes", 5400),
    ],
)
def test_durations(text, expected):
    assert seconds(text) == expected


@pytest.mark.parametrize("text", ["", "-5s", "1 month", "1h30", "soon", "999999999w", "1,500s"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|limit"):
        seconds(text)


@pytest.mark.parametrize(
    "given",
    ["23:00−07:00", "11PM TO 7AM", "23h00 until 7.00", "23：00〜7:00 a. m.", ["23:00-07:00"]],
)
def test_quiet_hours_as_people_write_them(given):
    assert daily_window(given) == (time(23), time(7))


def test_one_am_or_pm_is_enough_where_it_leaves_no_doubt():
    assert daily_window("1:00-7:00am") == (time(1), time(7))
    assert daily_window("9:00-5pm") == (time(9), time(17))
    with pytest.raises(ValueError, match="before noon or after"):
        daily_window("11:00-7am")


def test_twelve_on_the_twelve_hour_clock():
    assert (time_of_day("12am"), time_of_day("12:30 PM")) == (time(0), time(12, 30))
    assert (time_of_day("Midnight"), time_of_day("noon")) == (time(0), time(12))


@pytest.mark.parametrize(
    ("cwd", "inside", "outside"),
    [
        ("/code/shop", "/code/shop/api", "/code/shop-two"),
        ("/code/*/api", "/code/shop/api/v2", "/code/a/b/api"),
        ("/code/**/api", "/code/a/b/api", "/code/a/apis"),
        ("/code/[old] a+b", "/code/[old] a+b", "/code/o aab"),
        ("shop", "/base/shop", "/shop"),
    ],
)
def test_a_rule_covers_its_folder_and_below(cwd, inside, outside):
    pattern = folder_pattern(cwd, Path("/base"))

    assert pattern.fullmatch(inside)
    assert not pattern.fullmatch(outside)


def test_a_rule_follows_links(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")

    assert folder_pattern("link/*", tmp_path).fullmatch(f"{tmp_path.resolve()}/real/shop")


STEP = '[[contracts.a.steps]]\nid = "{}"\ngoal = "g"\nverify = "true"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[[watch]]\ncwd = "/a"\n[watch.contract]\ngoal = "g"',
            "watch[1].contract: a contract with no check",
        ),
        ('[[watch]]\ncwd = "/a"\n[watch.contract]\nverfy = ["x"]', "did you mean `verify`?"),
        ('[[watch]]\ncwd = "/a"\ncontract = "b"', "there is no [contracts.b]"),
        ('[contracts.a]\nverify = [" "]', "contracts.a.verify[1]"),
        ('[contracts.a]\nverify = ["x", "# todo"]', "verify[2]: holds only a comment"),
        ('[contracts.a]\nhidden = " # a\\n\\n# b; c"', "holds only a comment"),
        (STEP.format("one").replace("true", "#"), "holds only a comment"),
        ('[contracts.a]\nverify = ["x", "a 2>&1 & b & wait"]', "verify[2]: nothing sees a failure"),
        ('[contracts.a]\nverify = "sh check.sh || true"', "verify: would always pass"),
        ("[contracts.a]\nverify = \"a || echo 'no; good'; echo done\"", "would always pass"),
        ('[contracts.a]\nforbid = ["uncommitted_changes"]', "no check"),
        ('[contracts.a]\npasses = "test_sum"', "`passes` needs a command"),
        ('[contracts.a]\ncommit = true\nproof = "required"', "`proof` needs a check"),
        ('[contracts.a]\nverify = "make"\nproof = true', "'optional' or 'required'"),
        ('[contracts.a]\nverify = "x"\nrisk = "hihg"', "contracts.a.risk: should be 'low'"),
        ('[contracts.a]\nartifacts = "../out"', "inside it"),
        ('[contracts.A]\nverify = "x"\n[contracts.a]\nverify = "y"', "`a` is given twice"),
        ('[contracts.a]\nverify = "x"\nprotect = "tests/**, ci/**"', "would match nothing"),
        ("[contracts.a]\nverify = 'x'\nprotect = 'tests\\**'", "would match nothing"),
        ('[[contracts.a.steps]]\nid = "s"\ngoal = "g"', "a step with no check"),
        (STEP.format("one") + 'on_fail = "tow"\n' + STEP.format("two"), "did you mean `two`?"),
        (STEP.format("one") + STEP.format("two") + 'next = "one"', "in a circle"),
    ],
)
def test_a_contract_is_parsed_strictly(text, message):
    with pytest.raises(ConfigError) as error:
        parse_config(Path("/etc/config.toml"), text)

    assert message in str(error.value)


def test_a_check_may_prepare_or_start_a_server():
    checks = ["rm -r out || true", "serve & a '#' &> log", "b || exit 1 # todo &", "c \\|| true"]

    config = parse_config(Path("/etc/config.toml"), f"[contracts.a]\nverify = {json.dumps(checks)}")

    assert config.policy.contracts["a"].checks.verify == tuple(checks)
