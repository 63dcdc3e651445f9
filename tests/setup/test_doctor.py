"""`doctor`. The `world` fixture fails any of these if it posts."""

from standins.fake_slack import UNJOINED


def has_line(result, level, *phrases):
    lines = [line for line in result.out.splitlines() if line.startswith(level)]
    return any(all(phrase in line for phrase in phrases) for line in lines)


async def test_a_working_installation_passes(world):
    await world.start(world.telegram, world.slack)
    world.config_file.with_name(".env").chmod(0o600)

    result = await world.cli("doctor")

    assert result.code == 0
    for subject in ("codex", "telegram", "slack", "watch", ".env", "daemon"):
        assert has_line(result, f"ok    {subject}"), result.out
    assert "gateway:local  Codex " in result.out


async def test_each_failure_is_named_with_its_fix_and_hides_no_other(world):
    world.configure(
        world.telegram,
        slack=world.slack.config(True) | {"channel": UNJOINED},
        endpoints=[{"id": "lab", "url": f"unix://{world.root}/lab", "auth_token_env": "LAB_KEY"}],
    )
    env_file = world.config_file.with_name(".env")
    env_file.write_text(env_file.read_text().replace(world.telegram.fake.token, "1:mistyped"))

    result = await world.cli("doctor")

    assert result.code == 1
    assert has_line(result, "fail", "gateway:local", "Run `codex` once")
    assert has_line(result, "fail", "gateway:lab", "LAB_KEY")
    assert has_line(result, "fail", "TELEGRAM_BOT_TOKEN", "@BotFather")
    assert has_line(result, "fail", "slack", "/invite")
    assert "mistyped" not in result.out + result.err


async def test_missing_tokens_and_risky_settings_are_all_listed(world):
    world.configure(
        slack=world.slack.config(False) | {"operators": []},
        watch=[{"cwd": world.state_dir.parent}, {"cwd": world.root / "gone" / "*"}],
    )
    env_file = world.config_file.with_name(".env")
    env_file.write_text(f"TELEGRAM_BOT_TOKEN={world.telegram.fake.token}\n")
    env_file.chmod(0o644)

    result = await world.cli("doctor")

    assert has_line(result, "ok", "telegram")
    assert has_line(result, "fail", "SLACK_BOT_TOKEN", "not set")
    assert has_line(result, "fail", "SLACK_APP_TOKEN", "not set")
    assert has_line(result, "warn", "`operators` is empty")
    assert has_line(result, "warn", "can only be denied")
    assert has_line(result, "warn", "allows nothing")
    assert has_line(result, "warn", "gone/* does not exist")
    assert has_line(result, "warn  state", "a watched folder")
    assert has_line(result, "warn  config", "a watched folder")
    assert has_line(result, "warn", "chmod 600")
    assert has_line(result, "warn", "threadwarden run")
    assert not world.state_dir.exists()


async def test_a_missing_codex_a_missing_scope_and_the_temp_folder_are_found(world, piped):
    world.configure(world.slack)
    world.slack.fake.scopes = ("chat:write", "channels:history")

    doctor = await piped("doctor", PATH=str(world.project), TMPDIR=str(world.root))

    await doctor.expect("fail  codex          not on PATH")
    await doctor.expect("lacks the scope commands")
    await doctor.expect("lies in the temp folder")
    assert await doctor.ended() == 1
