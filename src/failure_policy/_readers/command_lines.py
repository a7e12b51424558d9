"""Which agent CLI a command line runs, and which output format it asks for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .process import find_reader, format_names


class Syntax(NamedTuple):
    """As much of a CLI's options as decides how to read it. Each field lists words.

    :param program: Its name, then those of its packages.
    :param headless: The options or subcommands that put a prompt to a model. With none listed,
        it does so whenever it has no terminal.
    :param format_options: Options whose value is the format.
    :param json_flags: Options that ask for JSON Lines and take no value.
    :param with_value: Other options whose value could be taken for an option or a subcommand.
    :param other_commands: Subcommands that ask no model.
    """

    program: str
    headless: str = ""
    format_options: str = ""
    json_flags: str = ""
    with_value: str = ""
    other_commands: str = ""


_LIKE_GEMINI = Syntax(
    "gemini gemini-cli",
    format_options="-o --output-format --outputFormat",
    with_value="-p --prompt -i --prompt-interactive -m --model -e --extensions --system-prompt",
    other_commands="mcp extensions extension skills skill hooks hook gemma auth channel serve",
)
SYNTAX = {
    "claude": Syntax(
        "claude claude-code",
        "-p --print",
        "--output-format",
        with_value="--system-prompt --append-system-prompt --model --agent -n --name",
        other_commands="mcp plugin plugins auth config doctor install update upgrade setup-token",
    ),
    "codex": Syntax(
        "codex",
        "exec e review",
        json_flags="--json --experimental-json",
        with_value="""
            -c --config -m --model -p --profile -s --sandbox -a --ask-for-approval -C --cd -i
            --image --enable --disable --add-dir --local-provider -o --output-last-message
        """,
    ),
    "gemini": _LIKE_GEMINI,
    "qwen": _LIKE_GEMINI._replace(program="qwen qwen-code"),
    "opencode": Syntax(
        "opencode opencode-ai",
        "run",
        "--format",
        with_value="--log-level -m --model --agent --title",
    ),
    "pi": Syntax(
        "pi pi-coding-agent",
        "-p --print",
        "--mode",
        with_value="--system-prompt --append-system-prompt --model --provider",
        other_commands="install remove uninstall update list config",
    ),
    "aider": Syntax("aider aider-chat", "-m --message --msg -f --message-file"),
    "cline": Syntax(
        "cline",
        json_flags="--json",
        with_value="-s --system -m --model",
        other_commands="""
            auth config connect dashboard dev doctor history h hook hub kanban mcp plugin schedule
            skill update version
        """,
    ),
    "copilot": Syntax("copilot", "-p --prompt", "--output-format", with_value="-p --prompt"),
    "cursor": Syntax("cursor-agent", "-p --print", "--output-format"),
    "droid": Syntax("droid", "exec", "-o --output-format"),
    "kiro": Syntax("kiro-cli", "chat"),
}
_TOOL_OF = {name: tool for tool, syntax in SYNTAX.items() for name in syntax.program.split()}
_ASKS_NO_MODEL = re.compile(r"-h|--help|--version|--list-[a-z]+|--delete-session")
# Programs that run the rest of their command line, and what may stand before it.
_LAUNCHERS = frozenset("env timeout nice nohup stdbuf time npx bunx uvx".split())
_LAUNCHERS_OWN = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?|[A-Z_\d]+", re.DOTALL)


def tool_and_format(argv: Sequence[str], tool: str | None, format: str | None) -> tuple[str, str]:
    """Fill in what the caller left out. Raise ValueError for a format that the flags contradict."""
    tool = tool or _tool_in(argv, is_agent=format not in (None, "text"))
    asked = _format_in(_own_arguments(argv, tool), SYNTAX[tool]) if tool in SYNTAX else None
    if asked not in format_names(tool):
        asked = None
    format = format or asked or "text"
    if find_reader(tool, format) is not find_reader(tool, asked or format):
        raise ValueError(f"the format is given as {format}, but the flags ask {tool} for {asked}")
    return tool, format


def _tool_in(argv: Sequence[str], *, is_agent: bool) -> str:
    program, *arguments = argv
    while arguments and _name(program) in _LAUNCHERS:
        program, *arguments = arguments
        while arguments and _LAUNCHERS_OWN.fullmatch(program):
            program, *arguments = arguments
    tool = _TOOL_OF.get(_name(program))
    if tool is None or not (is_agent or _asks_a_model(arguments, SYNTAX[tool])):
        return "command"
    format = _format_in(arguments, SYNTAX[tool]) or "text"
    return tool if format in format_names(tool) else "command"


def _own_arguments(argv: Sequence[str], tool: str) -> Sequence[str]:
    """What follows the tool's name. A wrapper that does not name it may pass everything on."""
    places = (place for place, word in enumerate(argv) if _TOOL_OF.get(_name(word)) == tool)
    return argv[next(places, 0) + 1 :]


def _asks_a_model(arguments: Sequence[str], syntax: Syntax) -> bool:
    names = [name for name, _ in _parse(arguments, syntax)]
    options = {name for name in names if name.startswith("-")}
    command = next((name for name in names if name not in options), None)
    headless = syntax.headless.split()
    if any(map(_ASKS_NO_MODEL.fullmatch, options)) or names in (["-v"], ["-V"]):
        return False
    if headless and not headless[0].startswith("-"):
        return command in headless
    if names and names[0] in syntax.other_commands.split():
        return False
    return not headless or not options.isdisjoint((*headless, *syntax.format_options.split()))


def _format_in(arguments: Sequence[str], syntax: Syntax) -> str | None:
    format = None
    for name, value in _parse(arguments, syntax):
        if name in syntax.format_options.split():
            format = "text" if value == "default" else value
        elif name in syntax.json_flags.split():
            format = "stream-json"
    return format


def _parse(arguments: Sequence[str], syntax: Syntax) -> Iterator[tuple[str, str]]:
    """Each option with its value, and each other word, up to `--`."""
    with_value = f"{syntax.with_value} {syntax.format_options}".split()
    words = list(reversed(arguments))
    while words and (word := words.pop()) != "--":
        name, equals, value = word.partition("=") if word.startswith("-") else (word, "", "")
        if re.fullmatch(r"-[a-zA-Z]{2,4}", name):  # -cp is -c -p
            yield from ((f"-{letter}", "") for letter in name[1:-1])
            name = f"-{name[-1]}"
        # In `gemini -p -o json`, the prompt comes last or on stdin.
        if name in with_value and not equals and words and words[-1] not in with_value:
            value = words.pop()
        yield name, value


def _name(program: str) -> str:
    """A program's name, less its folder, its Windows suffix and a package's version."""
    name = program.replace("\\", "/").rpartition("/")[2].partition("@")[0]
    return re.sub(r"\.(?:exe|cmd|bat)$", "", name.lower())
