"""The command line says which tool it is, and which format it asks for."""

import shlex

import pytest

from failure_policy._readers.command_lines import tool_and_format


def read(line, tool=None, format=None):
    return " ".join(tool_and_format(shlex.split(line), tool, format))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("claude -p Hi", "claude text"),
        ("/opt/bin/claude --print --output-format=json", "claude json"),
        ("'C:\\npm\\Claude.CMD' -cp Hi", "claude text"),
        ("claude --output-format stream-json --verbose", "claude stream-json"),
        ("claude -p --output-format json --output-format text", "claude text"),
        ("claude -p -- --output-format=json", "claude text"),
        ("claude -p --append-system-prompt --output-format=json", "claude text"),
        ("claude -p 'why is --output-format json slow?'", "claude text"),
        ("claude -p update", "claude text"),
        ("codex exec -o last.txt Hi", "codex text"),
        ("codex -c model=x -p work e --json", "codex stream-json"),
        ("codex exec resume --last --experimental-json", "codex stream-json"),
        ("gemini Hi", "gemini text"),
        ("gemini -yo json -p mcp", "gemini json"),
        ("gemini -p -o stream-json", "gemini stream-json"),
        ("qwen -o=json Hi", "qwen json"),
        ("opencode run --format json Hi", "opencode json"),
        ("opencode run --format default Hi", "opencode text"),
        ("pi --mode json Hi", "pi json"),
        ("aider --message=Hi", "aider text"),
        ("cline --json Hi", "cline stream-json"),
        ("copilot -p Hi --output-format json", "copilot json"),
        ("cursor-agent -p --output-format json", "cursor json"),
        ("droid exec -o json Hi", "droid json"),
        ("kiro-cli chat --no-interactive Hi", "kiro text"),
        ("timeout -s KILL 15m env A=b pi --mode json", "pi json"),
        ("npx -y @openai/codex@latest exec --json", "codex stream-json"),
    ],
)
def test_a_headless_run_is_read_as_its_flags_ask(line, expected):
    assert read(line) == expected


@pytest.mark.parametrize(
    "line",
    [
        "claude --version",
        "claude -p --help",
        "claude mcp add tool run -p 80",
        "codex logout",
        "codex mcp list --json",
        "codex -p exec login",
        "gemini -v",
        "gemini extensions list -o json",
        "gemini --list-sessions",
        "opencode session list --format json",
        "pi --mode rpc",
        "copilot deploy",
        "echo claude -p",
        "timeout 5 echo claude -p",
        "env",
    ],
)
def test_anything_else_is_a_plain_command(line):
    assert read(line) == "command text"


def test_a_stated_tool_has_its_flags_read_behind_a_wrapper():
    assert read("ssh -o json host gemini -p Hi", "gemini") == "gemini text"
    assert read("docker run image claude -p --output-format json", "claude") == "claude json"
    assert read("./review.sh --json", "codex") == "codex stream-json"
    assert read("./review.sh", "codex", "json") == "codex json"
    assert read("claude -p --output-format json", "command") == "command text"


def test_a_stated_format_must_agree_with_the_flags():
    assert read("codex exec --json", format="json") == "codex json"
    with pytest.raises(ValueError, match="the flags ask claude for stream-json"):
        read("claude -p --output-format stream-json", format="json")
