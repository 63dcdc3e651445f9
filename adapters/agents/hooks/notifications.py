"""Claude Code's notifications. They alone tell of the dialogs that fire no hook of their own."""

IDLE = "idle_prompt"
WAITING = {
    "permission_prompt",  # also a sandboxed command's wish for the network
    "worker_permission_prompt",
    "elicitation_dialog",
    "elicitation_url_dialog",
    "agent_needs_input",
}
IGNORED = {
    "agent_completed",
    "auth_storage_failure",
    "auth_success",
    "computer_use_enter",
    "computer_use_exit",
    "elicitation_complete",
    "elicitation_response",
    "plugin_notification",
    "push_notification",
    # The usage limit has its page already, and a turn that resumes fires its own hooks.
    "quota_auto_resume_disabled",
    "quota_auto_resume_fired",
    "quota_auto_resume_stale",
}


def needs_the_keyboard(kind: str, waits: bool | None) -> bool:
    """An unknown kind counts only if the session is seen to wait."""
    if kind in WAITING:
        return waits is not False
    return bool(waits) and kind not in IGNORED
