"""aider. It prints everything on stdout, wrapped, and exits 0 after every provider failure.

It follows each reply with a line that counts its tokens, so only the text after the last such
line can be its own closing error.
"""

from __future__ import annotations

import re

from .._model.values import Evidence
from .envelope import Envelope
from .streams import CUT, Stream, decode, strip_escapes, tail
from .text import agent, only_stderr

_BANNER = r"(?m)^Aider v\d.*\n(?:.+\n)*"
_TOKENS = r"(?m)^Tokens: [\d.,kM]+ sent, .*received\b.*"
_PROVIDER_ERROR = r"litellm\.\w+:"
_RETRIED = rf"(?s)\A(?:{_PROVIDER_ERROR}.*?\nRetrying in [\d.]+ seconds\.\.\.\n)+"
# Its advice is the same for several causes: "down or overloaded", "check your quotas".
_END_OF_ERROR = r"\n(?:\n|The API provider|Retrying in )"
_NO_REPLY = r"Empty response received from LLM\b.*\n+Tokens: \S+ sent, .*\b0 received.*\n?.*\s*\Z"
_NOTHING_RECEIVED = r"\nTokens: \S+ sent, 0 received\b.*\s*\Z"
_OWN_LIMITS = {
    "request_too_large": r"(?m)^Model \S+ has hit a token limit!$(?=\nToken counts|\s*\Z)",
    "run_limit_reached": r"(?m)^Only \d+ reflections allowed, stopping\.\s*\Z",
}


def transcript(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    log = strip_escapes(tail(stdout))
    *replies, closing = re.split(_TOKENS, log)
    may_have_replied = replies or log.startswith(CUT)
    for kind, wording in _OWN_LIMITS.items():
        if found := re.search(wording, closing):
            return Evidence(hint=kind, message=found[0].strip())
    if replies and re.search(_NOTHING_RECEIVED, log):  # so no model wrote what is above the count
        closing, may_have_replied = replies[-1], True
    errors = list(re.finditer(_PROVIDER_ERROR, closing))
    # After a reply it may quote the model's shell commands, but never above a closing blank line.
    if errors and (not may_have_replied or closing.endswith("\n\n")):
        error = re.split(_END_OF_ERROR, closing[errors[-1].start() :])[0]
        return Envelope(" ".join(error.split())).evidence()
    if re.search(_NO_REPLY, log):
        return Evidence(message="Empty response received from LLM")
    if not may_have_replied and re.search(_BANNER, log):
        _, crashed, traceback = closing.rpartition("\nTraceback (most recent call last):")
        return only_stderr(exit_code, traceback if crashed else stderr)
    return agent(exit_code, stdout, stderr)


def answer(stdout: Stream) -> str:
    """What lies between its banner, with any retries, and its last count of tokens."""
    log = re.split(_BANNER, strip_escapes(decode(stdout)), maxsplit=1)[-1]
    counts = list(re.finditer(_TOKENS, log))
    return re.sub(_RETRIED, "", log[: counts[-1].start() if counts else None].lstrip("\n")).strip()
