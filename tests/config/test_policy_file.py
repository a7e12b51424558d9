import re

import pytest
from support import ROOT, kind

import failure_policy as fp

EXAMPLE = (ROOT / "examples" / "policy.toml").read_text()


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
    ("text", "complaint"),
    [
        ("rule = 1", "unknown key 'rule'; known: extends"),
        ("[thresholds]\ndown_afer = 1", "thresholds: unknown key 'down_afer'"),
        ("[thresholds]\ndown_after = true", "thresholds: down_after: must be a whole number"),
        ("[thresholds]\ndown_after = 0", "thresholds: 'down_after' must be >= 1"),
        ("[thresholds]\nprobe_lease = nan", "thresholds: probe_lease: must be from 0"),
        ("[kinds.transport]", "kinds.transport: this kind is built in"),
        ('[kinds.x]\nscope = "world"', "kinds.x: unknown scope 'world'"),
        ("[kinds]\nx = 1", "kinds.x: must be a table"),
        ('[[rules]]\nname = "r"', "rules[1]: kind: is missing"),
        ('[[rules]]\nname = "r"\nkind = "quota"', "rules[1]: kind: unknown kind 'quota'"),
        (
            '[[rules]]\nname = "r"\nkind = "transport"\npattern = "("',
            "rules[1]: the pattern is not",
        ),
        (
            '[[rules]]\nname="r"\nkind="transport"\npattern="a"\nexample="b"',
            "not match its example",
        ),
        ('[remedies]\nquota = "x"', "remedies: unknown kind 'quota'"),
        ("[remedies", "not TOML"),
        ("#" * 2**20, "at most 1 MiB"),
    ],
    ids=range(15),
)
def test_a_mistake_is_reported_with_its_key_and_cause(load, text, complaint):
    with pytest.raises(ValueError, match=f"policy.toml: .*{re.escape(complaint)}"):
        load(f'extends = "review"\n{text}')


def test_the_preset_must_be_named(load):
    with pytest.raises(ValueError, match="extends: is missing"):
        load("")
    with pytest.raises(ValueError, match="known: review, guardian, fleet"):
        load('extends = "strict"')
