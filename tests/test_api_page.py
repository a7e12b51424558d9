"""docs/api.md is current and complete."""

import inspect
import re
import runpy

import pytest
from support import ROOT

import failure_policy as fp
from failure_policy import testing

PUBLIC = {
    **{name: getattr(fp, name) for name in fp.__all__},
    **{f"testing.{name}": getattr(testing, name) for name in testing.__all__},
}


@pytest.fixture(scope="module")
def page():
    return runpy.run_path(str(ROOT / "docs" / "api.py"))["page"]()


@pytest.fixture(scope="module")
def entries(page):
    return dict(re.findall(r"(?ms)^#{3,4} `(\S+)`\n(.*?)(?=^#{2,4} |\Z)", page))


def test_the_page_is_current(page):
    assert page == (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), "run docs/api.py"


def test_every_name_and_method_has_an_entry_with_all_its_parameters(entries):
    assert entries.keys() >= {*PUBLIC, "ShippedStore.purge"}
    functions = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
    for name, cls in PUBLIC.items():
        for short, method in inspect.getmembers(cls) if inspect.isclass(cls) else ():
            ours = inspect.isroutine(method) and "failure_policy" in str(inspect.getmodule(method))
            if ours and not short.startswith("_"):
                functions[f"{name}.{short}"] = method
    assert "Round.run" in functions
    for name, function in functions.items():
        for parameter in inspect.signature(function).parameters.keys() - {"self"}:
            assert re.search(rf"\b{parameter}: ", entries[name]), (name, parameter)


def test_defaults_fields_and_members_read_as_one_would_write_them(entries):
    assert "policy: Policy = REVIEW" in entries["classify"]
    assert "down_after: int = 2" in entries["Policy"]
    assert "`down_after=1`" in entries["GUARDIAN"]
    assert "| `ALL_DOWN` | `3` | Every provider is down. |" in entries["ExitStatus"]
    assert "Callable[[], datetime]" in entries["Cycle"]


def test_an_alias_is_spelled_out_as_its_own_module_defines_it(entries):
    assert "Pending" in entries["Subject.record"].split("```")[1]
    assert "Pending" not in entries["Round.run"].split("```")[1]


def test_every_link_has_one_heading_and_no_sphinx_markup_is_left(page):
    headings = re.findall(r"(?m)^#+ (.*)", page)
    anchors = [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in headings]
    for anchor in set(re.findall(r"\]\(#(.*?)\)", page)):
        assert anchors.count(anchor) == 1, anchor
    assert not re.findall(r"(?m):\w+:`|^:\w+|^\.\. ", page)
