"""Each primitive stands alone, and checks its values where they enter."""

import enum
import subprocess
import sys
from datetime import datetime, timezone
from importlib import import_module
from zoneinfo import ZoneInfo

import pytest
from support import AUTH, NOW, Script, stepping

import failure_policy as fp


class Name(str, enum.Enum):
    ONE = "one"


@pytest.mark.parametrize("name", ["classification", "breaker", "blockers", "allowance"])
def test_a_primitive_brings_no_io_with_it(name):
    # On Python 3.10, attrs itself loads subprocess.
    before = "import sys, attrs; before = set(sys.modules)"
    program = f"{before}; import failure_policy.{name}; print(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"sqlite3", "subprocess", "asyncio", "socket", "cattrs"} & set(loaded)
    module = import_module(f"failure_policy.{name}")
    assert all(getattr(module, each) is getattr(fp, each) for each in module.__all__)


def test_a_provider_that_is_down_gives_the_failure_to_report():
    breaker = fp.Breaker(fp.GUARDIAN).record(fp.Permit("p"), AUTH, NOW)
    blockers = fp.Blockers().block(fp.Site("b", "s", provider="p"), breaker.failure("p"), NOW)
    assert (list(blockers.open), breaker.failure("other")) == (
        ["provider/p/not_authenticated"],
        None,
    )


def test_a_rule_that_is_named_bug_still_counts():
    failure = fp.Failure("not_authenticated", rule="bug")
    assert fp.Breaker(fp.GUARDIAN).record(fp.Permit("p"), failure, NOW).status("p")


@pytest.mark.parametrize(
    "enter",
    [
        lambda when: fp.Failure("quota_exhausted", resets_at=when),
        lambda when: fp.Breaker(fp.FLEET).admit("p", when),
        lambda when: fp.Blockers().block(fp.Site("b", "s"), AUTH, when),
        lambda when: fp.gate("earliest_valid", {"x": None}, filed={"x": when}),
    ],
)
def test_a_time_with_no_zone_is_refused(enter):
    with pytest.raises(ValueError, match="time zone"):
        enter(NOW.replace(tzinfo=None))


def test_the_earliest_item_wins_in_the_hour_when_summer_time_ends():
    first, later = (datetime(2026, 11, 1, *hm, tzinfo=timezone.utc) for hm in ((5, 45), (6, 15)))
    zone = ZoneInfo("America/New_York")
    filed = {"later": later.astimezone(zone), "first": first.astimezone(zone)}
    standings = dict.fromkeys(filed, fp.Passed())
    assert fp.gate("earliest_valid", standings, filed=filed).winners == ("first",)


def test_an_enum_is_its_string_wherever_a_name_goes(guardian):
    post = Script(None)
    for name in (Name.ONE, "one", Name.ONE):
        work = stepping(post, item=name, provider=name, repeatable=False)
        guardian.run(work, [name], version=name, items=[name])
    assert post.calls == 1
    assert guardian.store.keys("subject/") == ["subject/one"]
