"""One breaker, shared through a store."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import pytest
from servers import PASSWORD
from support import AUTH, NOW, REVOKED, Clock, FaultyStore, Script, command, later, printing

import failure_policy as fp
from failure_policy._guardian import cycle as _cycle
from failure_policy._storage import breaker as _stored_breaker


def tripped(url, now=NOW):
    breaker = fp.StoredBreaker(fp.open_store(url), clock=Clock(now))
    for _ in range(2):
        breaker.record(breaker.admit("p"), AUTH)
    return breaker


def admitted(url, now, barrier=None):
    breaker = fp.StoredBreaker(fp.open_store(url), clock=Clock(now))
    if barrier:
        barrier.wait(60)
    return breaker.admit("p") is not None


def test_a_healthy_call_writes_nothing(store):
    counted = FaultyStore(store)
    assert (
        fp.Round("x", ["p"], breaker=fp.StoredBreaker(counted)).run(Script(fp.Passed())).exit_status
        == 0
    )
    assert counted.writes == 0


def test_rounds_share_what_they_know_and_recover_by_a_probe(store, clock):
    call = Script(AUTH, AUTH, fp.Passed())

    def round_():
        return fp.Round(["x", "y"], ["p"], breaker=fp.StoredBreaker(store, clock=clock)).run(call)

    assert [round_().ending, round_().ending, call.calls] == ["aborted", "aborted", 2]
    clock.advance(seconds=60)
    assert round_().ending == "published"


def test_a_policy_that_never_probes_cannot_be_stored(store):
    with pytest.raises(ValueError, match="probes"):
        fp.StoredBreaker(store, fp.REVIEW)


def test_eight_processes_meeting_a_due_probe_let_exactly_one_through(url):
    tripped(url)
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(8, spawn) as pool:
        assert sum(pool.map(admitted, [url] * 8, [later(60)] * 8, [manager.Barrier(8)] * 8)) == 1


def probe_until_killed(url, pipe):
    pipe.send(admitted(url, later(60)))
    pipe.recv()


def test_a_killed_probe_blocks_nothing_past_its_lease(url):
    tripped(url)
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    prober = spawn.Process(target=probe_until_killed, args=(url, theirs))
    prober.start()
    assert ours.poll(60) and ours.recv()
    prober.kill()
    prober.join()
    assert [admitted(url, later(69)), admitted(url, later(70))] == [False, True]


def test_ten_one_shot_processes_trip_it_and_an_operator_sees_and_resets_it(url, tmp_path):
    calls, policy = tmp_path / "calls", tmp_path / "policy.toml"
    policy.write_text('extends = "fleet"\n[thresholds]\ndown_after = 5\ncooldown_named = 300\n')
    run = ("run", "--policy", policy, "--store", url, "--tool", "claude")
    statuses = [command(*run, *printing(REVOKED, 1, calls=calls)).returncode for _ in range(10)]
    assert (statuses, calls.read_text()) == ([4, 4] + [3] * 8, "x" * 5)
    assert "not_authenticated" in command("status", "--store", url).stdout
    assert '"reset"' in command("reset", "claude", "--store", url).stdout
    assert command(*run, *printing("fine")).returncode == 0


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_a_server_that_goes_away_grants_nothing_and_work_resumes_when_it_is_back(server, outage):
    # Nothing but the store's own timeout can end a call to a frozen server.
    store = fp.open_store(server.fresh_url())
    ledger = fp.StoredLedger(store, deadline=1)
    assert ledger.consume("k", attempt_id="a", limit=2)
    with getattr(server, outage)():
        with pytest.raises(fp.StoreError) as caught:
            ledger.consume("k", attempt_id="b", limit=2)
        assert PASSWORD not in str(caught.value)
    assert ledger.consume("k", attempt_id="c", limit=2) == fp.Grant(granted=True, used=2, limit=2)


def test_a_restart_between_two_calls_goes_unnoticed(server):
    store = fp.open_store(server.fresh_url())
    cycle = fp.Cycle(store, "1")
    bounty = cycle.begin("b")
    server.stop()
    server.start()
    assert bounty.step("s", Script(None))
    assert cycle.finish().exit_status == 0


def test_namespaces_keep_apart_and_a_wrong_password_is_not_repeated(server):
    assert fp.open_store(server.fresh_url()).swap("k", None, b"1")
    assert fp.open_store(server.fresh_url()).keys("") == []
    with pytest.raises(fp.StoreError) as caught:
        fp.open_store(server.url.replace(PASSWORD, "PLANTED")).load("k")
    assert "PLANTED" not in str(caught.value)


def test_workers_whose_clocks_differ_by_a_minute_exceed_no_limit(server, monkeypatch):
    url = server.fresh_url()
    now = fp.open_store(url).now()
    tripped(url, now - timedelta(hours=1))
    probes = leases = grants = 0
    for skew in (-60, 0, 60):
        for module in (_stored_breaker, _cycle):
            monkeypatch.setattr(module, "utc_now", Clock(now + timedelta(seconds=skew)))
        store = fp.open_store(url)
        probes += bool(fp.StoredBreaker(store, fp.FLEET.extend(probe_lease=50)).admit("p"))
        grants += fp.StoredLedger(store).consume("k", attempt_id=str(skew), limit=1).granted
        try:
            leases += bool(fp.Cycle(store, "1", lease=timedelta(seconds=50)).begin("b"))
        except fp.LeaseError:
            continue
    assert (probes, leases, grants) == (1, 1, 1)
