"""What a failure means."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from attrs import evolve

from .._model.policy import REVIEW, Policy
from .._model.values import KILLED_EXITS, Evidence, Failure, Origin, Rule, utc
from .._readers.envelope import Envelope
from .._readers.streams import head, strip_escapes
from . import by_code, matching
from .diagnoses import from_result, from_stderr
from .missing import missing_name
from .origins import about_code, from_a_daemon
from .resets import asks_to_wait, find_reset
from .statuses import statuses_in

_DEADLINE = Rule("deadline", "timed_out")
_KILLED = Rule("killed", "timed_out")
_THROTTLED = Rule("limit-headers", "rate_limited")  # GitHub throttles with a 403
_UNRECOGNISED = Rule("unrecognised", "unknown_error")

_NEVER_RESETS = frozenset(
    "not_authenticated permission_denied model_unavailable request_too_large safety_refusal "
    "malformed_call".split()
)


class _Diagnosis(NamedTuple):
    text: str
    codes: Sequence[str] = ()
    status: int | None = None
    headers: Mapping[str, str] = {}
    shown: str = ""  # what an operator may be told
    superseded: bool = False  # a notice that a later error followed


_NOTHING = _Diagnosis("")


def classify(
    evidence: Evidence, *, now: datetime, zone: tzinfo | None = None, policy: Policy = REVIEW
) -> Failure | None:
    """Say what kind of failure the evidence shows, or None for a success.

    :param now: When the attempt ended. Reset times are relative to it.
    :param zone: The zone of times that are printed without one. Without it they give no reset.
    :param policy: The source of your own kinds and wordings. The presets all classify alike.
    """
    utc(now)
    if not evidence.failed:
        return None
    rule, diagnosis = _explain(evidence, policy)
    kind = policy.kind(rule.kind) if policy.kinds else rule.kind
    resets_at = None
    if kind not in _NEVER_RESETS and rule is not _UNRECOGNISED:
        resets_at = find_reset(diagnosis.text, diagnosis.headers, now=now, zone=zone)
    headers = diagnosis.headers or evidence.headers
    return Failure(
        kind,
        rule=rule.name,
        status=_status(evidence, diagnosis),
        resets_at=resets_at,
        detail=diagnosis.shown,
        remedy=rule.remedy,
        retryable=headers.get("x-should-retry", "").strip().lower() != "false",
        missing=missing_name(diagnosis.text) if kind == "missing_capability" else "",
    )


def _status(evidence: Evidence, diagnosis: _Diagnosis) -> int | None:
    """The status that the caller's own request got, and not one that a gateway's 5xx quotes."""
    if diagnosis.status and evidence.origin not in ("agent", "command"):
        return diagnosis.status
    stated = statuses_in(diagnosis.text)
    if stated and stated[0] >= 500 > (diagnosis.status or 0):
        return stated[0]
    return diagnosis.status or (stated[-1] if stated else None)


def _explain(evidence: Evidence, policy: Policy) -> tuple[Rule, _Diagnosis]:
    if evidence.timed_out:
        stall = evolve(evidence, timed_out=False, exit_code=None, stderr="", result="")
        rule, diagnosis = _explain(stall, policy)
        return _DEADLINE if rule is _UNRECOGNISED else rule, diagnosis
    exit_code = evidence.exit_code or 0
    if exit_code == 124:
        return _DEADLINE, _NOTHING
    rule, diagnosis = _last_recognised(evidence, policy)
    if rule.name == "status:403" and asks_to_wait(diagnosis.headers):
        rule = _THROTTLED
    hint = evidence.hint
    if hint and rule not in policy.rules and (hint.names_cause or rule is _UNRECOGNISED):
        rule = rule if rule.kind == hint else Rule("hint", hint)
    # A killed process printed no closing diagnosis, unless it was dying for want of memory.
    if (exit_code < 0 or exit_code in KILLED_EXITS) and rule.kind != "resource_exhausted":
        return _KILLED if exit_code in KILLED_EXITS else _UNRECOGNISED, _NOTHING
    return rule, diagnosis


def _last_recognised(evidence: Evidence, policy: Policy) -> tuple[Rule, _Diagnosis]:
    passed_over = []
    for diagnosis in _diagnoses(evidence, policy):
        rule = _rule_for(diagnosis, policy, evidence.origin)
        if rule and not (diagnosis.superseded and rule.kind.provider_down):
            return rule, diagnosis
        passed_over.append(diagnosis)
    daemons_error = next((d for d in passed_over if from_a_daemon(d.text)), None)
    for diagnosis in passed_over:
        rule = matching.TRAILERS.search(matching.normal(diagnosis.text))
        if rule and not (daemons_error and rule.kind == "malformed_call"):
            return rule, diagnosis
    unread = _Diagnosis("", status=evidence.status, headers=evidence.headers)
    last = daemons_error or next((d for d in passed_over if d.shown), unread)
    codes = evidence.codes
    rule = _rule_for(_Diagnosis("", codes), policy, evidence.origin)
    return rule or _UNRECOGNISED, last


def _diagnoses(evidence: Evidence, policy: Policy) -> Iterator[_Diagnosis]:
    """Everything that may be read, the tool's last word first."""
    result = _tool_line(evidence, policy) if evidence.result else None
    status = evidence.status if (evidence.status or 0) >= 300 else None
    if evidence.message or status or by_code.specific(evidence.codes):
        own = result or _NOTHING
        if evidence.message:
            own = _unwrapped(strip_escapes(head(evidence.message)))
        yield _Diagnosis(
            own.text,
            (*own.codes, *evidence.codes),
            status or own.status,
            {**own.headers, **evidence.headers},
            own.shown or "".join(from_stderr(evidence.stderr)[0][:1]),
        )
    errors, notices = from_stderr(evidence.stderr)
    yield from map(_unwrapped, errors)
    if result:
        yield result
    for notice, superseded in notices:
        yield _unwrapped(notice)._replace(superseded=superseded)


def _unwrapped(text: str) -> _Diagnosis:
    """A message, with any envelope that it quotes opened."""
    if "{" not in text:
        return _Diagnosis(text, shown=text)
    envelope = Envelope(text)
    message = envelope.message
    return _Diagnosis(message, envelope.codes, envelope.status, envelope.headers, message)


def _tool_line(evidence: Evidence, policy: Policy) -> _Diagnosis | None:
    """The last message in result text that opens as a tool prints it, and that a rule knows."""
    messages, short = from_result(evidence.result, policy.result_lines)
    for message in messages:
        if message[0].isspace():
            continue
        if short:
            anchored = matching.opens_as_tool(policy.rules, message, alone=len(messages) == 1)
        else:
            anchored = matching.closes_with_error(message)
        if anchored and _rule_for(diagnosis := _unwrapped(message), policy, evidence.origin):
            whole = diagnosis.text if "{" in message else message.partition("\n")[0]
            return diagnosis._replace(shown=whole)
    return None


def _rule_for(diagnosis: _Diagnosis, policy: Policy, origin: Origin | None) -> Rule | None:
    text, codes, status = diagnosis[:3]
    if policy.rules and (own := matching.own_rule(policy.rules, codes, text)):
        return own
    enveloped = bool(codes or status) or origin == "response"
    from_service = enveloped or origin != "command"
    rule = matching.built_in_rule(codes, text, status, from_service=from_service)
    if rule is None or (enveloped and origin != "command"):  # a test can quote an envelope too
        return rule
    doubtful = rule.kind.provider_down or rule.name.startswith("words:")
    return None if doubtful and about_code(text) else rule
