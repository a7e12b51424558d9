"""The end of a subject's work in a cycle, and what time alone makes worth a report."""

from __future__ import annotations

from datetime import datetime, timedelta

from attrs import evolve

from ..._decisions.attempts import Pending
from ..._decisions.exits import stamp
from ..._decisions.reports import Site
from ..._model.values import Failure
from ...blockers import Hold
from ...blockers._stops import Stop
from . import notices
from .change import Change, Context, block, notify, stop
from .outlook import Outlook, outlook, unrecovered
from .record import CHECK, INTERRUPTED, JUDGE, PENDING, WORK, SubjectRecord, check_site

_EXPIRY_WARNING = timedelta(hours=6)
_FOLLOW_UP_PATIENCE = 3  # a follow-up may be pending this many times longer than a payment
_LOOKED_AT_EVERY = timedelta(days=1)


def end(
    context: Context,
    record: SubjectRecord,
    subject: str,
    result: Failure | Pending | None,
    *,
    by_finish: bool = False,
) -> Change:
    """Block whatever was left waiting, since nothing more will be done in this cycle."""
    if record.ended:
        return Change(record)
    work, cut_short = Site(subject, WORK), by_finish and record.ends_itself
    if isinstance(result, Failure):  # report the crash, not each unfinished step
        record = block(context, record, work, result).with_entry(context.now, work, result.kind)
        record = evolve(record, ended_by=result.kind)
    else:
        record = _block_abandoned(context, record.without_stops(lambda stop: stop.is_at(work)))
        record = evolve(record, ended_by=PENDING if result else "")
    seen = outlook(context.policy, record)
    if cut_short and not (seen.in_doubt or any(unrecovered(record))):
        record = evolve(record, ended_by=INTERRUPTED)
    elif not isinstance(result, Failure):
        record = _block_what_was_never_done(context, record, subject, seen)
    if record.hold.last_cycle != context.cycle:  # it waits on a step that is no longer run
        record = evolve(record, hold=Hold())
    return review(context, evolve(record, ended=True, charges=()), subject)


def review(context: Context, record: SubjectRecord, subject: str) -> Change:
    """Report doubts, long waits and expiry. It needs no lease, and no cycle that lists it."""
    seen = outlook(context.policy, record)
    for site in seen.in_doubt:
        record = block(context, record, site, notices.in_doubt(record.step(site)))
    record = announce_expiry(context, record, subject).record
    for site in seen.pending:
        record = _watch_pending(context, record, site, seen)
    return Change(record)


def announce_expiry(context: Context, record: SubjectRecord, subject: str) -> Change:
    if not record.expires:
        return Change(record)
    seen = outlook(context.policy, record)
    expires = _expiry_that_matters(record, seen)
    if not expires or expires - context.now > _EXPIRY_WARNING:
        return Change(record)
    state = "in doubt" if seen.in_doubt else f"blocked by {seen.cause}" if seen.cause else "pending"
    notice = notices.expiring(expires, context.now, state)
    announced = record.announced.get(notice.kind)
    if announced and abs(expires - announced) <= _EXPIRY_WARNING:  # it has moved only a little
        return Change(record)
    site = Site(subject, "(expiry)", discriminator=stamp(expires))
    record = evolve(record, announced={**record.announced, str(notice.kind): expires})
    return Change(notify(context, record, site, notice))


def owes_something(record: SubjectRecord, seen: Outlook) -> bool:
    """A follow-up that failed is still owed, though the last cycle did not ask for it."""
    follow_ups = (stopped for stopped in seen.stopped if not stopped.site.item)
    is_blocked = seen.verdict == "sent" and any(record.stops.at(each.site) for each in follow_ups)
    return bool(seen.exit_status) or is_blocked


def next_review(context: Context, record: SubjectRecord) -> datetime | None:
    """When the subject must be looked at again. None if it owes nothing."""
    seen, now = outlook(context.policy, record), context.now
    if not owes_something(record, seen):
        return None
    waits = [_LOOKED_AT_EVERY]
    if expires := _expiry_that_matters(record, seen):
        waits += [expires - now, expires - now - _EXPIRY_WARNING]
    for site in seen.pending:
        waits.append(_patience(context, record, site) - (now - _pending_since(record, site, now)))
    return now + min(wait for wait in waits if wait > timedelta(0))


def _block_what_was_never_done(
    context: Context, record: SubjectRecord, subject: str, seen: Outlook
) -> SubjectRecord:
    judge = Site(subject, JUDGE)
    if seen.cause == notices.MISSING and record.missing():
        return _block_unchecked(context, record, subject)
    if seen.cause == notices.NO_VERDICT and not any(unrecovered(record)):
        notice = notices.no_verdict(seen.gate.waiting_on, items_named=record.items.named)
        return block(context, record, judge, notice)
    if seen.verdict == "sent":
        record = record.without_stops(lambda stop: stop.is_at(judge))
    return record if seen.exit_status else _completed(record, is_decided=seen.verdict == "sent")


def _completed(record: SubjectRecord, *, is_decided: bool) -> SubjectRecord:
    """What stopped an older version no longer matters. After the Verdict, nor does any item's."""

    def is_obsolete(stop: Stop) -> bool:
        if stop.step.startswith(CHECK) or (stop.item and is_decided):
            return is_decided
        return not record.step(Site("", stop.step, item=stop.item)).tries

    return record.without_stops(is_obsolete)


def _block_unchecked(context: Context, record: SubjectRecord, subject: str) -> SubjectRecord:
    """A missing capability that has no failed check was never checked."""
    failed = {step.site.discriminator for step in record.steps.values() if step.is_check}
    for need in record.missing():
        if need not in failed:
            site = check_site(subject, need, "local")
            record = stop(context, record, site, notices.never_checked()).record
    if any(unrecovered(record)) or not record.items.decision():
        return record
    # With no item left to run, the caller will never repeat the check that failed.
    record = record.without_steps(lambda s: s.is_check and s.site.discriminator in record.proven)
    return evolve(record, ended_by=notices.MISSING)


def _block_abandoned(context: Context, record: SubjectRecord) -> SubjectRecord:
    for step in list(unrecovered(record)):
        tries, effect = step.tries_in(context.cycle), record.effect(step.site)
        if (detail := notices.ABANDONED.get(tries.next)) and not (effect and effect.is_in_doubt):
            failure = context.failure(tries.kind, f"{detail} {step.error}")
            record = block(context, record, step.site, failure)
    return record


def _watch_pending(
    context: Context, record: SubjectRecord, site: Site, seen: Outlook
) -> SubjectRecord:
    since = _pending_since(record, site, context.now)
    record = record.with_step(evolve(record.step(site), pending_since=since))
    expires = _expiry_that_matters(record, seen)
    expiry_was_announced = expires and expires - context.now <= _EXPIRY_WARNING
    if context.now - since < _patience(context, record, site) or expiry_was_announced:
        return record
    notice = notices.pending_too_long(site, since, is_effect=_is_at_most_once(record, site))
    return block(context, record, site, notice)


def _expiry_that_matters(record: SubjectRecord, seen: Outlook) -> datetime | None:
    return record.expires if seen.exit_status and seen.verdict != "sent" else None


def _pending_since(record: SubjectRecord, site: Site, now: datetime) -> datetime:
    return record.step(site).pending_since or now


def _patience(context: Context, record: SubjectRecord, site: Site) -> timedelta:
    times = 1 if record.effect(site) else _FOLLOW_UP_PATIENCE
    return timedelta(seconds=context.policy.max_pending * times)


def _is_at_most_once(record: SubjectRecord, site: Site) -> bool:
    effect = record.effect(site)
    return bool(effect and not effect.idempotent)
