"""Find a secret by the name in front of it.

Every repeat here is bounded, or is consumed once it is scanned, so the time is linear.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .secret_shapes import Span

_NAME = r"""(?ix)
    (?: # These names hold nothing but secrets.
        (?P<sure> pass(?:word|wd|code|[ _-]?phrase) | (?<=[_.-])(?:pass|pwd|pat)(?![a-z])
          | (?<=;)pwd | (?<=;\ )pwd | pwd(?==[^\s;]{1,200};) | (?:store|key|require)pass
          | secret(?:[_-]?key)?(?:_base)? | authorization | mnemonic | seed[ _-]?phrase
          | (?:api|access|priv|private|signing|encryption|master|wallet|subscription|account|admin
              |client|license|app|auth|deploy|deployer|signer|service|session|preshared)[_-]?key
          | (?:(?<=[_-])|api|access|auth|refresh|session|(?<![a-z])id)token
          | token(?=["']:|=|\ :?=\ ["']) | masterauth | (?:bind|root)pw | (?<![a-z])psk
          | (?-i:(?<=[A-Z0-9]_)KEY) | (?<=[?&])(?:key|sig|signature) )
        # These also name tests' results, folders, cache keys, parsers' tokens and the like.
      | (?<![a-z])(?P<short> (?-i:[Pp]ass) | pwd? )
      | token | key | credential | signature | (?:recovery|backup)[ _-]code
      | (?<![a-z])(?:sig|auth|pk|jwt|bearer|pass|seed) )
    (?:[_-]?\d{1,2})? (?P<suffix> s? (?:[_-][a-z0-9]{1,20}){0,3} )
"""
# What a label may add to the name: "(hex)", "[production]", "for user bob".
_NOTE = r"""(?x)
      (?: [`*]{0,2} \ ? [(\[<] [^\r\n"()\[\]<>]{1,80} [)\]>] ){1,2}
    | \ (?:for|of)\ [^\r\n]{1,80}? (?=:\s|\ =)
"""
# What stands between a name and its value.
_LINK = r"""(?ix)
    (?: (?P<assigned>
            (?:["']?\]?|:\ \w{1,12}) [ \t]{0,40} (?:[:?+]=|=>|=(?!=)) [ \t]{0,40}
          | ["']\ ?:\s{0,40}
          # The name is itself a value, beside a field called "value".
          | (?:["'],?|\r?\n) (?:\s{0,40}["']?\w{1,20}["']?[:=]\ ?["']\w{0,20}["'],?){0,2}?
            \s{0,40} ["']?value["']?[:=]\ ?
          # The name is in an element's tag, or is the element before it.
          | (?: ["']?(?:\ [\w:-]{1,20}="[^"<>]{0,40}"){0,3}> | </(?:key|name|t[dh]|dt)> )
            (?: \s{0,40} <(?:string|value|td|dd|code|!\[CDATA\[)(?:(?<=\[)|[^<>]{0,80}>) ){0,2}
            \s{0,40} (?=[^<\s]{1,200}\s{0,40}</) )
      | (?P<listed>
            [`*]{0,2} [ \t.]{0,40} [:\uff1a] \*{0,2}
            (?: (?P<block>\ [>|][+-]?\r?\n) | \ {0,4}\r?\n(?:[ \t]{0,40}-\ )? )? [ \t]{0,40}
          | ["'],\ ? | \((?=["']) | \ ?(?:\.{3,60}|-{1,2}>?|[\u2013\u2014\u2192])[ ]
          | [ \t+]{1,60}(?:(?:provided|given|passed|received|used|value|is|was|set\ to):?\ ){0,2} ))
    # What may open the value: a YAML tag or anchor, SecretStr(, [, b", Bearer.
    (?:(?<=:\ )(?:!!|&)[a-z_-]{1,20}\ (?=[^\s=]{1,200}(?!\S)))?
    (?:(?:\w{1,12}\(|(?P<list>\[\s{0,40})|[bfru$])(?=["']))? (?P<quote>"{3}|'{3}|["'`]?)
    (?:(?:bearer|basic|token|bot|key|api-?key|negotiate|ntlm)\ )?
"""
_QUOTED_VALUE = r"(?:[^\\\r\n{0}]|\\.)+"
_QUOTED_LIST = r"(?:[^\\\r\n{0}]|\\.|{0},\s*{0})+"
_QUOTED_LINES = r"(?s)(?:(?!{0}).)+"
_INDENTED_LINES = r"[^\r\n]+(?:\r?\n{0}[^\r\n]+)*"
_BARE_VALUE = r"""(?x) \[[\d, ]{8,400}\] | \{[^\s"'{}]{1,200}\}(?=;)
    | (?: [^\s"'`&,;\\<] | \\(?![nrt"'\\])
        | [&,;<](?=[^\s="'/]{1,40}(?!\S)) )+  # a separator that no other field follows
"""
# A connection string or a line of settings needs no quotes around a value with spaces.
_SPACED_VALUE = rf"""{_BARE_VALUE} (?: \ [^\s"'=;\#\\]+ (?![^\s"';\\]) )*"""
_JUDGED_LENGTH = 200  # a value that is no secret is scanned again, from the next name in it

# Placeholders, words that say what is wrong with a secret, and a token contract's address.
_NO_VALUE = r"""(?ix) \W{0,3}(?:
      none|null|nil|undefined|true|false|redacted|hidden|required|missing|invalid|expired|revoked
    | empty|unset|denied|failed|incorrect|unauthorized|forbidden|str|string|flag|option|argument
    | yes|no|ok|set|valid|present|value
    )\W{0,3} | \W{1,2} | [*.\s]+ | </?[a-z_ -]+>? | \$\{.* | (?-i:\$[A-Z_]+) | 0x[0-9a-f]{40}
"""
# Prose, identifiers in any style, and small numbers.
_WORDS = r"""(?x) \W* (?:
    (?: (?:[a-z]{1,15}|[A-Z][a-z]{2,15}|I[dns]|O[fn]|[NT]o)(?![a-z])
      | [A-Z]{1,15}(?![A-Za-z]) | (?:API|HTTP|URL|SSL|JWT)(?=[A-Z][a-z])
      | (?<![^\W_])\d{1,5}(?!\w) )
    [\W_]* )*
"""
_LOCATION = r"~?\.{0,2}/[a-z.][\w./-]*:?|[A-Z]:\\.*|\w+://.*|--?[a-z][a-z-]*"
_ENDS_A_VALUE = r"""[ \t]{0,8}(?:[\r\n,;}"']|\\[nr"]|--?[a-z]|\Z)"""
_OPENS_A_LINE = r"(?:^|\n)[ \t\d|>-]*[\w.-]*\Z"  # a parser may number the line that it quotes
_PROSE = r"""(?ix) [^\r\n]{0,200}? (?<![^\s])
    (?:is|was|has|must|should|can(?:not|'t)?|does|not?|too|for|of|please|\w+ed|invalid|missing
      |incorrect|wrong|error|expected|unbound) \b
"""
_SETS_A_NAME = r"""(?:--|define\(["']|\b(?:ENV|[Ss]et[Ee]nv) )[\w-]*$"""


def named_secrets(text: str) -> Iterator[Span]:
    """Where text holds the value of a secret's name."""
    names, position = re.compile(_NAME), 0
    while name := names.search(text, position):
        note = re.compile(_NOTE).match(text, name.end())
        span = _value_of(name, name.end()) or (note and _value_of(name, note.end()))
        position = span[1] if span else name.start() + 1
        if span:
            yield span


def _value_of(name: re.Match[str], position: int) -> Span | None:
    text = name.string
    if not (link := re.compile(_LINK).match(text, position)):
        return None
    values, start = re.compile(_value_pattern(name, link)), link.end()
    value = values.match(text, start, start + _JUDGED_LENGTH)
    if value and _is_secret(name, link, value) and (whole := values.match(text, start)):
        return whole.span()
    return None


def _value_pattern(name: re.Match[str], link: re.Match[str]) -> str:
    if link["block"]:
        return _INDENTED_LINES.format(re.escape(link["listed"].rpartition("\n")[2] or " "))
    if quote := link["quote"]:
        on_one_line = _QUOTED_LIST if link["list"] else _QUOTED_VALUE
        return (_QUOTED_LINES if len(quote) == 3 else on_one_line).format(quote)
    before = _before(name)
    in_a_connection_string = link[0] == "=" and before.rstrip().endswith(";")
    sets = link[0].endswith(" = ") or (link[0] == ": " and name[0].lower().startswith("pass"))
    is_a_setting = sets and name["sure"] and re.search(_OPENS_A_LINE, before)
    if is_a_setting and not re.compile(_PROSE).match(name.string, link.end()):
        return _SPACED_VALUE
    return _SPACED_VALUE if in_a_connection_string else _BARE_VALUE


def _before(name: re.Match[str]) -> str:
    return name.string[max(name.start() - 40, 0) : name.start()]


def _is_secret(name: re.Match[str], link: re.Match[str], found: re.Match[str]) -> bool:
    """The less the name and its punctuation say, the more the value must look like a secret."""
    value, sure = found[0].strip(), name["sure"] and not name["suffix"]
    if _is_no_value(name, value):
        return False
    if sure and (link["assigned"] or link["block"]):
        return True
    if re.fullmatch(_LOCATION, value):
        return False
    if link[0].endswith("\n") and not link["assigned"]:  # that line may be another message
        return looks_random(value)
    if sure:
        return not re.fullmatch(_WORDS, value) or _stands_as_a_value(name, link, found)
    is_labelled = bool(re.search(r"(?i)bearer|[:=]", name[0] + link[0])) and not name["suffix"]
    # PASSWORD_PROD, but also PASSWORD_FIELD
    is_likely = (name["sure"] and link["assigned"]) or (name["short"] and is_labelled)
    if is_likely and not re.fullmatch(_WORDS, value):
        return True
    return looks_random(value) or (is_labelled and len(value) >= 16 and "-" in value)


def label_in(cell: str) -> re.Match[str] | None:
    """The secret's name that a short label ends in, such as "API key (live)"."""
    label = re.sub(_NOTE, "", cell[:_JUDGED_LENGTH]).strip(" :`*\"'")
    if len(label.split()) > 3:
        return None
    names = (name for name in re.finditer(_NAME, label) if name.end() == len(label))
    return next(names, None)


def is_secret_under(label: re.Match[str], value: str, may_be_a_word: bool) -> bool:
    """Whether a table's cell holds the secret that a label names."""
    if " " in value or _is_no_value(label, value) or re.fullmatch(_LOCATION, value):
        return False
    if label["sure"] and not label["suffix"] and not label_in(value):
        return may_be_a_word or not re.fullmatch(_WORDS, value[:_JUDGED_LENGTH])
    return looks_random(value)


def _is_no_value(name: re.Match[str], value: str) -> bool:
    is_count = "token" in name[0].lower() and re.fullmatch(r"\d{1,8}\W?", value)
    return bool(is_count or re.fullmatch(_NO_VALUE, value))


def _stands_as_a_value(name: re.Match[str], link: re.Match[str], word: re.Match[str]) -> bool:
    """Whether a word stands alone after `name:` or `--name`, and is no variable or status."""
    introduced = ":" in link["listed"] or re.search(_SETS_A_NAME, _before(name))
    alone = link["quote"] or re.compile(_ENDS_A_VALUE).match(name.string, word.end())
    return bool(introduced and alone and not re.fullmatch(r"[A-Z_]+\W*|\d{3}", word[0]))


def looks_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9+/]{8,}", value[:_JUDGED_LENGTH])
    return len(value) >= 12 and not all(re.fullmatch(_WORDS + r"\d{0,3}", run) for run in runs)
