"""`nox` runs the tests, the linters and the docs build. `nox -l` lists the other sessions."""

import shutil
import zipapp
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests", "docs"]

PROJECT = nox.project.load_toml("pyproject.toml")
EVERY_STORE = ".[file,redis,postgresql]"


def install(session: nox.Session, group: str) -> None:
    session.install("-e", EVERY_STORE, *nox.project.dependency_groups(PROJECT, group))


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, strict mypy and import-linter."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    """Run pytest with branch coverage."""
    install(session, "test")
    session.run("pytest", *(session.posargs or ["--cov", "--numprocesses=2"]))


@nox.session
def frameworks(session: nox.Session) -> None:
    """Run real agent frameworks, and the manual's recipes, against a loopback mock."""
    install(session, "frameworks")
    session.run("pytest", *sorted(Path("tests/frameworks").glob("test_*.py")), *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into build/manual, with warnings as errors."""
    install(session, "docs")
    session.run("sphinx-build", "-q", "-W", "-E", "docs", "build/manual")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure each cost as a ratio to a baseline in the same run."""
    install(session, "bench")
    session.run("python", "tests/benchmarks/run.py", *session.posargs)


@nox.session
def pyz(session: nox.Session) -> None:
    """Build dist/failure-policy.pyz, with the dependencies inside."""
    folder = Path(session.create_tmp(), "pyz")
    shutil.rmtree(folder, ignore_errors=True)
    # pip reads markers for the Python that runs it, so name what 3.10 and Windows add.
    needs = [need.partition(";")[0] for need in PROJECT["project"]["dependencies"]]
    pure = "--python-version=3.10 --implementation=py --platform=any --only-binary=:all:".split()
    session.install("--no-compile", f"--target={folder}", *pure, *needs, "exceptiongroup")
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree("src/failure_policy", folder / "failure_policy", ignore=caches)
    shutil.copy("LICENSE", folder / "failure_policy")
    (folder / "__main__.py").write_text("import failure_policy.__main__\n")
    Path("dist").mkdir(exist_ok=True)
    zipapp.create_archive(
        folder, "dist/failure-policy.pyz", "/usr/bin/env python3", compressed=True
    )
