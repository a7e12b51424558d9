"""Decide when a CLI that is still running is only waiting.

A stall runs from the tool's own retry notice until it makes progress. Patience is the policy's,
or the time worked before the stall if that is longer, so that a run is never thrown away to save
less than it cost.
"""

from __future__ import annotations

from datetime import datetime, timedelta, tzinfo

from attrs import evolve, frozen

from .._model.policy import REVIEW, Policy
from .._model.values import Failure, utc
from .._readers.process import find_reader
from .._readers.retries import Notice
from .stages import classify

_WAITING_WILL_NOT_HELP = ("not_authenticated", "quota_exhausted")


@frozen
class _Stall:
    """Times are seconds since the run began."""

    began: float
    patience: float
    notice: Notice  # the last one
    noticed: float
    failure: Failure
    hopeless: tuple[float, ...]  # when the first two notices in a row named a dead key or quota

    def is_still_waiting(self, now: float) -> bool:
        return now <= self.noticed + self.notice.longest_wait

    def is_too_long(self, now: float) -> bool:
        next_try = self.noticed + self.notice.delay
        # After the next try, silence may be an answer under way, so it counts for nothing.
        if len(self.hopeless) > 1 and min(now, next_try) - self.hopeless[0] >= self.patience / 10:
            return True
        return next_try - self.began >= self.patience


class Watch:
    """Follow a running agent CLI, and say when to give it up. It does no I/O and reads no clock.

    It reads only the tool's own retry notices. A run is given up on a notice that shows it to
    have been retrying, with the wait that it announces, for ``policy.patience`` seconds, or for as
    long as it had worked if that is longer; or when a refused key or a spent quota has recurred for
    a tenth of that. Silence gives no run up, even after a notice.

    :param tool: As for :func:`read_process`.
    :param format: The format that the tool was asked for.
    :param now: When the run began.
    :param zone: The zone of reset times that are printed without one.
    :param policy: The source of the patience, and of your own kinds and wordings.
    :raises ValueError: For an unknown tool or format.
    """

    def __init__(
        self,
        tool: str,
        *,
        format: str = "text",
        now: datetime,
        zone: tzinfo | None = None,
        policy: Policy = REVIEW,
    ) -> None:
        now = utc(now)
        self._retries = find_reader(tool, format).retries()
        self._zone, self._policy = zone, policy
        self._began = self._now = now
        self._seconds_stalled = 0.0
        self._stall: _Stall | None = None
        self._given_up: Failure | None = None

    def feed(self, now: datetime, stdout: bytes = b"", stderr: bytes = b"") -> Failure | None:
        """Take new output. Return the failure if the run should be ended, and None to go on.

        Call it about once a second with no output too, so that it sees time pass. Once it has
        returned a failure, it always returns that one.

        :param now: When the output arrived.
        :param stdout: The next bytes of stdout. Chunks may split anywhere.
        :param stderr: The next bytes of stderr.
        """
        now = utc(now)
        self._now = now
        for _ in self._retries.feed(stdout, stderr):
            self._given_up = self._given_up or self._update(self._retries.notice)
        return self._given_up

    @property
    def stall(self) -> Failure | None:
        """What the tool was retrying at the last ``feed``: the cause, if you time it out now."""
        stall = self._stall
        return stall.failure if stall and stall.is_still_waiting(self._elapsed()) else None

    def _elapsed(self) -> float:
        return self._now.timestamp() - self._began.timestamp()

    def _update(self, notice: Notice | None) -> Failure | None:
        stall, now = self._stall, self._elapsed()
        if stall and notice is not stall.notice and (notice is None or notice.first):
            ended = min(now, stall.noticed + stall.notice.longest_wait)
            self._seconds_stalled += ended - stall.began
            stall = None
        if notice and (stall is None or notice is not stall.notice):
            stall = self._with_notice(stall, notice, now)
        self._stall = stall
        return stall.failure if stall and stall.is_too_long(now) else None

    def _with_notice(self, stall: _Stall | None, notice: Notice, now: float) -> _Stall:
        evidence = evolve(notice.evidence, origin="agent")
        failure = classify(evidence, now=self._now, zone=self._zone, policy=self._policy)
        assert failure  # a notice always has the error flag
        least = self._policy.patience
        # A delay this long is no backoff of the tool's own: the provider asked for it.
        if notice.delay >= least and failure.kind in ("rate_limited", "quota_exhausted"):
            resets_at = failure.resets_at or self._now + timedelta(seconds=notice.delay)
            failure = evolve(failure, resets_at=resets_at)
        hopeless = (*stall.hopeless, now)[:2] if stall else (now,)
        return _Stall(
            began=stall.began if stall else now,
            patience=stall.patience if stall else max(least, now - self._seconds_stalled),
            notice=notice,
            noticed=now,
            failure=failure,
            hopeless=hopeless if failure.kind in _WAITING_WILL_NOT_HELP else (),
        )
