"""Find the secrets that nobody supplied: by their shape, or by the name in front of them.

Every repeat here is bounded, or is consumed once it is scanned, so the time is linear.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

Span = tuple[int, int]

_SHAPES = r"""(?x)
    (?<![A-Za-z0-9]) (?:
        (?: (?:sk|xai|csk|pplx|nvapi|tvly|pypi|xapp|xox[a-z]|GOCSPX|gl(?:pat|ptt|rt|dt|cbt|oas))-
          | (?:gsk|gh[opsur]|github_pat|lsv2|pcsk|dckr_[po]at|tgp_v1|do[opr]_v1|whsec|lin_api)_
          | (?:wandb_v1|apify_api|pscale_(?:tkn|pw)|bb_live|rubygems|figd|glc|fm2|cf[ua]t)_
          | (?:sntry[su]|glsa|hvs|ops_eyJ|sb_secret|AGE-SECRET-KEY|tskey|bedrock-api-key)[_.-]
        ) [\w*-]{16,} (?:[.+/][\w-]{8,})* =*
      # Ordinary names can open with these, so a long unbroken run must follow.
      | (?: (?:hf|r8|npm|e2b|fw|rpa|sbp|ntn|jina|nfp|vc[pk]|shp(?:at|ss)|sk|[sr]k_(?:live|test))_
          | (?:secret|rnd|phx|napi|dtn|bkua|CCIPAT)_ | (?:pul|PMAK|NRAK|xkeysib|sq0[a-z]{3})-
          | (?:fc|pa|key|cpk)- | dapi | ABSK | ATATT | LTAI | suiprivkey1 | nsec1 | [xyzt]prv
        ) (?=[A-Za-z0-9]{20}) (?![A-Z]?[a-z]{3,12}(?:[A-Z][a-z]{2,12}){2,9}\b) [\w+/=-]+
      | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{30,} | (?:ya29\.|AQ\.|1//0)[\w.-]{16,}
      | SG\.[\w-]{22}\.[\w-]{20,}                               # SendGrid
      | [0-9a-f]{32}\.[A-Za-z0-9]{16}\b                         # Z.ai
      | [MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}                 # a Discord bot
      | [5KL][1-9A-HJ-NP-Za-km-z]{50,51}\b                      # a Bitcoin wallet
    )
    | (?<!\d)\d{8,10}:AA[\w-]{30,}                              # a Telegram bot
    | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*                # a JSON Web Token
    | \[(?:\s{0,8}\d{1,3},){63}\s{0,8}\d{1,3}\s{0,8}\]          # a Solana wallet
    | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY[A-Z ]{0,6}-----(?s:.*?)(?:-----END\ [A-Z ]{0,40}-----|\Z)
    | (?<=://)[^/\s":@]{0,80}:(?!\d+/)[^\s"]{1,200}(?=@)        # a URL's user and password
    | (?<=://)(?!git@)[^/\s"]+(?=@)                             # a token as a URL's user
"""
# In each of these, the one group that matched is the secret.
_IN_CONTEXT = r"""(?ix)
      (?:hooks\.slack\.com/\w{1,12}|/api/webhooks/\d{1,24}|quiknode\.pro|rpc\.ankr\.com/\w{1,30})
      /([\w/-]{16,})
    | /v[23]/((?=[a-z_-]{0,40}\d)(?=[\w-]{0,40}[a-z0-9]{12})[\w-]{20,})  # a node's key, as a path
    | \b(?:set-)?cookie["']?:\ ?["']?([\w.-]{1,80}=[^\r\n"']+)
    | (?:authorization["']?:\ ?["']?[\w-]{2,20}|\bbasic)\ ((?=[a-z]{0,40}[\d+=])[\w+/=.-]{16,})
    | auth=?\(["'][^"']{1,80}["'],\ ?["']([^"']+)               # auth=("user", "password")
    | (?<![\w-])(?:-u|--user)["']?[ =,]{1,2}["']?[^\s:"']{0,80}:((?!\d+\b)[^\s"']+)
    | \b(?:(?:docker|podman|registry|az|oc)\W{1,4}login|sshpass|mysql\w{0,5})\b
      [^\r\n]{0,120}?[ "']-p(?:["']?,?\ ["']?)?([^\s"']+)
    | (?:mnemonic|seed|phrase|recovery[ _-]words)[^\r\n:="']{0,24}?[\s:="'\[]{1,12}
      ((?:(?:\d\d?\W{1,2})?[a-z]{3,8}[\s,"']{1,12}){10,23}(?:\d\d?\W{1,2})?[a-z]{3,8})(?![\w=:])
"""
# A wallet's key has the shape of a transaction's hash, which an operator needs to see.
_WALLET_KEY = r"(?i)(?:(tx|transaction|hash|block|receipt)\W{1,12})?(?<![a-z0-9])(0x[0-9a-f]{64})\b"

_NAMED = r"""(?ix)
    (?: # These names hold nothing but secrets.
        (?P<sure> pass(?:word|wd|code|[ _-]?phrase) | (?<=[_-])(?:pass|pwd|pat) | (?<=;)pwd
          | (?:store|key)pass
          | secret(?:[_-]?key)?(?:_base)? | authorization | mnemonic | seed[ _-]?phrase
          | (?:api|access|priv|private|signing|encryption|master|wallet|subscription|account|admin
              |client|license|app|auth|deploy|deployer|signer|service|session)[_-]?key
          | (?:(?<=[_-])|api|access|auth|refresh|session|(?<![a-z])id)token
          | token(?=["']:|=|\ :?=\ ["'])
          | (?-i:(?<=[A-Z0-9]_)KEY) | (?<=[?&])(?:key|sig|signature) )
        # These also name cache keys, parsers' tokens and the like.
      | token | key | credential | signature | (?<![a-z])(?:sig|auth|pk|jwt|bearer|pass|pwd|seed) )
    (?:[_-]?\d{1,2})? (?P<suffix> s? (?:[_-][a-z0-9]{1,20}){0,3} )
    (?: (?P<assigned>
            (?:["']?\]?|:\ \w{1,12}) [ \t]{0,40} (?:[:?+]=|=>|=(?!=)) [ \t]{0,40}
          | ["']\ ?:\s{0,40} | >(?=[^<\s]{1,200}</)
          | (?:["'],?|\r?\n) \s{0,40} ["']?value["']?[:=]\ ? )  # the name is itself a value
      | (?P<listed>
            [`*]{0,2} [ \t]{0,40} [:\uff1a] \*{0,2} (?:[ >|-]{0,4}\r?\n(?=\ ))? [ \t]{0,40}
          | ["'],\ ? | \((?=["'])
          | [ \t+]{1,8}(?:(?:provided|given|passed|received|used|value|is|was|set\ to):?\ ){0,2} ))
    # What may open the value: SecretStr(, [, b", Bearer.
    (?:(?:\w{1,12}\(|(?P<list>\[)|[bfru$])(?=["']))? (?:"{2}(?=")|'{2}(?='))? (?P<quote>["'`]?)
    (?:(?:bearer|basic|token|bot|key|api-?key|negotiate|ntlm)\ )?
"""
_QUOTED_VALUE = r"(?:[^\\\r\n{0}]|\\.)+"
_QUOTED_LIST = r"(?:[^\\\r\n{0}]|\\.|{0},\ ?{0})+"
_BARE_VALUE = r"""(?x) \[[\d, ]{8,400}\]
    | (?: [^\s"'`&,;\\<] | \\(?![nrt"'\\])
        | [&,;<](?=[^\s="'/]{1,40}(?!\S)) )+  # a separator that no other field follows
"""
_JUDGED_LENGTH = 200  # a value that is no secret is scanned again, from the next name in it

# Placeholders, words that say what is wrong with a secret, and a token contract's address.
_NO_VALUE = r"""(?ix) \W{0,3}(?:
      none|null|nil|undefined|true|false|redacted|hidden|required|missing|invalid|expired|revoked
    | empty|unset|denied|failed|incorrect|unauthorized|forbidden|str|string|flag|option|argument
    )\W{0,3} | \W{1,2} | [*.\s]+ | </?[a-z_ -]+>? | \$\{.* | (?-i:\$[A-Z_]+) | 0x[0-9a-f]{40}
"""
# Prose, identifiers in any style, and small numbers.
_WORDS = r"""(?x) \W* (?:
    (?: (?:[a-z]{1,15}|[A-Z][a-z]{2,15}|I[dns]|O[fn]|[NT]o)(?![a-z])
      | [A-Z]{1,15}(?![A-Za-z]) | (?:API|HTTP|URL|SSL|JWT)(?=[A-Z][a-z])
      | (?<![^\W_])\d{1,5}(?!\w) )
    [\W_]* )*
"""
_LOCATION = r"~?\.{0,2}/[a-z.][\w./-]*:?|\w+://.*|--?[a-z][a-z-]*"
_ENDS_A_VALUE = r"""[ \t]{0,8}(?:[\r\n,;}"']|\\[nr"]|--?[a-z]|\Z)"""


def find_secrets(text: str) -> Iterator[Span]:
    """Where text holds something that is shaped or named like a secret."""
    yield from (found.span() for found in re.finditer(_SHAPES, text))
    yield from (found.span(found.lastindex or 0) for found in re.finditer(_IN_CONTEXT, text))
    yield from (found.span(2) for found in re.finditer(_WALLET_KEY, text) if not found[1])
    yield from _named_values(text)


def _named_values(text: str) -> Iterator[Span]:
    names, position = re.compile(_NAMED), 0
    while name := names.search(text, position):
        quoted = _QUOTED_LIST if name["list"] else _QUOTED_VALUE
        values = re.compile(quoted.format(name["quote"]) if name["quote"] else _BARE_VALUE)
        start, position = name.end(), name.start() + 1
        value = values.match(text, start, start + _JUDGED_LENGTH)
        if value and _is_secret(name, value) and (whole := values.match(text, start)):
            position = whole.end()
            yield whole.span()


def _is_secret(name: re.Match[str], found: re.Match[str]) -> bool:
    """The less the name and its punctuation say, the more the value must look like a secret."""
    value, sure = found[0], name["sure"] and not name["suffix"]
    is_count = "token" in name[0].lower() and re.fullmatch(r"\d{1,8}\W?", value)
    if is_count or re.fullmatch(_NO_VALUE, value):
        return False
    if sure and name["assigned"]:
        return True
    if re.fullmatch(_LOCATION, value):
        return False
    if sure:
        return not re.fullmatch(_WORDS, value) or _stands_as_a_value(name, found)
    if name["sure"] and name["assigned"]:  # PASSWORD_PROD, but also PASSWORD_FIELD
        return not re.fullmatch(_WORDS, value)
    is_labelled = re.search(r"(?i)bearer|[:=]", name[0]) and not name["suffix"]
    return looks_random(value) or bool(is_labelled and len(value) >= 16 and "-" in value)


def _stands_as_a_value(name: re.Match[str], word: re.Match[str]) -> bool:
    """Whether a word stands alone after `name:` or `--name`, and is no variable or status."""
    before = name.string[max(name.start() - 40, 0) : name.start()]
    introduced = ":" in name["listed"] or re.search(r"--[\w-]*$", before)
    alone = name["quote"] or re.compile(_ENDS_A_VALUE).match(name.string, word.end())
    return bool(introduced and alone and not re.fullmatch(r"[A-Z_]+\W*|\d{3}", word[0]))


def looks_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9+/]{8,}", value)
    return len(value) >= 12 and not all(re.fullmatch(_WORDS + r"\d{0,3}", run) for run in runs)
