"""Why a turn failed. The app-server spells its errors in camel case, a rollout in snake case."""

import re

from ....supervisor.model.enums import Failure

FAILURES = {
    "usageLimitExceeded": Failure.USAGE_LIMIT,
    "apiKeySpendLimitExceeded": Failure.USAGE_LIMIT,
    "projectSpendLimitExceeded": Failure.USAGE_LIMIT,
    "organizationSpendLimitExceeded": Failure.USAGE_LIMIT,
    "rateLimitExceeded": Failure.RATE_LIMIT,
    "serverOverloaded": Failure.SERVER,
    "flexUnavailable": Failure.SERVER,
    "internalServerError": Failure.SERVER,
    "unauthorized": Failure.LOGIN,
    "contextWindowExceeded": Failure.CONTEXT_WINDOW,
    "httpConnectionFailed": Failure.CONNECTION,
    "responseStreamConnectionFailed": Failure.CONNECTION,
    "responseStreamDisconnected": Failure.CONNECTION,
    "responseTooManyFailedAttempts": Failure.CONNECTION,
    "policyCapacityUnavailable": Failure.SERVER,
    "modelNotFound": Failure.MODEL,
    "sessionBudgetExceeded": Failure.BUDGET,
    "tooManyDenials": Failure.DENIALS,
    "sandboxError": Failure.SANDBOX,
    "cyberPolicy": Failure.POLICY,
    "bioPolicy": Failure.POLICY,
    "misalignmentPolicyViolation": Failure.POLICY,
    "inferenceHookDenied": Failure.POLICY,
    "badRequest": Failure.OTHER,
    "threadRollbackFailed": Failure.OTHER,
    "activeTurnNotSteerable": Failure.OTHER,
    "other": Failure.OTHER,
}
_HTTP_FAILURES = {401: Failure.LOGIN, 403: Failure.LOGIN, 429: Failure.RATE_LIMIT}


def failure_of(info: object, message: str) -> Failure:
    if isinstance(info, dict) and info:
        info, details = next(iter(info.items()))
        details = details if isinstance(details, dict) else {}
        status = details.get("httpStatusCode") or details.get("http_status_code")
        if isinstance(status, int) and status in _HTTP_FAILURES:
            return _HTTP_FAILURES[status]
    if info == "other" and "stream disconnected" in message:
        return Failure.CONNECTION
    name = re.sub(r"_(.)", lambda found: found[1].upper(), str(info))
    return FAILURES.get(name, Failure.OTHER)
