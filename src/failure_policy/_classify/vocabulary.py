"""Read a wording that no rule knows, by pairing a subject with a state in one clause."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from functools import cache
from itertools import pairwise

from .._model.values import Rule
from .rules import words as tables

_LONGEST = 2000  # characters read; an error states its cause first
_REACH_BACK, _REACH_ON = 7, 5  # words from a state to its subject
_CLAUSE_END = "."
_PUNCTUATION = "()[]{}.,;:!?·—-"
_PLAIN_WORDS = re.compile(r"[a-z]+(?:[_-][a-z]+)*")
_WORDS_IN_CODE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def _by_word(table: Mapping[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in table.items() for word in words.split()}


_SUBJECTS = _by_word(tables.SUBJECTS)
_STATES = _by_word(tables.STATES)
_CODE_WORDS = _by_word(tables.CODE_WORDS)
_HOST_SUBJECTS = {
    word: subject for word, subject in _SUBJECTS.items() if subject in tables.HOST_SUBJECTS.split()
}
_ADJECTIVES = frozenset(tables.ADJECTIVES.split())
_LINKS = frozenset(tables.LINKS.split())
_BARRIERS = frozenset(tables.BARRIERS.split())
_TWO_WORDS = {tuple(term.split("-")): term for term in (*_SUBJECTS, *_STATES) if "-" in term}


def read_text(text: str, kinds: Container[str], *, from_service: bool) -> Rule | None:
    """The closest pair in normalised text, if its kind is among those given."""
    subjects = _SUBJECTS if from_service else _HOST_SUBJECTS
    return _closest(_joined(_words(text[:_LONGEST])), subjects, kinds)


def read_code(code: str, kinds: Container[str]) -> Rule | None:
    """The same for the words of a code such as ``project_spend_limit_exceeded``."""
    words = [word for word in _code_words(code) if word not in ("is", "was", "has", "been")]
    return _closest(_joined(words), _SUBJECTS, kinds, in_code=True)


def read_one_word(code: str) -> Rule | None:
    """What one word says of a code such as ``vector_store_timeout``."""
    words = _code_words(code)
    terms = {*words, *map("-".join, pairwise(words))}
    word = next((word for word in _CODE_WORDS if word in terms), None)
    return Rule(f"words:{word}", _CODE_WORDS[word]) if word else None


def _code_words(code: str) -> list[str]:
    return [word.lower() for word in _WORDS_IN_CODE.findall(code[:100])]


def _words(text: str) -> list[str]:
    """A quoted name, a number or a path stays one word, which the vocabulary does not know."""
    words = []
    for negation in ("n't ", "cannot ", "unable to "):
        text = text.replace(negation, " not ")
    for chunk in text.replace("run out of ", "out of ").replace("ran out of ", "out of ").split():
        if chunk.isalpha():
            words.append(chunk)
            continue
        bare = chunk.strip(_PUNCTUATION).removesuffix("'s")
        if bare.count('"') + bare.count("'") == 1:  # the edge of a quoted sentence
            bare = bare.strip(_PUNCTUATION + "\"'")
        elif bare.startswith("models/"):  # how Google names a model
            bare = "model"
        words += bare.replace("_", "-").split("-") if _PLAIN_WORDS.fullmatch(bare) else [bare]
        if chunk[-1] in ".,;:!?·—":
            words.append(":" if chunk[-1] == ":" else _CLAUSE_END)
    return words


def _joined(words: list[str]) -> list[str]:
    """Words, with those that count as one joined."""
    terms: list[str] = []
    previous = ""
    for word in words:
        if term := _TWO_WORDS.get((previous, word)):
            terms[-1], previous = term, ""
        elif previous != "not" or word not in ("be", "been", "have", "yet"):  # "could not be found"
            terms.append(previous := word)
    return terms


def _closest(
    terms: list[str], subjects: Mapping[str, str], kinds: Container[str], *, in_code: bool = False
) -> Rule | None:
    found = []
    for place, term in enumerate(terms):
        if state := _STATES.get(term):
            for distance, word in _neighbours(terms, place, in_code):
                subject = subjects.get(word, "")
                # `organization_exports_disabled` is about the exports.
                if in_code and distance > 1 and subject in ("account", "key"):
                    continue
                if rule := _pairs().get((subject, state)):
                    # "Invalid params: ..." often only introduces the real cause.
                    found.append((distance + 100 * (rule.kind == "malformed_call"), rule))
                    break
    if not found:
        return None
    least = min(distance for distance, _ in found)
    closest = {rule.kind: rule for distance, rule in found if distance == least}
    kind, rule = closest.popitem()
    return rule if kind in kinds and not closest else None


def _neighbours(terms: list[str], place: int, in_code: bool) -> Iterator[tuple[int, str]]:
    """The words that a state may describe, with their distance: those after it come first."""
    for distance, word in enumerate(terms[place + 1 : place + 1 + _REACH_ON], 1):
        if word == _CLAUSE_END or word in _BARRIERS:
            break
        yield distance, word
    before = terms[max(place - _REACH_BACK, 0) : place][::-1]
    ends_clause = terms[place + 1 : place + 2] in ([], [_CLAUSE_END], [":"])
    if terms[place] in _ADJECTIVES and not (in_code or ends_clause or _LINKS & set(before[:1])):
        return
    for distance, word in enumerate(before, 1):
        if word == _CLAUSE_END:
            break
        yield distance, word


@cache
def _pairs() -> dict[tuple[str, str], Rule]:
    return {
        (subject, state): Rule(f"words:{subject}-{state}", kind)
        for kind, entries in tables.PAIRS.items()
        for subject, *states in map(str.split, entries)
        for state in states
    }
