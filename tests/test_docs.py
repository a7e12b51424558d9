"""The manual's examples run and print what it shows, and its tables and links are current."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict

import pytest
from support import AUTH, ROOT, installed_environment

import failure_policy as fp

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
RECIPES = DOCS / "recipes.md"  # their packages are large, so tests/frameworks runs them
SPENT = (429, {}, '{"error": {"code": "insufficient_quota"}}')
# A text block that directly follows another block is that block's output.
BLOCK = re.compile(r"(?ms)^```(\S*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?")
END = "=== end of block"
RUNNERS = {
    "sh": (["sh", "-ec"], f"echo '{END}'\n"),
    "python": ([sys.executable, "-c"], f"print('{END}', flush=True)\n"),
}
needs_a_shell = pytest.mark.skipif(os.name != "posix", reason="the examples use a POSIX shell")


def text(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    blocks = defaultdict(list)
    for language, code, shown in BLOCK.findall(text(page)):
        blocks[language].append((code, shown))
    return blocks


def run_examples(page, folder, provider):
    """Run a page's blocks, as one program for each language. Returns (shown, printed) pairs."""
    stand_in = folder / "claude"  # first on PATH, so that no real agent is ever run
    stand_in.write_text("#!/bin/sh\necho approve\n")
    stand_in.chmod(0o755)
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    env = {
        "PATH": f"{folder}{os.pathsep}{installed_environment()['PATH']}",
        "PROVIDER_URL": provider.url,
        "SPARE_URL": f"{provider.url}/healthy",
        "APPRISE_URL": provider.url.replace("http", "json"),
        "KEY": "fake-key",
        "PYTHONUTF8": "1",
    }
    outputs = []
    for language, (program, mark) in RUNNERS.items():
        if blocks := blocks_of(page)[language]:
            run = subprocess.run(
                [*program, "".join(code + mark for code, _ in blocks)],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                encoding="utf-8",
                check=True,
            )
            printed = run.stdout.split(f"{END}\n")[:-1]
            outputs += zip((shown for _, shown in blocks), printed, strict=True)
    return [(shown, printed) for shown, printed in outputs if shown]


def without_times(output):
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "TIME", output).strip("\n")


@needs_a_shell
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != RECIPES], ids=lambda page: page.name
)
def test_every_example_runs_and_prints_what_is_shown(page, tmp_path, provider):
    provider.response = SPENT if page.name == "sdks.md" else (200, {}, "{}")
    for shown, printed in run_examples(page, tmp_path, provider):
        assert without_times(printed) == without_times(shown)
    blocks = blocks_of(page)
    assert set(blocks) <= {*RUNNERS, "toml", "bash", "text", "{toctree}"}
    for code, _ in blocks["toml"]:
        (tmp_path / "policy.toml").write_text(code)
        assert fp.load_policy(tmp_path / "policy.toml").rules
    # The README's two set-up commands would run these tests again, so .ci/run runs them.
    assert all(code.startswith("python3 -m venv") for code, _ in blocks["bash"])


def test_every_step_of_the_tutorial_shows_its_output():
    steps = blocks_of(DOCS / "tutorial.md")["python"]
    assert steps and all(shown for _, shown in steps)


@needs_a_shell
def test_a_report_that_apprise_could_not_send_stays_in_the_outbox(tmp_path, provider):
    provider.response, before = (500, {}, "{}"), provider.requests
    run_examples(DOCS / "runbook.md", tmp_path, provider)
    assert provider.requests > before
    cycle = fp.Cycle(fp.open_store(f"sqlite:///{tmp_path}/alerts.db"), "the next")
    assert [report.kind for report in cycle.outbox()] == ["not_authenticated"]


@needs_a_shell
@pytest.mark.parametrize("url", ["sqlite:///guardian.prom", "sqlite:///no/folder.db", "mistyped"])
def test_the_gauges_say_when_the_store_cannot_be_read(url, tmp_path, monkeypatch):
    [recipe] = re.findall(
        r"(?s)import json\n.*?guardian\.prom\", registry\)", text(DOCS / "runbook.md")
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", installed_environment()["PATH"])
    (gauges := tmp_path / "guardian.prom").write_text("guardian_healthy 1.0\n")
    exec(f"{recipe}\nexport({url!r})", {"fp": fp})
    shown = re.findall(r"(?m)^guardian_.*", text(gauges))
    assert shown == ["guardian_healthy 0.0", "guardian_store_readable 0.0"]


def test_every_command_in_the_runbook_can_be_typed(cli):
    commands = re.findall(r"`failure-policy ([^`]+)`", text(DOCS / "runbook.md"))
    for command in commands:  # a parser that refuses its arguments prints its usage
        assert "usage:" not in cli(*shlex.split(command))[2], command
    verbs = {command.split()[0] for command in commands}
    assert verbs >= {"status", "history", "resolve", "redo", "dismiss", "remove", "reset", "purge"}


def test_every_stored_key_and_record_type_is_described(guardian):
    guardian.run(lambda b: (b.consume("x", limit=1), b.step("s", lambda: AUTH)), items=["x"])
    guardian.new_cycle().remove("settled")
    for key in guardian.store.keys(""):
        first, type_ = key.split("/")[0], json.loads(guardian.store.load(key)[0])["type"]
        assert re.search(rf"(?m)^\| `{first}[`/][^|]*\| `{type_}` ", text(DOCS / "stores.md")), key


def test_every_page_is_listed_in_the_readme():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", text(ROOT / "README.md")))
    assert listed == {page.name for page in DOCS.glob("*.md")}


def test_the_tables_are_current():
    tables = runpy.run_path(str(DOCS / "tables.py"))
    assert tables["page"]() == text(tables["PAGE"]), "run docs/tables.py"


def test_every_exported_name_exists_and_is_documented():
    assert all(getattr(fp, name).__doc__ for name in fp.__all__)
    assert not hasattr(fp, "no_such_name")
