"""`threadwarden classify`, as a program."""

import asyncio
import json
import subprocess
import sys
from asyncio.subprocess import PIPE

import pytest

from standins.judge_model import model as model

MAIN = "import sys; from threadwarden.bot.cli import main; code = main(); {}; sys.exit(code)"
DOUBTFUL = "The cache is cold. Shall I warm it?"


def lines(*texts):
    records = ({"id": at, "text": text} for at, text in enumerate(texts))
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


async def run(*arguments, stdin=b"", then="pass"):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", MAIN.format(then), "classify", *map(str, arguments)),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )
    out, err = await process.communicate(stdin)
    return process.returncode, [json.loads(line) for line in out.splitlines()], err.decode()


def decisions(results):
    return [result["decision"] for result in results]


@pytest.fixture
def configured(tmp_path):
    async def classify(config, *texts):
        (tmp_path / "config.toml").write_text(config)
        return await run("-", "--config", tmp_path / "config.toml", stdin=lines(*texts).encode())

    return classify


async def test_it_needs_no_config_and_loads_no_heavy_library():
    stdin = lines("Shall I go on?", None, "Done. I stubbed out the payment call.").encode()

    code, results, err = await run("-", stdin=stdin, then="print(*sys.modules, file=sys.stderr)")

    assert code == 0
    keys = ("id", "label", "confidence", "admits", "decision")
    assert results == [
        dict(zip(keys, values, strict=True))
        for values in [
            (0, "asks_to_continue", 0.9, None, "continue"),
            (1, "empty", 1.0, None, "continue"),
            (2, "claims_done", 0.9, "stub", "escalate"),
        ]
    ]
    assert not {"asyncio", "httpx", "pydantic", "threadwarden.bot.daemon"} & set(err.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
async def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    text = lines("Готово.", "Red\u2028or blue?").replace("\n", "\r\n \r\n")
    (tmp_path / "in.jsonl").write_bytes(text.encode(encoding))

    code, results, _ = await run(tmp_path / "in.jsonl")

    assert (code, decisions(results)) == (0, ["verify", "escalate"])


async def test_each_bad_line_is_named_and_the_others_are_classified():
    bad = [b"{oops", b"[1]", b'{"id": 1}', b'{"id": 1, "text": 5}', b'"\xe9"', b"[" * 100_000]

    code, results, err = await run("-", stdin=b"\n".join([*bad, lines("Done.").encode()]))

    assert (code, decisions(results)) == (2, ["verify"])
    assert [line.partition(":")[0] for line in err.splitlines()] == [
        f"stdin, line {number}" for number in range(1, 7)
    ]


async def test_keys_take_any_case_and_a_list_is_explained_once():
    code, results, _ = await run("-", stdin=b'{"ID": 1, "Text": "Done."}')
    assert (code, decisions(results)) == (0, ["verify"])

    code, _, err = await run("-", stdin=b'[\n {\n  "id": 1,\n  "text": "Done."\n }\n]')
    assert (code, err.count("\n"), "a line of its own" in err) == (2, 1, True)


async def test_a_missing_file_or_argument_is_explained(tmp_path):
    assert (await run())[2].startswith("Usage: threadwarden classify FILE")
    code, _, err = await run(tmp_path / "absent.jsonl")
    assert (code, err.startswith("Cannot read")) == (2, True)


async def test_the_threshold_comes_from_the_config(configured):
    _, results, _ = await configured("[reader]\nthreshold = 0.95", "Shall I go on?")

    assert decisions(results) == ["escalate"]


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ("[reader]\nthreshold = 60", "reader.threshold"),
        ('[judge]\nurl = "http://127.0.0.1/v1"', "judge.model is missing"),
        ('[judge]\napi_key = "abc"', "is a secret"),
        ('[judge]\napi_key_env = "key-abc"', "not the key itself"),
        (
            '[judge]\nurl = "http://127.0.0.1/v1"\nmodel = "m"\napi_key_env = "UNSET_KEY"',
            "UNSET_KEY",
        ),
    ],
)
async def test_a_wrong_config_is_explained(configured, config, problem):
    code, _, err = await configured(config)

    assert (code, problem in err) == (2, True)


async def test_the_judge_settles_doubt_only_and_its_failure_escalates(configured, model, tmp_path):
    config = f'[judge]\nurl = "{model.url}"\nmodel = "small"\napi_key_env = "JUDGE_KEY"'
    (tmp_path / ".env").write_text("JUDGE_KEY=key-123456")

    _, results, _ = await configured(config, DOUBTFUL, "Red or blue?", "Done.")
    assert decisions(results) == ["continue", "escalate", "verify"]
    assert model.keys == ["Bearer key-123456"]

    model.content = "I think so"
    code, results, err = await configured(config, DOUBTFUL)
    assert (code, decisions(results), "The judge failed" in err) == (0, ["escalate"], True)


def test_a_huge_file_is_refused_at_its_first_endless_line(tmp_path):
    with (file := tmp_path / "huge.jsonl").open("wb") as stream:
        stream.write(b'{"id": "a", "text": "Done."}\n')
        stream.truncate(2**31)

    command = [sys.executable, "-c", MAIN.format("pass"), "classify", file]
    done = subprocess.run(command, capture_output=True, text=True)

    assert (done.returncode, json.loads(done.stdout)["id"]) == (2, "a")
    assert "line 2: over the limit" in done.stderr
