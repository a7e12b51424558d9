import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

import failure_policy as fp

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


def assert_removed(secret, text):
    for name, encode in ENCODINGS.items():
        if name != "form":  # there, only a supplied value can tell a space from a plus
            assert secret not in fp.redact(encode(f"failed:\n{text}\n")), name


@pytest.mark.parametrize("context", samples(NAMED))
@pytest.mark.parametrize("secret", [RANDOM, "hunter2", "swordfish"])
def test_whatever_a_secret_name_holds_is_removed(context, secret):
    assert_removed(secret, context.format(secret))


@pytest.mark.parametrize("context", samples(LOOSELY_NAMED))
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
