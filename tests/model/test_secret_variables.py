"""Which values of an environment are taken for secrets."""

import pytest

from failure_policy._model.redaction import secrets_in

RANDOM = "Hn4Tq8Wz1Ck6Vd3Ys9Bf2Lm7Px5Rg0Ja"
SURE_NAMES = """
    WALLET_PASSWORD PGPASSWORD MYSQL_PWD DB_PASS SSHPASS GH_TOKEN npm_config__authToken dbPassword
    OPENAI_API_KEY API_KEY_2 APIKEY AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE DB_PASSWORD_PROD
    PRIVATE_KEY MNEMONIC KEYSTORE_PASSPHRASE GITHUB_PAT client.secret INPUT_REPO-TOKEN
""".split()


@pytest.mark.parametrize("name", SURE_NAMES)
@pytest.mark.parametrize(
    "value", [RANDOM, f"/k{RANDOM}", "hunter2", "correct-horse-battery", "two words", "xkqzvbtw"]
)
def test_the_value_of_a_secret_s_name_is_a_secret(name, value):
    assert secrets_in({name: f"{value}\r\n", "HOME": "/home/me"}) == (value,)


@pytest.mark.parametrize("name", ["STRIPE_KEY", "DEPLOYER_PK", "REDISCLI_AUTH", "TOKEN_OF_BOT"])
def test_under_a_looser_name_only_a_random_value_is(name):
    assert secrets_in({name: RANDOM}) == (RANDOM,)
    assert secrets_in({name: "bounty-1234"}) == ()


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DATABASE_URL", "postgresql://me:hunter2@db/app", "hunter2"),
        ("CACHE", "redis://:p%40ss-word@cache:6379/0", "p@ss-word"),
        ("CACHE", "redis://:p%40ss-word@cache:6379/0", "p%40ss-word"),
        ("https_proxy", "http://me:a@b#1c@proxy:3128", "a@b#1c"),
        ("DSN", "me:hunter2@tcp(db:3306)/app", "hunter2"),
        ("DSN", "host=db password=hunter2 user=me", "hunter2"),
        ("CONNECTION", "Server=db;Pwd={hunter2};Encrypt=yes", "hunter2"),
        ("RPC_URL", f"https://node.example/?chain=1&apikey={RANDOM}", RANDOM),
        ("AUTHORIZATION", f"Bearer {RANDOM}", RANDOM),
        ("REGISTRY_CREDENTIALS", "me:hunter2", "hunter2"),
        ("WEBHOOK_URL", f"https://chat.example/{RANDOM}", f"https://chat.example/{RANDOM}"),
    ],
)
def test_a_secret_inside_a_value_is_found(name, value, secret):
    assert secret in secrets_in({name: value})


@pytest.mark.parametrize(
    "variable",
    f"""
    PWD=/home/me/{RANDOM} OLDPWD=/tmp PATH=/usr/bin:/bin USE_TOKEN=true API_KEY=1 API_KEY=
    POSTGRES_PASSWORD=postgres DB_PASS=CHANGEME API_KEY=xxxxxxxx API_KEY=${{API_KEY}}
    MAX_OUTPUT_TOKENS=32000 PASSWORD_FILE=db-login SECRET_NAME=prod-db PRIVATE_KEY=~/.ssh/id_rsa
    GOOGLE_APPLICATION_CREDENTIALS=/etc/keys/a1.json CREDENTIALS=keys/service.json
    SSH_AUTH_SOCK=/tmp/ssh-{RANDOM}/agent.7 GIT_AUTHOR_NAME=review-bot GIT_ASKPASS=ask-pass
    GIT_CONFIG_KEY_0=safe.directory ISSUE_KEY=PROJ-1234 CACHE_KEY={RANDOM} PUBLIC_KEY={RANDOM}
    TOKEN_URL=https://login.example/oauth2/token REWARD_TOKEN=0x{"3fa9c1d7" * 5}
    BOUNTY=0x{"3fa9c1d7" * 8} GITHUB_SHA={"3fa9c1d7" * 5} DATABASE_URL=postgres://me:postgres@db
    REGISTRY=http://localhost:4873/@scope/name BYPASS=some-hosts PYTHONHASHSEED=1234567890
    """.split(),
)
def test_an_ordinary_variable_holds_no_secret(variable):
    assert secrets_in(dict([variable.split("=", 1)])) == ()
