"""The manual's examples run, and its tables are current."""

import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from support import ROOT, installed_environment

import failure_policy as fp

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SPENT = (429, {}, '{"error": {"code": "insufficient_quota"}}')


@pytest.mark.skipif(os.name != "posix", reason="the examples use a POSIX shell")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_runs(page, tmp_path, provider):
    stand_in = tmp_path / "claude"  # first on PATH, so that no real agent is ever run
    stand_in.write_text("#!/bin/sh\necho approve\n")
    stand_in.chmod(0o755)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    provider.response = SPENT
    path = f"{tmp_path}{os.pathsep}{installed_environment()['PATH']}"
    env = {"PATH": path, "PROVIDER_URL": provider.url, "KEY": "fake", "PYTHONUTF8": "1"}
    blocks = {}
    for language, code in re.findall(
        r"(?ms)^```(\S*)\n(.*?)^```", page.read_text(encoding="utf-8")
    ):
        blocks[language] = blocks.get(language, "") + code
    for language, program in (("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"])):
        if code := blocks.pop(language, None):
            subprocess.run(
                [*program, code], cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, check=True
            )
    if code := blocks.pop("toml", None):
        (tmp_path / "policy.toml").write_text(code)
        assert fp.load_policy(tmp_path / "policy.toml").rules
    # The README's two set-up commands would run these tests again, so .ci/run runs them.
    assert all(line.startswith("python3 -m venv") for line in blocks.pop("bash", "").splitlines())
    assert set(blocks) <= {"text", "{toctree}", "{eval-rst}"}


def test_the_tables_are_current():
    tables = runpy.run_path(str(ROOT / "docs" / "tables.py"))
    assert tables["page"]() == tables["PAGE"].read_text(encoding="utf-8"), "run docs/tables.py"


def test_every_exported_name_exists_and_is_documented():
    assert all(getattr(fp, name).__doc__ for name in fp.__all__)
    assert not hasattr(fp, "no_such_name")
