"""Split a failed run's text into diagnoses, and decide which of them may be read."""

from __future__ import annotations

import re

from .._readers.streams import strip_escapes, tail

_MOST = 40
_MOST_WRAPPED = 10
_LONGEST_SHORT_RESULT = 4000

# Stack frames quote source code, and help text lists every error that the tool can have.
_NOISE = r"""(?x) Traceback\ \(most | (?:Global\ )?(?:Flags|[Oo]ptions|Commands|Examples): """
_BULLET = r"(?m)^ {0,8}[⎿■][ \xa0]*"  # how a terminal interface sets off its own errors
_WHEN_IT_RESETS = r"(?i)(?:your|the) [\w ]{0,20}limits? (?:will )?resets?\b"
_FRAME = r"(?m)^[ \t]+at .*\n?"
# An error may only speak of it: "wait before retrying", "retrying will not help".
_RETRY = (
    r"(?i)(?<!before )(?<!after )(?<!without )(?<!not )\bre(?:try|connect)ing\b"
    r"(?! (?:is|will|may|won't)\b)"
)
_ERROR = r"(?i)^[\w.\[\] ]{0,40}(?:error|fatal|failed|exception)\b"
# What a tool says on its way past a problem is never why it failed.
_HARMLESS = r"""(?ix)
    ^ (?: \W{0,3} \d[\d:.,/TZ+-]{4,40} \W{0,3} ){0,2}  # a time
    \W{0,4} (?:npm\ )? (?: warn(?:ing)? | notice | note | info | debug | trace | hint | tip
                        | deprecat(?:ed|ion) ) \b
  | ^ (?: \(node:\d+\)\ (?:\[\w+\]\ )? | \S+:\d+:\ ) (?!Unhandled) \w*Warning:
  | ^ (?!(?:error|fatal)\b) .{0,400}? (?:^|[.;,:—-]\ )
    (?: falling\ back | defaulting\ to | continuing | proceeding | skipping | ignoring ) \b
"""
_TRY_AGAIN = r"(?i)please (?:retry|resend|try again)\b[^\n]{0,100}$"


def split(text: str) -> list[str]:
    """The messages in a log, in order. A message runs on over indented and wrapped lines."""
    messages: list[list[str]] = []
    unclosed, previous = 0, ""
    for line in re.sub(_FRAME, "", strip_escapes(tail(text))).split("\n"):
        if not line.strip():
            unclosed = 0
        elif (
            messages
            and not _ends_warning(messages[-1][0], previous, line)
            and (unclosed > 0 or _continues(messages[-1][-1], line))
        ):
            messages[-1].append(line)
        else:
            messages.append([line])
            unclosed = 0
        unclosed += line.count("{") - line.count("}")
        previous = line
    return ["\n".join(lines) for lines in messages[-_MOST:]]


def _ends_warning(opening: str, previous: str, line: str) -> bool:
    """A warning is dropped, so it must not run on into the error that follows it."""
    apart = not previous.strip() or re.match(_ERROR, line) or (line[0] != " " and ": " in line)
    return bool(apart and re.match(_HARMLESS, opening[:500]))


def _continues(previous: str, line: str) -> bool:
    if line[0] in " \t}]<*" or re.match(_WHEN_IT_RESETS, line):
        return True
    if len(previous) < 60 or ":" in line.split()[0]:
        return False
    # Some wrap a line after its last space, and so show that it goes on.
    return previous.endswith(" ") or (previous.rstrip()[-1] not in ".!?)}" and line[0].islower())


def from_stderr(stderr: str) -> tuple[list[str], list[tuple[str, bool]]]:
    """Errors, then retry notices, each last first. A notice says whether an error came after it."""
    errors, notices = [], []
    superseded = False
    for message in reversed(split(stderr)):
        if re.match(_NOISE, message):
            continue
        if re.search(_RETRY, message):
            notices.append((message, superseded))
        elif not re.match(_HARMLESS, message):
            errors.append(message)
            superseded = superseded or bool(re.match(_ERROR, message))
    return errors, notices


def from_result(result: str, most_lines: int) -> tuple[list[str], bool]:
    """The candidate messages in result text, last first, and whether the text is short."""
    text = re.sub(_BULLET, "", strip_escapes(tail(result)))
    lines = [line for line in text.split("\n") if line.strip()]
    # A code fence is a model's markup: whatever it holds is a quotation.
    if len(lines) > most_lines or len(result) > _LONGEST_SHORT_RESULT or "```" in result:
        return _closing(lines), False
    return split("\n".join(lines))[::-1], True


def _closing(lines: list[str]) -> list[str]:
    """What may be the tool's closing error: the last line, or the message that it ends."""
    if len(lines) > 1 and re.match(_TRY_AGAIN, lines[-1]):
        lines = lines[:-1]
    if lines and lines[-1].rstrip() in ("}", "]", "}]"):  # a pretty-printed envelope
        for start in reversed(range(len(lines) - 1)):
            if not lines[start][0].isspace():
                return ["\n".join(lines[start:])]
    return lines[-1:] + split("\n".join(lines[-_MOST_WRAPPED:]))[-1:]
