"""Keep foreign text from acting as markup in a chat message, a comment or a CI log."""

from __future__ import annotations

import json
import re

from .redaction import printable

# These would end a code span, a table cell, or open a Slack mention. No escape works everywhere.
_LOOK_ALIKES = str.maketrans({"`": "'", "|": "\N{BROKEN BAR}", "<": "\N{FULLWIDTH LESS-THAN SIGN}"})
# Slack and Discord find mentions and addresses even in code, so an invisible space splits them.
_SPLIT_AFTER = r"[@#](?=\S)|:(?=[:/])|\](?=[(\[])|(?<=\w)\.(?=[^\W\d]{2})"


def inert(text: str) -> str:
    """Text as one code span, which GitHub, Slack and Discord all show and never act on.

    It holds no mention, link, image, HTML, line break, table break or CI command.
    """
    line = printable(text.strip()).translate(_LOOK_ALIKES)
    return line and "`" + re.sub(_SPLIT_AFTER, "\\g<0>\N{ZERO WIDTH SPACE}", line) + "`"


def json_line(value: object) -> str:
    """One line of JSON in which a CI runner finds no command. It parses to the same value."""
    return json.dumps(value).replace("##", "#\\u0023")
