"""What an HTTP status means, which causes it can hide, and where a text states one."""

from __future__ import annotations

import re
from functools import lru_cache

from .._model.values import Rule
from .rules import STATUSES

_OF_THE_REQUEST = ("request_too_large", "safety_refusal", "model_unavailable")
_OF_THE_SERVER = ("resource_exhausted", "overloaded")

# Vendors send one status for several causes. Given what the status says, these are the kinds
# that weaker evidence may still name. Anything else would contradict the status.
MAY_HIDE = {
    "malformed_call": {*_OF_THE_REQUEST, *_OF_THE_SERVER, "permission_denied", "server_error"},
    "not_authenticated": {"quota_exhausted", "model_unavailable"},
    "permission_denied": {*_OF_THE_REQUEST, "not_authenticated", "quota_exhausted", "rate_limited"},
    "rate_limited": {"quota_exhausted", "overloaded"},
    "server_error": {*_OF_THE_REQUEST, *_OF_THE_SERVER},
    "overloaded": {"request_too_large"},
}

# A number is a status only where the text marks it as one.
_REASONS = (
    "Bad Request|Unauthorized|Payment Required|Forbidden|Request Time|Payload Too|Request Entity"
    "|Unprocessable|Too Many Requests|Internal Server|Bad Gateway|Service (?:Temporarily )?Unav"
    "|Gateway Time|Client Error|Server Error|Unavailable For|Method Not|Upgrade Required"
    "|Proxy Authentication|Unsupported Media"
)
_MARKED = (
    r"(?i:(?<!exit )(?<!expected )status(?:[ _]?code)?|unexpected status|\bhttp(?:/[\d.]{1,3}|"
    r" ?error)?|api[ _]?error\]?|returned(?: error)?|responded with|error code|response(?: code)?"
    r"|request rejected|\(code|\"code\"|'code')"
    r"[\"']?[ :=(]{1,3}[\"']?([45]\d\d)\b(?![:./]\d)"
    rf"|\b([45]\d\d):? \(?(?:{_REASONS})"
    r"|(?:^|(?i:error|failed|exception): )([45]\d\d)"
    r"(?=:? ?(?:\n|$)|:? (?:[A-Z<{-]|status|error\b|\d{3} ))"
    r"|[Ff]ailed(?: \(|[\w ]{0,40}: )([45]\d\d)(?:\)|$)"
    r"|(?<![\w\]])[\[<]([45]\d\d)[\]>]|\bcode E([45]\d\d)\b|\bError ([45]\d\d)(?:: | \()"
)
_THREE_DIGITS = re.compile(r"[45][0-9][0-9](?![0-9])")


def status_in(text: str) -> int | None:
    """The last error status that a text states."""
    found = statuses_in(text)
    return found[-1] if found else None


def statuses_in(text: str) -> list[int]:
    """The error statuses that a text states, outermost first."""
    found = re.findall(_MARKED, text, re.ASCII) if _THREE_DIGITS.search(text) else ()
    return [int("".join(groups)) for groups in found]


@lru_cache(maxsize=256)
def status_rule(status: int | None) -> Rule | None:
    kind = status and STATUSES.get(status, "server_error" if status >= 500 else None)
    return Rule(f"status:{status}", kind) if kind else None
