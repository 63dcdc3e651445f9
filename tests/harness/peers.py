UNLOCKED = {"allow_raw_transcripts": True, "allow_write_controls": True}


def code(result):
    return result.get("error", {}).get("code")


def cause(result):
    assert code(result) == "GATE_VIOLATION", result
    return result["error"]["details"]["causes"]["authorization"]


def because(key, reason="user_request"):
    return {"reason": reason, "idempotency_key": f"key-0000-{key}"}
