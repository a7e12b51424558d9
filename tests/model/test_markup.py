import json
import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from failure_policy._model.markup import inert, json_line
from failure_policy._model.redaction import printable

MARKS = [
    *"@everyone <!channel> <@U1> #12 ![x](https://a.example/p.png) [x][y] www.a.example".split(),
    *"<img> ` ``` | \\ ** ::error:: ##[error] ##vso[task.complete] # : a".split(),
    *(" ", "\n", "\r", "\u2028", "\x1b[2J"),
]
hostile = st.lists(st.sampled_from(MARKS), min_size=1, max_size=8).map("".join).filter(str.strip)
CI_COMMAND = re.compile(r"(?m)^\s*::|##\w*\[")


@given(hostile)
def test_inert_text_renders_as_one_code_span_in_one_table_cell(text):
    tokens = MarkdownIt("gfm-like").parse(f"| a | b |\n|-|-|\n| {inert(text)} | end |")
    *_, cell, last = (token for token in tokens if token.type == "inline")
    assert [child.type for child in cell.children] == ["code_inline"]
    assert last.content == "end"


@given(hostile)
def test_inert_text_holds_nothing_that_a_chat_or_a_runner_finds_even_in_code(text):
    assert not re.search(r"<|[@#]\w|://|\w\.[a-z]{2}", inert(text))
    assert not CI_COMMAND.search(inert(text))


def test_ordinary_words_stay_as_they_are():
    assert inert("Error 429: wait 2.5s (9 > 8)") == "`Error 429: wait 2.5s (9 > 8)`"
    assert inert(" \n") == ""
    assert printable("std::vector # 3") == "std::vector # 3"


@given(hostile)
def test_a_printed_line_holds_no_ci_command(text):
    assert not CI_COMMAND.search(printable(text))
    assert not CI_COMMAND.search(json_line({"id": text}))
    assert json.loads(json_line({"id": text})) == {"id": text}
