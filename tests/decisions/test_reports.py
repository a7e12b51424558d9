"""A report's Markdown fits in a chat message."""

from datetime import datetime, timezone

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import failure_policy as fp
from failure_policy._decisions.reports import draft_report
from failure_policy._model.markup import inert

NOW = datetime(2026, 8, 13, tzinfo=timezone.utc)
# Some characters grow when they are made inert, and a chat counts an emoji twice.
texts = st.builds(
    str.__mul__, st.sampled_from(["a", "@a", "😀", "\x00", "`"]), st.integers(1, 1200)
)


def report_of(site, detail, subjects=(), remedy=""):
    failure = fp.Failure("quota_exhausted", status=429, detail=detail, remedy=remedy, resets_at=NOW)
    report = draft_report(site, failure, NOW)
    return evolve(report, subjects=(site.subject, *subjects), subject_count=1 + len(subjects))


@given(texts, texts, st.just("") | texts)
def test_any_report_fits_and_keeps_a_remedy_of_ordinary_length(name, detail, remedy):
    site = fp.Site(name, name, item=name, provider=name, host=name, discriminator=name)
    report = report_of(site, detail, [f"{name}{n}" for n in range(30)], remedy)
    shown = report.markdown()
    assert len(shown.encode("utf-16-le")) // 2 <= 1900
    assert all(line.count("`") == 2 for line in shown.splitlines())
    assert "31 in all" in shown
    if len(report.remedy) <= 200:
        assert inert(report.remedy) in shown


def test_other_subjects_are_left_out_whole_and_counted():
    names = [f"0x{number:064x}" for number in range(25)]
    report = report_of(fp.Site(names[0], "read", provider="p"), "No quota. " * 60, names[1:])
    shown = report.markdown()
    listed = sum(name in shown for name in names)
    assert 1 < listed < 21
    assert f" and {25 - listed} more, 25 in all" in shown
    assert "…" not in shown


def test_a_report_that_fits_is_whole():
    report = report_of(fp.Site("b", "read"), "e" * 1000, ["c", "d"])
    assert "e" * 1000 in report.markdown()
    assert "`c, d`" in report.markdown()
