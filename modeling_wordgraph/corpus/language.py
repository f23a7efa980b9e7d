"""Notices text that plainly is not in a pipeline's language, since a parser would give it trees all the same."""

import pkgutil
import re
from functools import cache
from typing import Any

lazy import spacy.lang

from modeling_wordgraph.errors import InputError

SAMPLE_CHARACTERS = 20_000
WORD = re.compile(r"(?<!\S)[(\"“«¿¡]?([^\W\d_]+)(?=[.,;:!?)\"”»]*(?:\s|$)|['\u2019])")  # not a part of a URL or of code
LAST_WORDS = re.compile(r"\w \w+[.!?](?:\s|$)")


def check_language(text: str, nlp: Any, pipeline: str) -> None:
    """Goes by the commonest words of each language, which make up nearly half of its running text."""
    own = nlp.Defaults.stop_words
    words = [word for word in WORD.findall(text) if word == word.lower()]  # a name can come from any language
    familiar = sum(word in own for word in words)
    if not own or familiar > 0.25 * len(words):
        return
    language = _other_language(words, own, familiar)
    if language or _other_script(text, own) or (familiar < 0.1 * len(words) and _unknown_prose(text, words, nlp)):
        guess = f"looks like the language {language!r}" if language else "is in another language"
        raise InputError(
            f"the text {guess}, and the spaCy pipeline {pipeline} is for {nlp.lang!r}; name another with --spacy "
            f"(blank:{language or 'xx'} only splits words), parse the text into CoNLL-U with another tool, "
            "or insist with --any-language"
        )


def _other_language(words: list[str], own: set[str], familiar: int) -> str | None:
    """The language whose common words are several, frequent, and more so than the pipeline's own."""
    unfamiliar = [word for word in words if word not in own and len(word) > 1]
    found = {code: [word for word in unfamiliar if word in common] for code, common in _stop_words().items()}
    code = max(found, key=lambda code: len(found[code]))
    plain = len(set(found[code])) >= 4 and len(found[code]) >= max(0.12 * len(words), 2 * familiar)
    return code if plain else None


def _other_script(text: str, own: set[str]) -> bool:
    alphabet, letters = set("".join(own)), list(filter(str.isalpha, text.lower()))
    return len(letters) >= 20 and sum(letter in alphabet for letter in letters) < 0.2 * len(letters)


def _unknown_prose(text: str, words: list[str], nlp: Any) -> bool:
    """Whole sentences, unlike a list of terms, made of words that the pipeline never met in training."""
    different = set(words)
    known = sum(word in nlp.vocab.strings for word in different)
    return len(different) >= 15 and known < 0.25 * len(different) and len(LAST_WORDS.findall(text)) >= 2


@cache
def _stop_words() -> dict[str, set[str]]:
    codes = [module.name for module in pkgutil.iter_modules(spacy.lang.__path__) if module.ispkg]
    return {code: spacy.util.get_lang_class(code).Defaults.stop_words for code in codes}
