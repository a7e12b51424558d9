"""Every state that an effect can reach, under any options, version, crash and ending."""

import itertools
from collections import deque

import pytest
from attrs import evolve
from support import NOW, REFUSED, TIMEOUT

import failure_policy as fp
from failure_policy._guardian.rules import describe, paying, steps
from failure_policy._guardian.rules.change import Context
from failure_policy._guardian.rules.items import Items
from failure_policy._guardian.rules.record import SubjectRecord
from failure_policy.blockers._stops import Stops

OPEN_GATE = Items(names=("x",), named=True, passed=("x",))
OPTIONS = [{}, {"is_effect": True}, {"is_effect": True, "once": True}]
# What the call returns, and whether the money moved. A crash returns nothing at all.
ENDINGS = [
    (None, True),
    (REFUSED, False),
    *itertools.product(
        [fp.Pending(), TIMEOUT, fp.Failure("malformed_call"), "crash"], [True, False]
    ),
]


def successors(record, moved, site, cycle="now"):
    """Each next record, with how often money has then moved. Nobody lies."""
    context = Context(fp.GUARDIAN, cycle, NOW)
    for options in OPTIONS:
        request = steps.Request(site=site, **options)
        started = steps.start(context, record, request)
        yield started.record, moved
        for result, moves in ENDINGS if started.answer.action == "run" else ():
            ended = (
                started
                if result == "crash"
                else steps.finish(context, started.record, request, result)
            )
            yield ended.record, moved + moves
    if effect := record.effect(site):
        for found in (bool(moved), None):
            yield paying.confirm(context, record, site, found).record, moved
        if effect.is_unsettled:
            yield paying.resolve(context, record, site, happened=bool(moved)).record, moved
        if not effect.may_have_happened:
            yield steps.redo(context, record, site).record, moved
        elif not effect.idempotent:
            with pytest.raises(fp.Misuse):
                steps.redo(context, record, site)
    renewed = describe.Description(version="new").apply(record)
    yield evolve(renewed, version="", items=record.items), moved  # it is judged as it was
    yield a_cycle_later(record), moved


def a_cycle_later(record):
    for step in record.steps.values():
        earlier = tuple(evolve(tries, cycle="earlier") for tries in step.tries[-1:])
        record = record.with_step(evolve(step, tries=earlier))
    for effect in record.effects.values():
        record = record.with_effect(evolve(effect, started_in="earlier", denied_in=""))
    return record


@pytest.mark.parametrize(
    ("name", "first_asked", "items"),
    [
        ("verdict", {}, OPEN_GATE),
        ("pay", {"is_effect": True, "once": True}, Items()),
        ("pay", {"is_effect": True}, OPEN_GATE),
    ],
    ids=["the Verdict", "once", "through the open gate"],
)
def test_money_moves_at_most_once(name, first_asked, items):
    site = fp.Site("b", name)
    first = steps.take_in(SubjectRecord(items=items), steps.Request(site=site, **first_asked))
    seen, to_visit, outcomes = set(), deque([(first, 0)]), set()
    while to_visit:
        for record, moved in successors(*to_visit.popleft(), site):
            assert moved <= 1
            # What is only reported or shown decides nothing, and would make the states endless.
            record = evolve(record, history=(), stops=Stops(), hold=fp.Hold())
            if (state := (repr(fp.to_data(record)), moved)) not in seen:
                seen.add(state)
                to_visit.append((record, moved))
                outcomes.add((record.effect(site).state, moved))
    assert outcomes == {
        ("never_happened", 0),
        ("happened", 1),
        *itertools.product(["in_doubt", "pending"], [0, 1]),
    }
