"""Closes the brackets and quotes of grown trees.

A mark's partner belongs at the far edge of its head's subtree, so it is added there. Where that would break the bounds
on the length, or enclose nothing, the mark is dropped. A request of one exact length bans these marks from the start.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.network import Network
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.syntax.trees import dependents
from modeling_wordgraph.text.pairs import ALL_MARKS, APOSTROPHES
from modeling_wordgraph.text.tokenizer import private_id

Row = dict[str, list]  # the columns of one sentence


class Mark(NamedTuple):
    pair: int
    opens: bool
    closes: bool
    partner: int  # its id, or 0 if the model cannot write it
    partner_tag: int | None  # if that is not the mark's own
    relations: frozenset[int] | None  # under which it is one of a pair, if not under all


def marks_of(config: WordGraphConfig, network: Network) -> dict[int, Mark]:
    """By id. A backbone writes a mark under one of two private ids, and can write any."""
    marks: dict[int, Mark] = {}
    punctuation = frozenset(index for index, name in enumerate(config.relation_names) if name == "punct")
    for number, (*forms, opening, closing) in enumerate(config.paired_marks or ()):
        ids, tags = [opening, closing], [None, None]
        if config.tag_set == "xpos" and opening and closing and opening != closing:
            tags = network.lexicon.tag_counts(network.roles.new_tensor([opening[0], closing[0]])).argmax(1).tolist()
        if config.backbone:
            ids = [[private_id(form + "\t"), private_id(form)] for form in forms]
        for own, other in ((0, 1), (1, 0)):
            mark = Mark(
                pair=number,
                opens=forms[own] == forms[0],
                closes=forms[own] == forms[1],
                partner=ids[other][0] if ids[other] else 0,
                partner_tag=tags[other],
                relations=punctuation if forms[own] in APOSTROPHES else None,
            )
            marks |= dict.fromkeys(ids[own], mark)
    return marks


def close_pairs(
    output: GeneratedSentences, specifications: list[Specification], marks: dict[int, Mark], given: Callable[[], Tensor]
) -> GeneratedSentences:
    """`marks` are by id. The words that `given` points out are the user's, and are left as they are."""
    words = output.sequences
    is_mark = torch.isin(words, words.new_tensor(list(marks)))
    if is_mark.any():
        is_mark &= ~given()
    if not (rows := is_mark.any(1).nonzero()[:, 0].tolist()):
        return output
    columns, mended = {name: column[rows].tolist() for name, column in output.items()}, {}
    columns["is_mark"] = is_mark[rows].tolist()
    for number, (row, length) in enumerate(zip(rows, words[rows].count_nonzero(1).tolist(), strict=True)):
        own, request = {name: column[number][:length] for name, column in columns.items()}, specifications[row]
        is_given = any(node.form in ALL_MARKS for node in (*request.keywords, *request.pattern))
        if not is_given and _unpaired(own, marks):
            mended[row] = _mended(own, marks, request)
    if not mended:
        return output
    width = max(words.shape[1], *(len(own["heads"]) for own in mended.values()))
    result: dict[str, Any] = {
        name: torch.nn.functional.pad(column, (0, width - words.shape[1])) for name, column in output.items()
    }
    for name, column in result.items():
        column[list(mended)] = column.new_tensor([(own[name] + [0] * width)[:width] for own in mended.values()])
    return GeneratedSentences(**result)


def _unpaired(row: Row, marks: dict[int, Mark]) -> list[int]:
    """The places of the marks that close nothing, and then of those that stay open."""
    strays: list[int] = []
    stack: list[int] = []
    for place, word in enumerate(row["sequences"]):
        if row["is_mark"][place] and (
            (mark := marks[word]).relations is None or row["relations"][place] in mark.relations
        ):
            if mark.closes and stack and marks[row["sequences"][stack[-1]]].pair == mark.pair:
                stack.pop()
            else:
                (stack if mark.opens else strays).append(place)
    return strays + stack[::-1]


def _mended(row: Row, marks: dict[int, Mark], request: Specification) -> Row:
    tied = {node.written for node in (*request.keywords, *request.anchors) if node.follows}
    while unpaired := _unpaired(row, marks):
        better = (
            each
            for place in unpaired
            for each in _remedies(row, place, marks[row["sequences"][place]], tied)
            if request.shortest <= len(each["heads"]) <= request.longest and len(_unpaired(each, marks)) < len(unpaired)
        )
        if (mended := next(better, None)) is None:
            break
        row = mended
    return row


def _remedies(row: Row, place: int, mark: Mark, tied: set[int]) -> Iterator[Row]:
    """From the best to the last resort. Nothing may come before a `tied` word."""
    head = row["heads"][place] or place + 1
    opens = mark.opens and (not mark.closes or place + 1 < head)
    children, subtree = dependents(row["heads"]), [head]
    for word in subtree:
        subtree += children[word]
    start, end, is_root = min(subtree) - 1, max(subtree), not row["heads"][head - 1]
    if is_root and end in children[head] and not children[end] and row["relations"][end - 1] == row["relations"][place]:
        end -= 1  # before the final mark
    at = end if opens else start
    has_room = bool(mark.partner) and tied.isdisjoint(row["sequences"][at : at + 1])
    if has_room and (end > place + 1 if opens else start < place and not is_root):
        yield _with_partner(row, place, mark, at, head)
    if len(row["heads"]) > 1:
        yield _without(row, place, children[place + 1])
    if has_room:
        yield _with_partner(row, place, mark, at, head)
    if mark.partner:
        yield _with_partner(row, place, mark, place + opens, place + 1)


def _with_partner(row: Row, place: int, mark: Mark, at: int, head: int) -> Row:
    new = {name: column[place] for name, column in row.items()} | {"sequences": mark.partner, "heads": head}
    new |= {"scores": 0.0, "analyses": 0} | ({} if mark.partner_tag is None else {"tags": mark.partner_tag})
    row = {name: [*column[:at], new[name], *column[at:]] for name, column in row.items()}
    return row | {"heads": [each + (each > at) for each in row["heads"]]}


def _without(row: Row, place: int, children: list[int]) -> Row:
    """Its dependents go to its head, or under the first of them if it was the root."""
    heads = list(row["heads"])
    heir = heads[place] or children[0]
    for child in children:
        heads[child - 1] = heir * (child != heir)
    relations = [row["relations"][word if head else row["heads"].index(0)] for word, head in enumerate(heads)]
    row = row | {"heads": [each - (each > place + 1) for each in heads], "relations": relations}
    return {name: column[:place] + column[place + 1 :] for name, column in row.items()}
