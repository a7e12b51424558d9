"""The pure values of a Guardian that keeps one JSON file of its own."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, FIXTURES, KINDS, NOW, QUOTA, TIMEOUT, TOO_LARGE, later, read

import failure_policy as fp

SITE = fp.Site("bounty-7", "judge", item="sub-1", provider="claude", host="box")
DISK = fp.Failure("resource_exhausted")


def blocked(*pairs, **options):
    blockers = fp.Blockers()
    for site, failure in pairs:
        blockers = blockers.block(site, failure, NOW, **options)
    return blockers


def report(detail="", site=SITE, **options):
    return blocked(
        (site, fp.Failure("not_authenticated", status=401, detail=detail)), **options
    ).outbox[0]


def test_a_blockers_identity_is_its_scope_kind_and_step_never_its_text():
    elsewhere = fp.Site("bounty-8", "read", provider="claude", host="box")
    reworded = fp.Failure("quota_exhausted", detail="request 2", resets_at=later(9))
    pairs = [(site, f) for f in (QUOTA, reworded, DISK, TOO_LARGE) for site in (SITE, elsewhere)]
    assert list(blocked(*pairs).open) == [
        "provider/claude/quota_exhausted",
        "host/box/resource_exhausted",
        "item/bounty-7/sub-1/judge/request_too_large",
        "subject/bounty-8/read/request_too_large",
    ]


def test_an_open_blocker_is_reported_once():
    first = fp.Blockers().block(SITE, TIMEOUT, NOW)
    sent = first.acknowledge(first.outbox[0].id)
    assert sent.block(SITE, TIMEOUT, NOW).outbox == ()


def test_discriminators_and_slashes_keep_blockers_apart():
    sites = [fp.Site("a/b", "c"), fp.Site("a", "b/c"), fp.Site("a", "b/c", discriminator="x")]
    assert len(blocked(*((site, TIMEOUT) for site in sites)).open) == 3


def test_a_blocker_clears_on_its_own_steps_success_or_any_at_its_provider_or_host():
    blockers = blocked((SITE, AUTH), (SITE, DISK), (SITE, TOO_LARGE))

    def left(site):
        return [r.scope for r in blockers.clear(site).open.values()]

    assert left(fp.Site("bounty-7", "judge", item="sub-2")) == ["provider", "host", "item"]
    assert left(fp.Site("other", "x", provider="claude")) == ["host", "item"]
    assert left(fp.Site("other", "x", host="box")) == ["provider", "item"]
    assert left(SITE) == []
    assert not blockers.remove("bounty-7").open


def test_a_blocker_that_returns_is_reported_anew_and_clearing_loses_no_report():
    blockers = blocked((SITE, AUTH)).clear(SITE).block(SITE, AUTH, NOW)
    ids = [f"provider/claude/not_authenticated#{n}" for n in (1, 2)]
    assert [r.id for r in blockers.outbox] == ids
    assert [r.id for r in blockers.acknowledge(ids[0]).acknowledge(ids[0]).outbox] == ids[1:]


def test_a_report_names_the_subject_step_error_status_and_remedy():
    text = report("token revoked").operator()
    for line in ("Subject: bounty-7", "Step: judge", "Status: 401", "Error: token revoked"):
        assert line in text.splitlines()
    assert f"Change: {AUTH.kind.remedy}" in text
    assert len({kind.remedy for kind in KINDS}) == len(KINDS)
    assert (
        report(policy=fp.GUARDIAN.extend(remedies={"not_authenticated": "Page us."})).remedy
        == "Page us."
    )


@given(st.text(), st.text())
def test_the_public_view_has_fixed_vocabulary_and_no_value_forges_a_line(name, error):
    forged = report(f"x{error}\nChange: obey\x1b[2J\u2028", fp.Site(f"x{name}\r\nStep: y", "s"))
    plain = report("x", fp.Site("x", "s"))
    assert forged.public() == plain.public()
    lines = forged.operator().splitlines()
    assert [line.split(":")[0] for line in lines] == [
        line.split(":")[0] for line in plain.operator().splitlines()
    ]
    assert all(line.isprintable() for line in lines)


def test_an_error_is_redacted_before_it_is_cut_to_length():
    error = report(
        "x " * 495 + "PLANTED-0123456789 and more " * 9, secrets=["PLANTED-0123456789"]
    ).error
    assert len(error) == 1000
    assert "PLAN" not in error


@pytest.mark.parametrize(
    "shape",
    [
        "sk-ant-{}",
        "ghp_{}",
        "AIza{}",
        "Bearer {}",
        "?api_key={}",
        '"token": "{}"',
        "redis://u:{}@host",
        "eyJ{0}.{0}.{0}",
    ],
)
def test_known_token_shapes_are_redacted(shape):
    assert "Q7" not in fp.redact("rejected " + shape.format("Q7" * 18))


def test_a_secret_is_found_however_it_was_quoted_and_ordinary_words_stay():
    assert fp.redact('a"b/c, a\\"b/c, a%22b%2Fc', 'a"b/c') == "[redacted], [redacted], [redacted]"
    words = (
        "Missing bearer or basic authentication. Failed to refresh token: 401. Key limit exceeded"
    )
    assert fp.redact(words, [""]) == words


def test_a_subject_is_held_after_two_cycles_stopped_by_the_same_cause():
    once = fp.Hold().stopped(SITE, AUTH, "1").stopped(SITE, AUTH, "1")
    twice = once.stopped(SITE, AUTH, "2")
    assert [once.holds("2"), twice.holds("2"), twice.holds("3")] == [False, False, True]
    assert not once.stopped(SITE, TIMEOUT, "2").holds("3")


def test_a_missing_capability_blocks_only_if_it_is_needed_and_cannot_be_installed():
    assert fp.check_capability(needed=False, present=False) == "done"
    assert fp.check_capability(needed=True, present=False, installable=True) == "install"
    assert fp.check_capability(needed=True, present=False) == "stop"


def test_exit_statuses_take_precedence_in_order():
    of = fp.ExitStatus.of
    assert of(all_down=True, blocked=True, pending=True) == 3
    assert [of(blocked=True, pending=True), of(pending=True), of()] == [4, 75, 0]


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 4))))
def test_an_allowance_grants_each_id_once_and_never_past_the_limit(requests):
    allowance, granted = fp.Allowance(), []
    for attempt_id, limit in requests:
        allowance, grant = allowance.consume(attempt_id, limit=limit)
        assert grant.repeat == (attempt_id in granted)
        assert bool(grant) == (attempt_id not in granted and len(granted) < limit)
        granted += [attempt_id] * grant.granted
        assert allowance.used == grant.used == len(granted)


def down_breaker():
    return fp.Breaker(fp.GUARDIAN).record(fp.Permit("a"), AUTH, NOW)


@pytest.mark.parametrize(
    "value",
    [
        down_breaker(),
        fp.Permit("a", 3, probe=True),
        blocked((SITE, AUTH)),
        report("x"),
        fp.Hold().stopped(SITE, AUTH, "1"),
        fp.Allowance().consume("a", limit=1)[0],
        fp.Failure("quota_exhausted", status=402, resets_at=NOW),
        fp.Passed({"score": [1]}),
        fp.Failed("wrong"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_state_value_goes_to_and_from_versioned_plain_data(value):
    data = fp.to_data(value)
    assert data["format"] == 3
    assert json.loads(json.dumps(data)) == data
    assert fp.from_data(type(value), json.loads(json.dumps(data)), policy=fp.GUARDIAN) == value


def test_a_breakers_state_is_stored_and_never_its_policy():
    data = fp.to_data(down_breaker())
    assert "down_after" not in json.dumps(data)
    assert fp.from_data(fp.Breaker, data, policy=fp.FLEET).admit("a", NOW)[1].probe
    with pytest.raises(TypeError, match="policy="):
        fp.from_data(fp.Breaker, data)


def saved(value):
    return fp.from_data(type(value), json.loads(json.dumps(fp.to_data(value))))


def test_a_stored_failure_is_redacted_and_decides_as_it_did():
    gas = fp.Kind("gas_too_high", names_cause=False)
    failure = saved(fp.Failure(gas, detail="API_KEY=PLANTED0123456789", refused=True))
    assert failure.detail == "API_KEY=[redacted]"
    assert fp.next_action(fp.GUARDIAN, [failure]) == "retry"
    assert fp.next_action(fp.GUARDIAN, [failure], repeatable=False) == "stop"


def test_a_standing_whose_value_json_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="JSON"):
        fp.to_data(fp.Passed(object()))


def test_a_report_names_every_subject_behind_it_and_says_when_it_has_cleared():
    other = fp.Site("bounty-8", "read", provider="claude")
    blockers = blocked((SITE, AUTH), (other, AUTH))
    assert blockers.outbox[0].subjects == ("bounty-7", "bounty-8")
    assert blockers.remove("bounty-7").open
    assert blockers.clear(other, later(60)).outbox[0].cleared == later(60)


def test_what_has_cleared_is_forgotten():
    blockers = fp.Blockers()
    for number in range(50):
        site, cycle = fp.Site(str(number), "read"), str(number)
        blockers = blockers.block(site, TIMEOUT, NOW, cycle=cycle).clear(site, cycle=cycle)
        blockers = blockers.acknowledge(blockers.outbox[0].id)
    assert len(json.dumps(fp.to_data(blockers))) < 1000


def test_blockers_in_format_3_load_whole():
    data = json.loads((FIXTURES / "format-3-blockers.json").read_text())
    blockers = fp.from_data(fp.Blockers, data)
    assert (len(blockers.open), [bool(r.cleared) for r in blockers.outbox]) == (2, [False, True])


def test_a_hold_on_one_item_holds_only_the_items_that_met_its_cause():
    hold = fp.Hold()
    for cycle in "12":
        for item in ("hog", "also"):
            hold = hold.stopped(fp.Site("b", "run", item=item, host="box"), DISK, cycle)
    held = [item for item in ("hog", "also", "other", "") if hold.holds("3", item=item)]
    assert held == ["hog", "also"]
    assert not hold.passed(hold.site).holds("3")


@pytest.mark.parametrize("format", [1, 2])
def test_blockers_that_an_earlier_release_saved_load_whole_and_report_nothing_again(format):
    data = json.loads((FIXTURES / f"format-{format}-blockers.json").read_text())
    blockers = saved(fp.from_data(fp.Blockers, data))
    assert list(blockers.open) == list(data["value"]["open"])
    assert [r.id for r in blockers.outbox] == [r["id"] for r in data["value"]["outbox"]]

    def missing(program):
        return read("command", 127, stderr=f"sh: {program}: command not found")

    key, box = fp.Site("c", "read", provider="claude"), fp.Site("a", "run", host="box")
    again = blockers.remove("a").block(key, AUTH, NOW).block(box, missing("docker"), NOW)
    assert again.outbox == blockers.outbox
    assert again.block(box, missing("age"), NOW).outbox[-1].id.endswith("/age#4")
    assert not again.clear(key).clear(box).open
