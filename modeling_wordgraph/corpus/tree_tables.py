"""Tables with a tree in each row: in the layout of Universal Dependencies on the Hub, or as `generate` writes them."""

import ast
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from modeling_wordgraph.corpus.documents import Document
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.syntax.conllu import NO_SPACE, parse_blocks
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence

TREE_COLUMNS = {"tokens", "upos", "head", "deprel"}
GENERATED_COLUMNS = {"tokens", "tags", "heads", "relations"}
WORD_COLUMNS = ("lemmas", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
NODE_FIELDS = ("id", "form", "lemma", *WORD_COLUMNS[1:])  # of a multiword token or an empty node
USED_COLUMNS = {"text", "tokens", "mwt", "empty_nodes", *WORD_COLUMNS, *GENERATED_COLUMNS}
WRITTEN_WORD = re.compile(r"\w+['\u2019]?")


def tree_document(place: str, row: dict[str, Any], label: str, need_trees: bool) -> Document:
    """Rewrites the row as CoNLL-U, so that it meets the same checks as a file."""
    if not row.keys() >= TREE_COLUMNS:
        with located(place):
            row = row | _tree_columns(Sentence.from_row(row), str(row.get("text") or ""))
    try:
        lines = [unicodedata.normalize("NFC", line) for line in _lines(row, label)]
    except TypeError, ValueError, LookupError, SyntaxError, AttributeError:
        raise InputError(f"{place}: each column of a tree must be a list with one entry for each token") from None
    block = next(parse_blocks(lines, place, need_trees), None)
    return Document(place=place, block=block, columns={name: row[name] for name in row if name not in USED_COLUMNS})


def _tree_columns(sentence: Sentence, text: str) -> dict[str, Any]:
    columns = {"upos": sentence.upos, "xpos": sentence.xpos, "head": sentence.heads, "deprel": sentence.relations}
    return columns | _spelling(sentence.tokens, text)


def _spelling(tokens: list[str], text: str) -> dict[str, list]:
    """The spaces and the multiword tokens by which the words make the text, if they do."""
    misc: list[str | None] = []
    multiwords = []
    while (start := len(misc)) < len(tokens):
        form, size = tokens[start], 1
        if not _starts_with(text, tokens[start:]):
            if not (written := WRITTEN_WORD.match(text)):
                return {}
            form = written[0]  # it stands for the words up to the one with which the text goes on
            rest = text[len(form) :].lstrip()
            size = next((size for size in range(2, 5) if _starts_with(rest, tokens[start + size :])), 2)
        space = NO_SPACE if text[len(form) :][:1].strip() else None
        multiwords += [{"id": f"{start + 1}-{start + size}", "form": form, "misc": space}] * (size > 1)
        misc += [space] if size == 1 else [None] * size
        text = text[len(form) :].lstrip()
    return {} if text or len(misc) > len(tokens) else {"misc": misc, "mwt": multiwords}


def _starts_with(text: str, tokens: list[str]) -> bool:
    """Whether the text has the first word as it is: "don't" starts with "do", but "des" not with "de" and "les"."""
    if not tokens or not text.startswith(word := tokens[0]):
        return not tokens and not text
    is_cut = word[-1:].isalpha() and text[len(word) :][:1].isalpha()
    return not is_cut or text.startswith("".join(tokens[:2]))


def _lines(row: dict[str, Any], label: str) -> Iterator[str]:
    if identifier := row.get("sent_id") or row.get("idx"):
        yield f"# sent_id = {identifier}"
    if label:
        yield f"# label = {label}"
    blank = [None] * len(row["tokens"])
    words = list(zip(row["tokens"], *(map(_cell, row.get(name) or blank) for name in WORD_COLUMNS), strict=True))
    nodes = [*(row.get("empty_nodes") or ()), *(row.get("mwt") or ())]
    rows = [[_cell(node.get(name)) for name in NODE_FIELDS] for node in nodes]
    number, has_heads = 0, any(word[5] != EMPTY for word in words)
    for place, word in enumerate(words):
        if word[5] != EMPTY or not has_heads:
            number += 1
            rows.append([str(number), *word])
        elif word[2] == EMPTY:
            # Older tables keep range lines without their ids. The range is the words that spell it, or else two.
            following = [later[0] for later in words[place + 1 : place + 6]]
            size = next((size for size in range(2, 6) if "".join(following[:size]) == word[0]), 2)
            rows.append([f"{number + 1}-{number + size}", *word])
    # A range stands before its first word, and an empty node such as 4.1 after word 4.
    yield from map("\t".join, sorted(rows, key=lambda cells: (float(cells[0].partition("-")[0]), "-" not in cells[0])))


def _cell(value: Any) -> str:
    # Older tables hold the repr of a dict, and for DEPS that of a list, whose empty nodes have lost their ids.
    if isinstance(value, str) and value.startswith(("{'", "[('")):
        value = ast.literal_eval(value) if value[0] == "{" else None
    if isinstance(value, dict):
        value = "|".join(f"{key}={item}" for key, item in value.items() if item is not None)
    return EMPTY if value in (None, "", "None") else str(value)
