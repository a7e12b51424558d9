"""Write api.md from the code: python docs/api.py"""

import ast
import inspect
import re
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import attrs

import failure_policy as fp
from failure_policy import testing
from failure_policy._storage.shipped import ShippedStore

PAGE = Path(__file__).with_name("api.md")
WIDTH = 88
INTRODUCTION = """# API

<!-- Written by docs/api.py from the docstrings. Change those, then run it. -->

Import these names from `failure_policy`, and the last group from `failure_policy.testing`. Those of
[the four primitives](primitives.md) are also in their own modules. Only
`ShippedStore` cannot be imported: `open_store` returns one. They keep working in every later
release. Modules with a leading underscore are private. Enum members, like kinds, compare equal to
their strings or numbers. A default shown as `...` is computed.
"""
# A name goes to the task that lists it, its module or, failing that, the nearest folder.
# Listed names come first, in this order.
TASKS = {
    "Reading a failure": "read_process read_http read_exception _readers _classify _model",
    "Choosing a policy": "Policy REVIEW GUARDIAN FLEET load_policy Kind Rule",
    "Running a process": "_running.process _classify.watch",
    "Calling whichever provider works": "Failover Unavailable",
    "Deciding what to do next": "_decisions _running",
    "Running a review round": "Round RoundResult _review",
    "Running a Guardian's cycle": "Cycle Subject Answer Pending check_capability _guardian",
    "Following events": "_decisions.events _running.events _history",
    "Judging items": "gate Passed Failed _decisions.gate",
    "Tracking outages": "breaker _storage.breaker",
    "Reporting blockers": "Report Site redact blockers",
    "Limiting attempts": "StoredLedger allowance _storage.ledger",
    "Storing state": "open_store Store ShippedStore _storage",
    "Handling errors": "StateError _model.errors",
    "Testing your own code": "testing",
}
NAMES = {
    **{name: getattr(fp, name) for name in fp.__all__},
    "ShippedStore": ShippedStore,
    **{f"testing.{name}": getattr(testing, name) for name in testing.__all__},
}
MADE_BY_THE_LIBRARY = (fp.Subject, ShippedStore)  # so their constructors are private
SPECIAL_METHODS = ("__call__", "__enter__", "__aenter__", "__iter__")
PRESETS = {name: value for name, value in NAMES.items() if isinstance(value, fp.Policy)}


def assignments() -> dict[str, dict[str, ast.expr]]:
    """By name and module, what each constant or type alias is set to. A value knows neither."""
    package, found = Path(fp.__file__).parent, {}
    for path in sorted(package.rglob("*.py")):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.Assign):
                found.setdefault(ast.unparse(node.targets[0]), {})[module] = node.value
    return found


ASSIGNED = assignments()


def source_of(name: str, user: str) -> tuple[str, ast.expr]:
    """Where the name that a module uses is assigned, and to what. Two modules may share a name."""
    value = getattr(import_module(user), name, None)
    places = ASSIGNED[name].items()
    return max(places, key=lambda place: getattr(import_module(place[0]), name) is value)


def spelled_out(annotation: object, module: str) -> str:
    """A type, with each private alias replaced by what it stands for."""

    def replace(word: re.Match[str]) -> str:
        if word[0] in ASSIGNED and word[0] not in NAMES:
            home, value = source_of(word[0], module)
            if not isinstance(value, ast.Call):  # such as a TypeVar
                return spelled_out(ast.unparse(value), home)
        return word[0]

    return re.sub(r"(?<![\w.'])[A-Z]\w+", replace, str(annotation))


def is_defined(value: object) -> bool:
    return inspect.isfunction(value) or isinstance(value, type)


def task_of(name: str) -> str:
    value = NAMES[name]
    module = value.__module__ if is_defined(value) else source_of(name, "failure_policy")[0]
    path = f"{module.removeprefix('failure_policy.')}."
    tasks = {place: task for task, places in TASKS.items() for place in places.split()}
    if name in tasks:
        return tasks[name]
    return tasks[max((place for place in tasks if path.startswith(f"{place}.")), key=len)]


def members(cls: type) -> dict[str, Any]:
    """The public methods and properties, with those inherited from the library's own classes."""
    return {
        name: member
        for base in reversed(cls.__mro__)
        if base.__module__.startswith("failure_policy.")
        for name, member in vars(base).items()
        if not name.startswith("_") or name in SPECIAL_METHODS
        if inspect.isfunction(member)
        or isinstance(member, (property, cached_property, classmethod, staticmethod))
    }


def link(name: str, label: str = "") -> str:
    return f"[`{label or name}`](#{name.lower().replace('.', '')})"


def reference(target: str, within: str) -> str:
    """A link to a name on this page, or plain code for any other."""
    for name in (f"{within}.{target}", target, f"testing.{target}"):
        owner, _, member = name.rpartition(".")
        if name in NAMES or (inspect.isclass(NAMES.get(owner)) and member in members(NAMES[owner])):
            return link(name, target)
    return f"`{target}`"


def prose(docstring: str | None, within: str) -> str:
    """A docstring as Markdown."""
    text = inspect.cleandoc(docstring or "").replace("``", "`")
    text = re.sub(r"(?m)::$", ":", text)
    text = re.sub(r"(?m)^:param (\S+):", r"- `\1`:", text)
    text = re.sub(r"(?m)^:raises (\S+):", r"- Raises :class:`\1`:", text)
    text = re.sub(r"(?m)^:returns?:", "- Returns:", text)
    return re.sub(
        r":\w+:`~?(?:failure_policy\.)?([^`]+)`", lambda role: reference(role[1], within), text
    )


class Code(str):
    """Text that a signature shows without quotes."""

    __repr__ = str.__str__


def default(value: Any) -> Code:
    """A default as one would write it."""
    if isinstance(value, attrs.Factory):
        return Code(repr(value.factory()) if value.factory in (dict, list) else "...")
    if isinstance(value, Enum):
        return Code(f"{type(value).__name__}.{value.name}")
    if inspect.isroutine(value):
        return Code(value.__name__)
    presets = (name for name, preset in PRESETS.items() if value is preset)
    return Code(next(presets, "..." if " at 0x" in repr(value) else repr(value)))


def signature(opening: str, function: Any, fields: Any = ()) -> str:
    """Code with every parameter, its type and its default. Private fields are left out."""
    found, parameters = inspect.signature(function), []
    by_alias = {field.alias: field for field in fields}
    is_method = "." in function.__qualname__ and not isinstance(function, staticmethod)
    for name, parameter in list(found.parameters.items())[is_method:]:
        field = by_alias.get(name)
        if (field.name if field else name).startswith("_"):
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parameters):
            parameters.append("*")
        if parameter.default is not parameter.empty:
            parameter = parameter.replace(default=default((field or parameter).default))
        if isinstance(parameter.annotation, str):
            parameter = parameter.replace(
                annotation=Code(spelled_out(parameter.annotation, function.__module__))
            )
        parameters.append(str(parameter))
    returns = "" if opening.startswith("class ") else f" -> {return_type(function)}"
    line = f"{opening}({', '.join(parameters)}){returns}"
    if len(line) <= WIDTH:
        return f"`{line}`"
    lines = [f"{opening}("]
    for each in (
        *(f"{parameter}, " for parameter in parameters[:-1]),
        f"{parameters[-1]}){returns}",
    ):
        if len(lines[-1] + each) > WIDTH:
            lines.append("    ")
        lines[-1] += each
    return "\n".join(["```text", *map(str.rstrip, lines), "```"])


def return_type(function: Any) -> str:
    return spelled_out(inspect.signature(function).return_annotation, function.__module__)


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def function_entry(name: str, function: Any, within: str) -> Iterator[str]:
    yield signature("async " * inspect.iscoroutinefunction(function) + name, function)
    yield prose(function.__doc__, within)


def class_entry(name: str, cls: Any) -> Iterator[str]:
    source = inspect.getsource(cls)
    fields = attrs.fields(cls) if attrs.has(cls) else ()
    constructor = cls.__new__ if issubclass(cls, str) else cls.__init__
    is_protocol = getattr(cls, "_is_protocol", False)
    is_plain = not (is_protocol or issubclass(cls, Enum) or cls in MADE_BY_THE_LIBRARY)
    if is_plain and inspect.isfunction(constructor):
        yield signature(f"class {name}", constructor, fields)
    elif is_protocol or issubclass(cls, Exception):
        yield f"`class {name}({', '.join(base.__name__ for base in cls.__bases__)})`"
    yield prose(cls.__doc__, name)
    if issubclass(cls, Enum):
        notes = dict(re.findall(r"(?m)^ +(\w+) = .*#: (.*)", source))
        rows = [[f"`{m.name}`", f"`{m.value!r}`", prose(notes.get(m.name), name)] for m in cls]
        yield table(["Member", "Value", "Meaning"], rows)
    attributes = [field.name for field in fields] + [
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if ast.unparse(node.value) == "self"
    ]
    attributes += vars(cls).get("__annotations__", ())
    if public := [f"`{each}`" for each in dict.fromkeys(attributes) if not each.startswith("_")]:
        yield f"Attributes: {', '.join(public)}."
    for short, member in members(cls).items():
        yield f"#### `{name}.{short}`"
        if getter := getattr(member, "fget", getattr(member, "func", None)):
            yield f"`{return_type(getter)}`. {prose(getter.__doc__, name)}".strip()
        elif inspect.isfunction(member):
            yield from function_entry(short, member, name)
        elif isinstance(member, staticmethod):
            yield from function_entry(f"{name}.{short}", member, name)
        else:
            yield from function_entry(f"{name}.{short}", member.__func__, name)


def entry(name: str) -> Iterator[str]:
    value = NAMES[name]
    yield f"### `{name}`"
    if inspect.isfunction(value):
        yield from function_entry(value.__name__, value, name)
    elif is_defined(value):
        yield from class_entry(name, value)
    elif name in PRESETS:
        usual, own = attrs.asdict(fp.Policy()), attrs.asdict(value)
        changes = ", ".join(f"`{key}={own[key]!r}`" for key in own if own[key] != usual[key])
        yield f"A preset: a {link('Policy')} with {changes or 'every default'}."
    else:
        module, source = source_of(name, "failure_policy")
        yield f"`{name} = {spelled_out(ast.unparse(source), module)}`"


def page() -> str:
    index, parts = [], []
    for task in TASKS:
        names = [name for name in NAMES if task_of(name) == task]
        listed = [name for name in TASKS[task].split() if name in NAMES]
        names.sort(key=lambda name: (not inspect.isfunction(NAMES[name]), name))
        names = list(dict.fromkeys(listed + names))
        if names:
            index.append([task, ", ".join(map(link, names))])
            parts += [f"## {task}", *(part for name in names for part in entry(name) if part)]
    body = "\n\n".join([table(["Task", "Names"], index), *parts])
    body = re.sub(r"(?m)^(#{3,4} .*\n)\n", r"\1", body)  # an entry starts right under its heading
    return f"{INTRODUCTION}\n{body}\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
