"""Split a failed run's text into diagnoses, and decide which of them may be read."""

from __future__ import annotations

import re

from .._readers.streams import plain, tail

_MOST = 40
_LONGEST_SHORT_RESULT = 4000

# Stack frames quote source code, and help text lists every error that the tool can have.
_NOISE = r"""(?x) Traceback\ \(most | (?:Global\ )?(?:Flags|[Oo]ptions|Commands|Examples): """
_BULLET = r"(?m)^ {0,8}[⎿■][ \xa0]*"  # how a terminal interface sets off its own errors
_WHEN_IT_RESETS = r"(?i)(?:your|the) [\w ]{0,20}limits? (?:will )?resets?\b"
_FRAME = r"(?m)^[ \t]+at .*\n?"
_NOTICE = r"(?i)^\W{0,3}(?:npm )?(?:warn|notice|info|debug|hint)|\bretrying\b|\breconnecting\b"
_ERROR = r"(?i)^[\w.\[\] ]{0,40}(?:error|fatal|failed|exception)\b"


def split(text: str) -> list[str]:
    """The messages in a log, in order. A message runs on over indented and wrapped lines."""
    messages: list[list[str]] = []
    unclosed = 0
    for line in re.sub(_FRAME, "", plain(tail(text))).split("\n"):
        if not line.strip():
            unclosed = 0
        elif messages and (unclosed > 0 or _continues(messages[-1][-1], line)):
            messages[-1].append(line)
        else:
            messages.append([line])
            unclosed = 0
        unclosed += line.count("{") - line.count("}")
    return ["\n".join(lines) for lines in messages[-_MOST:]]


def _continues(previous: str, line: str) -> bool:
    if line[0] in " \t}]<*" or re.match(_WHEN_IT_RESETS, line):
        return True
    wrapped = len(previous) >= 60 and previous.rstrip()[-1] not in ".!?)}"
    return wrapped and line[0].islower() and ":" not in line.split()[0]


def from_stderr(stderr: str) -> tuple[list[str], list[tuple[str, bool]]]:
    """Errors, then notices, each last first. A notice comes with whether the run outlived it."""
    errors, notices = [], []
    outlived = False
    for message in reversed(split(stderr)):
        if re.match(_NOISE, message):
            continue
        if re.search(_NOTICE, message):
            notices.append((message, outlived))
        else:
            errors.append(message)
            outlived = outlived or bool(re.match(_ERROR, message))
    return errors, notices


def from_result(result: str, most_lines: int) -> tuple[list[str], bool]:
    """The candidate messages in result text, last first, and whether the text is short."""
    text = re.sub(_BULLET, "", plain(tail(result)))
    lines = [line for line in text.split("\n") if line.strip()]
    # A code fence is a model's markup: whatever it holds is a quotation.
    if len(lines) > most_lines or len(result) > _LONGEST_SHORT_RESULT or "```" in result:
        return _closing(lines), False
    return split("\n".join(lines))[::-1], True


def _closing(lines: list[str]) -> list[str]:
    """The last line or, where that ends a pretty-printed envelope, the message that holds it."""
    if lines and lines[-1].rstrip() in ("}", "]", "}]"):
        for start in reversed(range(len(lines) - 1)):
            if not lines[start][0].isspace():
                return ["\n".join(lines[start:])]
    return lines[-1:]
