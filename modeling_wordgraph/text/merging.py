"""Joins the tokenizer of a saved model with that of a new corpus, for fine-tuning."""

import math
from collections import Counter
from dataclasses import asdict
from typing import Any

from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.identifiers import REDACTED, is_identifier
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer


def merge_tokenizers(parent: WordGraphTokenizer, new: WordGraphTokenizer, size: int) -> WordGraphTokenizer:
    """The parent's first `size` tokens keep their ids, and new ones follow. Where spellings differ, `new` decides."""
    tokens, spelling = parent.tokens[:size], asdict(parent.spelling)
    readings = [reading for reading in parent.readings if reading[0] < size]
    if parent.keep_identifiers and not new.keep_identifiers:
        tokens = [f"{REDACTED}\t{index}" if _holds_identifier(token) else token for index, token in enumerate(tokens)]
        readings = [[index, EMPTY if is_identifier(lemma) else lemma, *rest] for index, lemma, *rest in readings]
        spelling = _without_identifiers(spelling)

    # A form that has a token for each tag keeps the parent's, however the new corpus names it.
    column = 2 if new.tag_set == "upos" else 3
    tagged = {(parent.forms[each[0]], each[column]): tokens[each[0]] for each in readings if "\t" in tokens[each[0]]}
    names = [tagged.get((new.forms[each[0]], each[column]), new.tokens[each[0]]) for each in new.readings]
    tokens = list(dict.fromkeys(tokens + names))
    ids = {token: index for index, token in enumerate(tokens)}
    # The new corpus's readings of a word come first. The parent's order stands, and with it the id that a word
    # has whatever its case.
    ranks = {(each[0], each[column]): rank for rank, each in reversed(list(enumerate(readings)))}
    readings = [[ids[name], *each[1:]] for name, each in zip(names, new.readings, strict=True)] + readings
    readings.sort(key=lambda each: ranks.get((each[0], each[column]), math.inf))
    renamed = {new.tokens[each[0]]: name for name, each in reversed(list(zip(names, new.readings, strict=True)))}

    added = asdict(new.spelling)
    added["alternations"] = {
        renamed[token]: {context: [renamed[other] for other in others] for context, others in rules.items()}
        for token, rules in added["alternations"].items()
    }
    contractions = {tuple(each[1:]): each for each in spelling["contractions"] + added["contractions"]}
    spelling = _updated(spelling, added) | {
        "contractions": list(contractions.values()),
        "clitics": sorted({*spelling["clitics"], *added["clitics"]}),
        **_spacing(spelling, added),
    }
    content = {
        "tokens": tokens,
        "readings": _summed(readings),
        "spelling": spelling,
        "added_tokens": [each for each in parent.vocabulary.get("added_tokens", ()) if each["content"] in ids],
    }
    return WordGraphTokenizer(vocabulary=new.vocabulary | content)


def _summed(readings: list[list[Any]]) -> list[list[Any]]:
    counts: Counter[tuple[Any, ...]] = Counter()
    for reading in readings:
        counts[tuple(reading[:5])] += reading[5] if reading[5:] else 1
    return [[*reading, count] for reading, count in counts.items()]


def _spacing(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Weights of two fits do not mix, so the parent's stand, but for words that the new corpus spaces the other way."""
    bias, new_bias = old["join_bias"], new["join_bias"]
    if (bias > 0) != (new_bias > 0):  # only one of the two languages writes spaces
        return {}
    return {"join_bias": bias} | {
        side: old[side]
        | {
            word: round(weight + new_bias - bias, 1)
            for word, weight in new[side].items()
            if (bias > 0) != (new_bias + weight > 0) != (bias + old[side].get(word, 0) > 0)
        }
        for side in ("join_after", "join_before")
    }


def _updated(old: Any, new: Any) -> Any:
    """Joins tables at every depth."""
    if not isinstance(old, dict):
        return new
    return old | {key: _updated(old.get(key), value) for key, value in new.items()}


def _holds_identifier(item: Any) -> bool:
    if isinstance(item, list):
        return any(map(_holds_identifier, item))
    return isinstance(item, str) and is_identifier(item.partition("\t")[0])


def _without_identifiers(table: Any) -> Any:
    if isinstance(table, dict):
        return {key: _without_identifiers(value) for key, value in table.items() if not _holds_identifier(key)}
    return [item for item in table if not _holds_identifier(item)] if isinstance(table, list) else table
