"""What vendors say, as data. `matching.py` says in which order the tables are tried.

Within a table the first rule wins. Built-in patterns are written in lower case, for text with
single spaces and plain apostrophes, and match from the start of a word. Give every alternative a
literal word outside any group: `index.py` uses it to skip the pattern cheaply.

Before you add a phrase, see whether one more word in `words.py` would do.
"""

from . import accounts, hosts, limits, requests, services
from .codes import GENERIC_CODES, SPECIFIC_CODES, STATUSES, WRAPPER_CODES
from .prose import CLOSING_ERROR, LONE_OPENERS, OPENERS, PROSE

# Messages that mean one thing, whatever the status. One about the call may quote anything, and
# "quota", "limit" and "denied" each occur in several kinds. So the account's rules come last.
KNOWN = (
    *requests.USAGE,
    *hosts.KNOWN,
    *requests.KNOWN,
    *limits.KNOWN,
    *services.KNOWN,
    *accounts.KNOWN,
    *(rule for rule in PROSE if rule.kind.names_cause),
)
# Phrases that count only where the status allows their kind.
LOOSE = (*requests.LOOSE, *limits.LOOSE, *services.LOOSE, *accounts.LOOSE, *hosts.LOOSE)
# What a tool says of many causes. It counts only where the same message says nothing better.
WRAPPERS = (*accounts.WRAPPERS, *services.WRAPPERS, *requests.WRAPPERS)
# Lines that follow a better diagnosis, and count only where there is none.
TRAILERS = (*services.TRAILERS, *requests.TRAILERS)

ALL = tuple(dict.fromkeys((*KNOWN, *PROSE, *LOOSE, *WRAPPERS, *TRAILERS)))

__all__ = [
    "ALL",
    "CLOSING_ERROR",
    "GENERIC_CODES",
    "KNOWN",
    "LONE_OPENERS",
    "LOOSE",
    "OPENERS",
    "PROSE",
    "SPECIFIC_CODES",
    "STATUSES",
    "TRAILERS",
    "WRAPPERS",
    "WRAPPER_CODES",
]
