"""All that the agents under test can emit is handled, or ignored by name."""

import json
import mmap
import re
import subprocess

import pytest

from threadwarden.adapters.agents.hooks.entries import entries
from threadwarden.adapters.agents.hooks.events import DIALOG_NOTIFICATIONS, IDLE_NOTIFICATION
from threadwarden.adapters.agents.transcripts.claude import CODES
from threadwarden.supervisor.model.enums import Source

from harness.programs import CLAUDE, NO_WAY_OUT, ScriptedClaude
from harness.world import CODEX
from standins.messages_api import MessagesApi

# The events for which we install no hook. None waits for a person, or ends a turn.
IGNORED = {
    *("PreCompact", "PostCompact", "PreModelRequest", "PostModelRequest", "MessageDisplay"),
    *("PreModelSwitch", "PostModelSwitch", "Setup", "ConfigChange", "InstructionsLoaded"),
    *("CwdChanged", "FileChanged", "DirectoryAdded", "WorktreeCreate", "WorktreeRemove"),
    # A sub-agent's tool calls and requests fire our hooks, and its parent ends the turn.
    *("SubagentStart", "SubagentStop", "TeammateIdle", "TaskCreated", "TaskCompleted"),
    # One of our hooks comes just before or after each of these.
    *("PostToolBatch", "PermissionDenied", "UserPromptExpansion", "PreSkillShellCommand"),
}


def expect_known(events, source, tmp_path):
    installed = set(entries(source, tmp_path))
    assert events - IGNORED == installed


def test_claude_code_has_no_hook_event_that_we_do_not_know(tmp_path):
    (tmp_path / "settings.json").write_text('{"hooks": {"NoSuchEvent": [{"hooks": []}]}}')
    with MessagesApi() as model:
        env = ScriptedClaude(tmp_path, model).env | NO_WAY_OUT
        said = subprocess.check_output([CLAUDE, "doctor"], env=env, cwd=tmp_path, input=b"")
    events = re.search(r"Valid events: (.+)", said.decode())[1].strip().split(", ")
    expect_known(set(events), Source.CLAUDE_CODE, tmp_path)


def test_codex_has_no_hook_event_that_we_do_not_know(tmp_path):
    command = [CODEX, "app-server", "generate-json-schema", "--experimental", "--out", tmp_path]
    subprocess.run(command, env={"CODEX_HOME": tmp_path}, check=True, capture_output=True)
    schema = json.loads((tmp_path / "v2" / "HooksListResponse.json").read_text())
    events = {name[0].upper() + name[1:] for name in schema["definitions"]["HookEventName"]["enum"]}
    expect_known(events, Source.CODEX_HOOKS, tmp_path)


@pytest.fixture
def binary():
    with CLAUDE.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        yield data


def test_claude_code_has_no_failure_code_that_we_do_not_know(binary):
    """It has a string `api_error:CODE` for each, with nothing between that and its next string."""
    found = [code.decode() for code in re.findall(rb"api_error:([a-z_]+)", binary)]
    known = [*CODES, "invalid_request", "unknown"]  # the last two name no cause
    assert {next(filter(code.startswith, known), code) for code in found} == set(known)


def test_claude_code_still_has_the_notifications_that_we_act_on(binary):
    """Its schema gives their type as any string, so there is no list to compare with."""
    for kind in (IDLE_NOTIFICATION, *DIALOG_NOTIFICATIONS):
        assert binary.find(kind.encode()) >= 0, kind
