"""What vendors say, as data.

Within one diagnosis the tables are tried from the most specific to the least: `SPECIFIC_CODES`,
`WORDINGS`, the status, `GENERIC_WORDINGS`, `GENERIC_CODES`. Within a table the first rule wins.

Built-in patterns are written in lower case, for text with single spaces and plain apostrophes.
Give every alternative a literal word or two outside any group: `index.py` uses it to skip the
pattern cheaply.
"""

from . import accounts, hosts, requests, services
from .codes import GENERIC_CODES, SPECIFIC_CODES, STATUSES
from .prose import CLOSING_ERROR, LONE_OPENERS, OPENERS, PROSE

# A message about the call may quote anything, and "quota", "limit" and "denied" each occur in
# several kinds. So the rules that take a provider down come last.
WORDINGS = (
    *requests.BAD_ARGUMENTS,
    *hosts.RULES,
    *requests.RULES,
    *services.RULES,
    *accounts.RULES,
    *PROSE,
)
GENERIC_WORDINGS = (*services.GENERIC, *accounts.GENERIC, *requests.GENERIC, *hosts.GENERIC)
# Lines that follow a better diagnosis, and count only where there is none.
TRAILERS = (*services.TRAILERS, *requests.TRAILERS)

__all__ = [
    "CLOSING_ERROR",
    "GENERIC_CODES",
    "GENERIC_WORDINGS",
    "LONE_OPENERS",
    "OPENERS",
    "PROSE",
    "SPECIFIC_CODES",
    "STATUSES",
    "TRAILERS",
    "WORDINGS",
]
