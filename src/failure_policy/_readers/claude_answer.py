"""The whole answer in Claude Code's events, of which the result may hold only the last part."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from .streams import Json, as_dict, as_list, as_text, join_blocks, text_of

# The CLI also speaks as the user to pass on a hook's objection, after which the model starts anew.
_ASKS_TO_RESUME = r"(?i)\A(?!stop hook).*(?:token limit|resume|continue)|\A\Z"


def answer_of(result: Json, last_first: Iterable[Json]) -> str:
    """The answer of a result, given the events before it."""
    if result.get("structured_output") is not None:  # --json-schema
        return json.dumps(result["structured_output"], ensure_ascii=False)
    stated = as_text(result.get("result"))
    if not stated.strip() or result.get("stop_reason") == "tool_use":
        return ""
    turns = [
        event
        for event in last_first
        if event.get("type") in ("assistant", "user") and not event.get("parent_tool_use_id")
    ]
    whole = _last_reply(turns)
    if not whole:  # so the stated text may be what the model said before a tool call
        earlier = (_text(turn) for turn in turns if turn["type"] == "assistant")
        has_call = any(map(_calls_a_tool, turns))
        return "" if has_call and next(filter(None, earlier), "") == stated else stated
    words, stated_words = ("".join(text.split()) for text in (whole, stated))
    return whole if words != stated_words and words.endswith(stated_words) else stated


def _last_reply(last_first: list[Json]) -> str:
    """Each block is an event. A reply that a token limit cut off goes on in the next message."""
    messages: list[list[str]] = [[]]
    message_id = None
    for turn in last_first:
        id_ = as_dict(turn.get("message")).get("id")
        if turn["type"] == "user":
            if not (turn.get("isSynthetic") and re.match(_ASKS_TO_RESUME, _text(turn))):
                break
            messages.append([])
        elif _calls_a_tool(turn) or (messages[-1] and id_ != message_id):
            break
        elif not turn.get("error"):
            messages[-1].append(_text(turn))
            message_id = id_
    return "".join(join_blocks(reversed(blocks)) for blocks in reversed(messages))


def _text(turn: Json) -> str:
    return text_of(as_dict(turn.get("message")).get("content"))


def _calls_a_tool(turn: Json) -> bool:
    blocks = as_list(as_dict(turn.get("message")).get("content"))
    return any(as_dict(block).get("type") == "tool_use" for block in blocks)
