"""Open a vendor's error envelope, however it is nested or quoted.

Only the members named here are read. Envelopes also quote the request (`flagged_input`,
`failed_generation`, `input`), which an item's author controls.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._model.values import Evidence, Origin
from .streams import as_dict, as_status, head

_CODES = """
    code Code type __type status name reason error_code errorCode errcode error_name error_type
    errorType provider_code provider_error_code status_code statusCode http_code http_status
"""
_CONTENT = """
    error Error errors Errors err innererror inner_error innerError cause original_error
    originalError provider_error upstream_error lastError message Message msg error_message
    errorMessage error_msg errmsg status_msg error_description description detail details
    error_details title raw metadata extensions violations quotaId quota_limit base_resp data
    responseBody
"""
_DELAYS = "retryDelay quotaResetDelay retry_after retryAfter retry_after_seconds resets_in_seconds"
_ROLES = {
    **dict.fromkeys(_CODES.split(), "code"),
    **dict.fromkeys(_CONTENT.split(), "content"),
    **dict.fromkeys(("headers", "responseHeaders"), "headers"),
    **dict.fromkeys(_DELAYS.split(), "retry-after"),
    **dict.fromkeys(("resets_at", "quotaResetTimeStamp"), "resets-at"),
}
_QUOTED_REQUEST = r"(?s)\b(?:flagged_input|failed_generation|input(?=\\*['\"]:)).*"
REVERTED = "execution reverted"  # a contract's author chose the words that follow
_REVERT_OPENERS = (REVERTED, "Execution reverted", "VM Exception", "Error: VM Exception")
_DEEPEST, _WIDEST = 10, 8
_DECODER = json.JSONDecoder(strict=False)  # a terminal may have wrapped the text


class Envelope:
    """The words, codes, status and reset hints found in an error. Hints join the headers."""

    __slots__ = ("_codes", "_texts", "headers", "status")

    def __init__(self, error: object) -> None:
        self._texts: dict[str, None] = {}
        self._codes: list[tuple[int, str]] = []
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self._open(error, 0)

    @property
    def message(self) -> str:
        return head("\n".join(self._texts))

    @property
    def codes(self) -> list[str]:
        """Innermost first."""
        return [code for _, code in sorted(self._codes)]

    def evidence(
        self,
        *,
        status: int | None = None,
        codes: Iterable[str] = (),
        headers: Mapping[str, str] | None = None,
        hint: str | None = None,
        origin: Origin | None = None,
    ) -> Evidence:
        """The evidence of a failure, with what the caller saw outside the envelope."""
        return Evidence(
            is_error=True,
            status=status or self.status,
            codes=(*self.codes, *codes, _upstream(status, self.status)),
            headers={**self.headers, **headers} if headers else self.headers,
            message=self.message,
            hint=hint,
            origin=origin,
        )

    def _open(self, value: object, depth: int) -> None:
        if depth > _DEEPEST or len(self._texts) + len(self._codes) > 100:
            return
        if isinstance(value, str):
            self._open_text(head(value), depth)
        elif isinstance(value, dict):
            self._open_members(value, depth + 1)
        elif isinstance(value, list):
            for element in value[:_WIDEST]:
                self._open(element, depth + 1)

    def _open_members(self, members: dict[str, Any], depth: int) -> None:
        message = members.get("message")
        if isinstance(message, str) and message.startswith(_REVERT_OPENERS):
            members = {"message": REVERTED}
        for name, value in members.items():
            role = _ROLES.get(name)
            if role is None or value is None:
                continue
            if role == "content":
                self._open(value, depth)
            elif role == "headers":
                self.headers.update(
                    (str(header).lower(), str(text))
                    for header, text in as_dict(value).items()
                    if isinstance(text, (str, int, float))
                )
            elif not isinstance(value, (str, int, float)):
                continue
            elif role != "code":
                self.headers[role] = str(value)
            elif status := as_status(value):
                if upstream := _upstream(self.status, status):
                    self._codes.append((-depth, upstream))
                self.status = self.status or status
            elif name == "reason" and " " in str(value):
                self._open(value, depth)
            else:
                # MiniMax's numbers collide with other vendors', so they keep their member's name.
                self._codes.append(
                    (-depth, f"{name}:{value}" if name == "status_code" else str(value))
                )

    def _open_text(self, text: str, depth: int) -> None:
        start = text.find("{")
        if start >= 0:
            try:
                inner, end = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError):
                text = re.sub(_QUOTED_REQUEST, "", text)
            else:
                self._keep(text[:start])
                self._open(inner, depth)
                return self._open(text[end:], depth + 1)
        return self._keep(text)

    def _keep(self, text: str) -> None:
        if text := text.strip():
            self._texts[text] = None


def _upstream(outer: int | None, inner: int | None) -> str:
    """A 4xx inside a gateway's 5xx. It is kept as a code, since it names the cause."""
    return str(inner) if outer and inner and inner < 500 <= outer else ""
