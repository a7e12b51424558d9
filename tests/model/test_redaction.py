import base64
import html
import json
import re
from datetime import datetime, timezone
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import failure_policy as fp
from failure_policy._model import redaction
from failure_policy._model.redaction import excerpt

RANDOM = "Hn4Tq8Wz1Ck6Vd3Ys9Bf2Lm7Px5Rg0Ja"
HEX = "3fa9c1d7" * 8
SEED = "apple brick cable dance eagle fabric giant habit icon jacket kite lemon"


def b64(text, encode=base64.b64encode):
    return encode(text.encode()).decode()


ENCODINGS = {
    "none": str,
    "url": quote,
    "form": quote_plus,
    "url twice": lambda text: quote(quote(text, safe="")),
    "json": json.dumps,
    "json with escaped slashes": lambda text: json.dumps(text).replace("/", "\\/"),
    "json in a repr": lambda text: repr(json.dumps(text)),
    "bytes": lambda text: repr(text.encode()),
    "ascii": ascii,
    "html": html.escape,
}
NAMED = """
    API_KEY={} | API_KEY="{}" | export OPENAI_API_KEY='{}' | Client(api_key='{}') | api_key = "{}"
    | PRIVATE_KEY={} | AWS_SECRET_ACCESS_KEY={} | DB_PASS={} | STRIPE_KEY={} | API_KEY_2={}
    | password: {} | "apiKey": "{}" | 'client_secret':'{}' | :password => "{}" | token := "{}"
    | os.environ["GH_TOKEN"] = "{}" | api_key=SecretStr('{}') | <Password>{}</Password>
    | --private-key {} | --api-key={} | ['cast', '--private-key', '{}'] | --password {} --verbose
    | curl -u me:{} | docker login -u me -p {} | mysql -u root -p{} | Server=a;Pwd={};
    | Authorization: token {} | authorization: Basic {} | "Authorization": "Bearer {}"
    | x-api-key: {} | Cookie: a=b; session={} | /v1?access_token={}&page=2 | _authToken={}
    | postgres://me:{}@db/name | https://me:a@b/{}@host | api_key: str = "{}"
    | {{"name": "API_KEY", "value": "{}"}} | 'authorization': ['Bearer {}']
    | "api_key" : "{}" | Password      : {} | api_key             = "{}" | API_KEY ?= {}
    | api_key=r"{}" | API_KEY='''{}''' | <input name="password" value="{}"> | auth=("me", "{}")
    | name: API_KEY\n  value: {} | private_key: >-\n  {} | password=["a", "{}"] | storepass={}
"""
LOOSELY_NAMED = """
    Incorrect API key provided: {} | the token {} has expired | Invalid key '{}' | Bearer {}
    | (b'x-api-key', b'{}') | ?key={} | &sig={} | "auth": "{}" | private key is {} | PK={}
    | with url: /v3/{} | https://hooks.slack.com/services/T0/B0/{} | /api/webhooks/123/{}
    | "api_keys": ["{}"] | API_KEY_OPENAI={} | pwd={} | **API key:** {} | API_KEY is set to {}
    | setApiKey("{}") | WALLET_SEED={} | Authorization: OAuth {} | Basic {} | API_KEY=<{}>
"""
# One to a line, since some hold bars. These hide any value, even a plain word.
LAYOUTS = r"""
    Password (for user bob) = {}
    "Password [admin]": "{}"
    **Password** (admin) (old): {}
    Password for 'https://bob@example.com': {}
    Password.........: {}
    | Password | {} |
    password | {}
    ┃ Secret (live)   ┃ `{}` ┃
    | user | password |\n|---|---|\n| ann | x1 |\n| bob | {} |
    usename | passwd\r\n--------+-------\r\n bob    | {}
    <th>Password</th> <td><code>{}</code></td>
    me:{}@tcp(db:3306)/app
    dial "me:{}@unix(/tmp/mysql.sock)/app"
    me:{}@/app
    me:{}@db:3306/app
    me/{}@//db:1521/orcl
    jdbc:oracle:thin:me/{}@orcl
    Driver={{ODBC}}; Uid=me; PWD={{x;{}}};
    Pwd={};Server=db
    Server=db;Password=two {};Uid=me
    redis-cli -h cache -a {} ping
    machine example.com\n  login me\n  password {}
    db.example.com:5432:app:me:{}
    requirepass {}
    psk="{}"
    db.pass={}
    ENV DB_PASSWORD {}
    define('DB_PASSWORD', '{}');
    CREATE USER me IDENTIFIED BY '{}';
    ALTER ROLE me WITH LOGIN PASSWORD '{}';
    <key>password</key>\n<string>{}</string>
    <property name="db.password">{}</property>
    <password type="plain">\n  <![CDATA[{}]]>\n</password>
    <add value="{}" key="ApiKey"/>
    {{"Name": "DB_PASSWORD", "Type": "SecureString", "Value": "{}"}}
    password = two {}
    3 |   passphrase: correct {} battery
    password: !!str {}
    password: |\n  first\n  {}\nuser: me
    password = '''\nfirst\n{}\n'''
"""
LOOSE_LAYOUTS = r"""
    Private Key (hex): {}
    Secret key (shown once, keep it safe): {}
    Token (read-only) {}
    API key for project acme: {}
    API key -> {}
    Password:\n{}
    API_KEY                         {}
    | API key | {} | active |
    │ DB_PASSWORD │ string │ {} │
    +----+-------+\n| id | token |\n+----+-------+\n| 1  | {} |
    NAME   TOKEN\nci     {}
    token\tuser\n{}\tme
    Access key ID,Secret access key\nabc,{}
    "password","{}"
    me:{}@db.example.com
    passwords:\n  - {}
    api_keys = [\n  "a-first-one-1234",\n  "{}",\n]
"""
ORDINARY_LAYOUTS = r"""
    Invalid API key (status 401): please log in again
    invalid password (attempt 2): try again
    password: must be at least 8 characters
    Enter password:\nAborted
    failed to get access token: oauth2: cannot fetch token
    | DB_PASSWORD | unset |\n| S3_BUCKET | set |\n| HOME | set |
    | user | password | email |
    | input tokens | 1234567 |
    {"class":"auth","ok":false,"uuid":"0bc90063-bd8e-4bc2-9e2b-c74d0eb98981"}
    --- PASS: TestLogin2 (0.01s)
    denied for serviceAccount:123456789012-compute@developer.example.com
    mailto:me@example.com npm:left-pad@1.3.0 actions/checkout@v4 git@example.com:me/app.git
    library/ubuntu:22.04@sha256:12345abc
    app.py:1234:5:error:bad 2001:4860:ab:cd:8888
    <password></password><user>bob</user>
"""
PREFIXES = """
    sk- sk-ant-oat01- sk-or-v1- xai- csk- pplx- nvapi- tvly- gsk_ ghp_ ghs_ github_pat_ glpat-
    xoxb- xapp- hf_ r8_ npm_ pypi- e2b_ fw_ lsv2_pt_ pcsk_ dckr_pat_ sk_live_ whsec_ AIza ya29.
    GOCSPX- ABSK hvs. xprv 123456789:AA wandb_v1_ secret_ PMAK-
""".split()
ORDINARY = """
    Missing bearer or basic authentication. | Failed to refresh token: 401. | Key limit exceeded
    | SyntaxError: Unexpected token: '}' | KeyError: 'name' | max_tokens=4096 | primary_key=True
    | sorted(rows, key=len) | {"key": "title"} | api_key=None | password: required
    | Missing API key: OPENAI_API_KEY | api_key: Field required | GH_TOKEN: unbound variable
    | --api-key is required | usage: x --token TOKEN [--password PASSWORD] | --token <token>
    | password authentication failed for user "me" | token: refresh_token_expired
    | no such key: /etc/ssl/private/server.key | required fields: ['password', 'email']
    | secret "db-login" not found | PWD=/home/me | ssh://git@example.com/a.git
    | http://localhost:4873/@scope/name | docker run -u 1000:1000 image | npm_config_registry
    | request req_011CTx8Wz1Ck6Vd3Ys9Bf2Lm failed | claude-3-7-sonnet-20250219
    | task-runner-for-builds | token: InvalidAPIKeyError
    | signature: transfer(address,uint256) | failed to get token: AuthenticationRequiredError
    | /v2/library/ubuntu/manifests/latest | Authorization: Bearer <token> | 100%25 of C:\\new\\token
    | invalid mnemonic: expected 12 words | API_KEY=${API_KEY} | login failed: bad password
    | input_token=512 | "token": {"a": 1} | gh auth login -p https | TOKEN_URL=https://a.example/t1
    | total_tokens=1234567 | invalid api_key value: expected a string | basic text-embedding-3-small
    | seed=42 | token: '</s>'
"""


def samples(table):
    return [sample.strip() for sample in table.split("|")]


def lines(table):
    escapes = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}
    return [
        re.sub(r"\\[nrt]", lambda found: escapes[found[0]], line.strip())
        for line in table.strip().splitlines()
    ]


def assert_removed(secret, text):
    for name, encode in ENCODINGS.items():
        if name != "form":  # there, only a supplied value can tell a space from a plus
            assert secret not in fp.redact(encode(f"failed:\n{text}\n")), name


@pytest.mark.parametrize("context", samples(NAMED) + lines(LAYOUTS))
@pytest.mark.parametrize("secret", [RANDOM, "hunter2", "swordfish"])
def test_whatever_a_secret_name_holds_is_removed(context, secret):
    assert_removed(secret, context.format(secret))


@pytest.mark.parametrize("context", samples(LOOSELY_NAMED) + lines(LOOSE_LAYOUTS))
def test_a_random_value_is_removed_after_a_looser_name(context):
    assert_removed(RANDOM, context.format(RANDOM))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_vendors_token_is_removed_wherever_it_stands(prefix):
    token = prefix + RANDOM
    assert_removed(RANDOM, token)
    assert RANDOM not in fp.redact(f"\x1b[31m{token}\x1b[0m")
    assert fp.redact(f"sent {b64('me:' + token)} twice") == "sent [redacted] twice"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"bad signer 0x{HEX}.", "bad signer [redacted]."),
        (f"private key: {HEX}", "private key: [redacted]"),
        (f"keypair {list(range(64))}", "keypair [redacted]"),
        (f"MNEMONIC={SEED}\nNEXT=1", "MNEMONIC=[redacted]\nNEXT=1"),
        (f"Invalid seed phrase: {SEED}.", "Invalid seed phrase: [redacted]."),
        (f"--mnemonic '{SEED}' -v", "--mnemonic '[redacted]' -v"),
        (f"recovery phrase {SEED.split()}", "recovery phrase ['[redacted]']"),
        ('password="two words \\" more" user=me', 'password="[redacted]" user=me'),
        ("password=a&b;c user=me", "password=[redacted] user=me"),
        ("pwd=a-made-up-passcode", "pwd=[redacted]"),
        ("token: |\n  a-made-up-passcode\nuser: me", "token: |\n  [redacted]\nuser: me"),
        ("Bearer a-made-up-passcode", "Bearer [redacted]"),
        ("PASSWORD_OLD=hunter2 PASSWORD_FIELD=pw", "PASSWORD_OLD=[redacted] PASSWORD_FIELD=pw"),
        ("?token=abc&page=2", "?token=[redacted]&page=2"),
        ("a -----BEGIN EC PRIVATE KEY-----\nAAAA\nBBBB", "a [redacted]"),
    ],
)
def test_the_whole_secret_goes_and_its_surroundings_stay(text, expected):
    assert fp.redact(text) == expected == fp.redact(expected)


@pytest.mark.parametrize(
    "text",
    [
        *samples(ORDINARY),
        *lines(ORDINARY_LAYOUTS),
        f"transaction 0x{HEX} is pending",
        f"image@sha256:{HEX}",
        f"token: 0x{HEX[:40]}",
    ],
)
def test_an_ordinary_error_is_left_alone(text):
    assert fp.redact(text, [RANDOM]) == text


awkward = st.text("aZ9 +/%\\\"'&<=é\n😀", max_size=6)


@given(awkward, awkward, st.sampled_from(sorted(ENCODINGS)))
def test_a_supplied_secret_is_removed_however_it_is_escaped(first, second, encoding):
    secret = f"QQQQ{first}WWWW{second}XXXX"
    shown = fp.redact(ENCODINGS[encoding](f"before {secret} after"), [secret])
    assert not {"Q", "W", "X"} & set(shown)
    assert "before" in shown
    assert "after" in shown


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("before", ["", "a", "ab", "a" * 50])
@pytest.mark.parametrize("secret", ["s3cr", "é???>>> long, with a space"])
def test_a_supplied_secret_is_removed_from_base64_at_any_alignment(encode, before, secret):
    encoded = b64(before + secret, encode).strip()
    assert fp.redact(f"sent {encoded}.", [secret]) == "sent [redacted]."
    assert fp.redact(f"sent x{encoded}.", [secret]) == "sent [redacted]."


def test_a_supplied_wallet_key_is_removed_without_its_prefix_and_in_either_case():
    assert fp.redact(f"{HEX} {HEX.upper()}", [f"0x{HEX}"]) == "[redacted] [redacted]"


def test_the_short_lines_of_a_supplied_file_are_not_secrets():
    assert fp.redact("{} line-two", ["{\n  line-two\n}"]) == "{} [redacted]"


pieces = st.sampled_from(
    ["key", "=", "%", "\\", "u", "d800", "&#", ";", "'", "\x1b[m", "\ud800", "\n"]
)
anything = st.lists(pieces | st.text(max_size=4), max_size=30).map("".join)


@given(anything, anything)
def test_nothing_raises_and_no_supplied_secret_is_left(text, secret):
    assert "PLANTED" not in fp.redact(f"{text}PLANTED{secret}{text}", [f"PLANTED{secret}"])


LONG_SECRET = "QZ/é " * 900
CUT_SECRETS = {
    "a token": (f"ghp_{'QZ' * 18}", []),
    "a URL's password": (f"https://me:{'QZ' * 90}@host", []),
    "a long web token": (f"eyJ{'QZ' * 9}.{'QZ' * 9000}.QZQZ", []),
    "a long key": (f"-----BEGIN PRIVATE KEY-----{' QZ' * 9000}", []),
    "a long supplied one": (quote(quote(LONG_SECRET)), [LONG_SECRET]),
}


@pytest.mark.parametrize("name", CUT_SECRETS)
@settings(max_examples=15)
@given(st.integers(3800, 4010) | st.integers(6400, 6510))
def test_no_cut_shows_a_part_of_a_secret(name, place):
    text, secrets = CUT_SECRETS[name]
    shrinking = f"password={'x' * (place - 10)} "  # so that what follows it comes into view
    assert "Q" not in excerpt(f"{shrinking}{text} {'and more ' * 1000}", secrets)


def test_only_the_start_of_a_huge_text_is_read(monkeypatch):
    read = []
    monkeypatch.setattr(redaction, "shaped_secrets", lambda text: read.append(len(text)) or ())
    assert excerpt(" " * 10_000 + "an error " * 10**6) == ("an error " * 111) + "…"
    assert 0 < max(read) < 10_000


def test_a_text_that_was_not_read_to_its_end_says_so():
    assert excerpt(f"password={'x' * 9000} and more") == "password=[redacted]…"


@pytest.mark.parametrize(
    ("failure", "line"),
    [
        (fp.Failure("no_verdict"), "no_verdict"),
        (
            fp.Failure("not_authenticated", status=401, detail=f"Refused\r\n  API_KEY={RANDOM}"),
            "not_authenticated (status 401): Refused API_KEY=[redacted]",
        ),
        (
            fp.Failure("quota_exhausted", resets_at=datetime(2026, 8, 13, tzinfo=timezone.utc)),
            "quota_exhausted (resets 2026-08-13T00:00:00Z)",
        ),
        (fp.Failure("transport", detail="\x1b[2J ##[error]"), r"transport: \x1b[2J ##\x5berror]"),
        (fp.Failure("transport", detail="lost " * 999), "transport: " + "lost " * 59 + "lost…"),
    ],
)
def test_a_failure_prints_as_one_redacted_line(failure, line):
    assert str(failure) == line
