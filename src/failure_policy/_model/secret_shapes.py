"""Find the secrets that nobody supplied: by their shape, or by the syntax around them.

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
    | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w.-]*|\Z)         # a JSON Web Token
    | \[(?:\s{0,8}\d{1,3},){63}\s{0,8}\d{1,3}\s{0,8}\]          # a Solana wallet
    | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY[A-Z ]{0,6}-----(?s:.*?)(?:-----END\ [A-Z ]{0,40}-----|\Z)
    | (?<=://)[^/\s":@]{0,80}:(?!\d+/)[^\s"]{1,200}(?=@)        # a URL's user and password
    | (?<=://)(?!git@)[^/\s"]{1,2000}(?=@)                       # a token as a URL's user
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
# Logins in clients' commands, files of settings and drivers' addresses. Again one group matches.
_LOGINS = r"""(?ix)
      \bredis-cli\b [^\r\n]{0,120}? [ "']-a["']?,?\ ["']?([^\s"']+) | \bpass:(?<=\ pass:)([^\s"']+)
    | \b(?:identified(?:\ with\ \w{1,40})?\ by|(?:role|user)\ [^\r\n']{1,60}\ password)
      \ ["']([^"']+)
    | \bmachine\ \S{1,80}\s{1,20}(?:login\ \S{1,80}\s{1,20})?password\ (\S+)          # .netrc
    | (?m:^)[ \t]{0,20}(?:requirepass|masterauth|bindpw|rootpw)[ \t]{1,40}(\S+)
    | (?<![^\s"'])(?![0-9a-f:]{1,39}(?![^\s/]))                                       # .pgpass
      [\w.*-]{1,80}:(?:\d{4,5}|\*):[a-z*][\w-]{0,60}:[\w*.@-]{1,60}:([^\s"']+)
    | \bvalue="([^"]{1,400})"\ (?:key|name)="[\w.:-]{0,40}(?:password|secret|apikey|token)"
      # A driver's login with no scheme. Before a bare host it could be a mail address or a tag.
    | (?<![\w.-])[\w.-]{1,80}:(?!//)([^\s"']{1,200})@(?:(?:tcp[46]?|unix)?\(|/\w)
    | (?<![\w./-])[\w.-]{1,80}[:/](?!/)([^\s"':]{1,200})
      @(?!sha\d)(?://|(?:[a-z][\w.-]{0,80}|[\d.]{7,15})(?::\d{2,5}\b|/[a-z]\w{0,60}(?![\w./-])))
    | (?<=\w[:/])((?=[^\s"'@:/]{0,80}[a-z0-9]{16})(?=[^\s@]{0,80}\d)[^\s"'@:/]{16,200})@[a-z]
    | (?:\boracle:\w{1,8}:|\b(?:sqlplus|expdp|impdp)\ (?:-\w{1,8}\ )?)\w{1,80}/([^\s@]+)
"""
# A wallet's key has the shape of a transaction's hash, which an operator needs to see.
_WALLET_KEY = r"(?i)(?:(tx|transaction|hash|block|receipt)\W{1,12})?(?<![a-z0-9])(0x[0-9a-f]{64})\b"


def shaped_secrets(text: str) -> Iterator[Span]:
    """Where text holds something that is shaped or placed like a secret."""
    yield from (found.span() for found in re.finditer(_SHAPES, text))
    for pattern in (_IN_CONTEXT, _LOGINS):
        yield from (found.span(found.lastindex or 0) for found in re.finditer(pattern, text))
    yield from (found.span(2) for found in re.finditer(_WALLET_KEY, text) if not found[1])
