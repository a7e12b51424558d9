import re
import subprocess
import sys
from itertools import count

import attrs
import pytest
from support import ROOT, kind

import failure_policy as fp

EXAMPLE = (ROOT / "examples" / "policy.toml").read_text()
RULE = '[[rules]]\nname = "r"\nkind = "transport"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, **how):
        (tmp_path / "policy.toml").write_text(text, **{"encoding": "utf-8", **how})
        return fp.load_policy(tmp_path / "policy.toml")

    return load


def test_a_file_extends_a_preset_with_kinds_wordings_remedies_and_thresholds(load):
    policy = load(EXAMPLE)
    assert (policy.down_after, policy.hold_after) == (1, 3)
    assert kind(stdout="Your tank is empty until 3pm", policy=policy) == "quota_exhausted"
    assert kind("command", stderr="GPU has fallen off the bus", policy=policy).scope == "host"
    assert "vault" in policy.kind("not_authenticated").remedy
    assert policy.kind("quota_exhausted").phrase == "subscription window spent"


def test_a_file_as_people_save_it(load):
    assert load(f"\n\n{EXAMPLE}\n", encoding="utf-8-sig", newline="\r\n") == load(EXAMPLE)
    assert load('Extends = "Fleet"\n[Thresholds]\nProbe-Lease = 5') == fp.FLEET.extend(
        probe_lease=5
    )
    with pytest.raises(ValueError, match="save the file as UTF-8"):
        load(EXAMPLE, encoding="utf-16")


@pytest.mark.parametrize(
    "name", [name for name in attrs.fields_dict(fp.Policy) if name not in ("kinds", "rules")]
)
def test_every_threshold_of_a_policy_can_be_set(load, name):
    default = getattr(fp.REVIEW, name)
    value = not default if isinstance(default, bool) else default + 1
    policy = load(f'extends = "review"\n[thresholds]\n{name} = {str(value).lower()}')
    assert policy == fp.REVIEW.extend(**{name: value})


def test_a_rule_may_have_numbers_as_codes_and_a_remedy_of_its_own(load):
    policy = load(f'extends = "review"\n{RULE}codes = [1113, "reset"]\nremedy = "Plug it in."')
    assert policy.rules == (
        fp.Rule("r", "transport", codes=["1113", "reset"], remedy="Plug it in."),
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("rule = 1", "$: unknown key 'rule'; known: extends"),
        ("thresholds = []", "$.thresholds: must hold keys and values"),
        ("[thresholds]\ndown_afer = 1", "$.thresholds: unknown key 'down_afer'; known: down_after"),
        ("[thresholds]\ndown_after = true", "$.thresholds.down_after: must be a whole number"),
        ("[thresholds]\ndown_after = 1.5", "$.thresholds.down_after: must be a whole number"),
        ('[thresholds]\ndown_after = "2"', "$.thresholds.down_after: must be a whole number"),
        ('[thresholds]\nfailover = "no"', "$.thresholds.failover: must be true or false"),
        ("[thresholds]\nfailover = 0", "$.thresholds.failover: must be true or false"),
        ("[thresholds]\ndown_after = 0", "$.thresholds.down_after: 'down_after' must be >= 1"),
        ("[thresholds]\nprobe_lease = nan", "$.thresholds.probe_lease: must be from 0"),
        ("[thresholds]\nprobes = true\nProbes = false", "$.thresholds: 'probes' is set twice"),
        ("[kinds.transport]", "$.kinds['transport']: this kind is built in"),
        ('[kinds.x]\nscope = "world"', "$.kinds['x']: unknown scope 'world'"),
        ('[kinds.x]\nprovider_down = "no"', "$.kinds['x'].provider_down: must be true or false"),
        ("[kinds]\nx = 1", "$.kinds['x']: must hold keys and values"),
        ('[rules]\nname = "r"', "$.rules: must be an array"),
        ('[[rules]]\nname = "r"', "$.rules[0].kind: is missing"),
        ('[[rules]]\nname = "r"\nknd = "x"', "kind: is missing; $.rules[0]: unknown key 'knd'"),
        ('[[rules]]\nname = "r"\nkind = "quota"', "$.rules[0]: unknown kind 'quota'"),
        (f'{RULE}pattern = "("', "$.rules[0]: the pattern is not"),
        (f'{RULE}pattern = "a"\nexample = "b"', "not match its example"),
        (f'{RULE}codes = "abc"', "$.rules[0].codes: must be an array"),
        (
            f'{RULE}codes = ["a"]\n{RULE}codes = ["a", true]',
            "$.rules[1].codes[1]: must be a string",
        ),
        ('remedies = "x"', "$.remedies: must hold keys and values"),
        ('[remedies]\nquota = "x"', "$.remedies: unknown kind 'quota'"),
        ("[phrases]\ntransport = 1", "$.phrases['transport']: must be a string"),
        ("[remedies", "not TOML"),
        ("x = " + "[" * 5000, "not TOML"),
        ("#" * 2**20, "at most 1 MiB"),
    ],
    ids=count(),
)
def test_a_mistake_is_reported_with_its_key_and_cause(load, text, complaint):
    with pytest.raises(ValueError, match=f"policy.toml: .*{re.escape(complaint)}"):
        load(f'extends = "review"\n{text}')


def test_the_preset_must_be_named(load):
    with pytest.raises(ValueError, match="extends: is missing"):
        load("")
    with pytest.raises(ValueError, match="known: review, guardian, fleet"):
        load('extends = "strict"')


def test_cattrs_is_not_loaded_until_a_file_is_read():
    code = "import sys, failure_policy._cli; sys.exit('cattrs' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
