"""Parses and writes CoNLL-U.

The `conllu` package splits a word that holds two spaces and cannot name the line of a fault, so it
serves in the tests, as a second opinion.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.syntax.sentence import EMPTY, MAX_WORDS, Multiword, Sentence
from modeling_wordgraph.syntax.trees import check_tree

COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
LABEL = re.compile(r"#\s*(?:label|sentiment)\s*=(.*)")
SENT_ID = re.compile(r"#\s*sent_id\s*=(.*)")
RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
NO_SPACE = "SpaceAfter=No"
NUMBERS = [str(number) for number in range(MAX_WORDS + 2)]


class Block(NamedTuple):
    """A sentence, with the lines that it was read from. They also hold comments, DEPS, MISC and empty nodes."""

    sentence: Sentence
    lines: list[list[str]]  # split at tabs
    start: int  # the line number of the first word

    @property
    def identifier(self) -> str | None:
        """Its `sent_id`."""
        return next((match[1].strip() for line in self.lines if (match := SENT_ID.match(line[0]))), None)


def parse_conllu(lines: Iterable[str], source: str, need_trees: bool = False) -> Iterator[Sentence]:
    return (block.sentence for block in parse_blocks(lines, source, need_trees))


def parse_blocks(lines: Iterable[str], source: str, need_trees: bool = False) -> Iterator[Block]:
    """Yields checked sentences. Empty nodes belong to the enhanced graph, and are no words of theirs."""
    block: list[list[str]] = []
    rows: list[list[str]] = []
    ranges: list[tuple[Multiword, str]] = []
    label, start = "", 0
    declared: list[str] = []  # the columns, if they are not the usual ten
    for number, line in enumerate(chain(lines, [""]), 1):
        row = line.split("\t")
        if declared and line.strip() and not line.startswith("#"):
            row = _in_usual_columns(row, declared, f"{source}:{number}")
        if len(row) == 10 and row[0] == NUMBERS[len(rows) + 1] and row[1].strip() and len(rows) < MAX_WORDS:
            start = start if rows or ranges else number
            rows.append(row)
        elif not line.strip():
            if rows or ranges:
                with located(f"{source}:{start}"):
                    sentence = _sentence(rows, ranges, label, need_trees)
                yield Block(sentence, block, start)
                block, rows, ranges, label = [], [], [], ""
            continue
        elif line.startswith("#"):
            if match := LABEL.match(line):
                label = match[1].strip()
            elif match := DECLARED_COLUMNS.match(line):
                declared = match[1].upper().split()
                if not {"ID", "FORM"} <= set(declared):
                    raise InputError(f"{source}:{number}: global.columns must name ID and FORM")
                declared = [] if declared == COLUMNS else declared
                continue
        elif len(row) == 10 and (match := RANGE.fullmatch(row[0])) and row[1].strip():
            start = start if rows or ranges else number
            ranges.append(({"start": int(match[1]) - 1, "end": int(match[2]), "form": row[1]}, row[9]))
        elif len(row) != 10 or not EMPTY_NODE.fullmatch(row[0]):
            raise InputError(f"{source}:{number}: {_fault(row, len(rows) + 1)}")
        block.append(row)


def _in_usual_columns(row: list[str], declared: list[str], place: str) -> list[str]:
    """A row of CoNLL-U Plus. Its own columns move into MISC."""
    if len(row) != len(declared):
        raise InputError(f"{place}: expected the {len(declared)} columns of global.columns, found {len(row)}")
    cells = {name: cell for name, cell in zip(declared, map(str.strip, row), strict=True) if cell != EMPTY}
    misc = [cell if name == "MISC" else f"{name}={cell}" for name, cell in cells.items() if name not in COLUMNS[:-1]]
    return [*(cells.get(name, EMPTY) for name in COLUMNS[:-1]), "|".join(misc) or EMPTY]


def _fault(row: list[str], expected: int) -> str:
    if len(row) != 10:
        return f"expected 10 columns separated by tabs, found {len(row)}"
    if not row[1].strip():
        return "the word is empty"
    if row[0] == NUMBERS[expected]:
        return f"the sentence is longer than {MAX_WORDS} words"
    return f"expected word {expected}, found {row[0][:20]!r}" + "; is a blank line missing?" * (row[0] == "1")


def _cells(column: tuple[str, ...]) -> list[str]:
    cells = list(map(str.strip, column))
    return cells if all(cells) else [cell or EMPTY for cell in cells]


def _space_after(misc: str) -> bool:
    return NO_SPACE not in map(str.strip, misc.split("|"))


def _sentence(rows: list[list[str]], ranges: list[tuple[Multiword, str]], label: str, need_trees: bool) -> Sentence:
    end = 0
    for multiword, _ in ranges:
        if not end <= multiword["start"] < multiword["end"] - 1 < len(rows):
            raise InputError(f"the range {multiword['start'] + 1}-{multiword['end']} does not fit the sentence")
        end = multiword["end"]
    _, *columns, _, misc = zip(*rows, strict=True)
    tokens, lemmas, upos, xpos, feats, heads, relations = map(_cells, columns)
    spaces = [NO_SPACE not in cell or _space_after(cell) for cell in misc]
    sentence = Sentence(tokens=tokens, lemmas=lemmas, upos=upos, xpos=xpos, feats=feats, spaces=spaces, label=label)
    for multiword, cell in ranges:
        inside = [False] * (multiword["end"] - multiword["start"] - 1)
        sentence.spaces[multiword["start"] : multiword["end"]] = [*inside, _space_after(cell)]
        sentence.multiwords.append(multiword)
    if heads.count(EMPTY) == len(heads):
        if need_trees:
            raise InputError("the sentence has no heads, and trees are needed; `wordgraph prepare` parses its words")
        return sentence
    try:
        sentence.heads, sentence.relations = list(map(int, heads)), relations
    except ValueError:
        word = next(word for word, head in enumerate(heads) if not head.isdecimal() or len(head) > 9)
        raise InputError(f"word {word + 1} has head {heads[word][:20]!r}, which is not a word number") from None
    check_tree(sentence.heads)
    return sentence


def format_conllu(sentence: Sentence, identifier: int | str, **comments: object) -> str:
    """One sentence's block, with the blank line that ends it."""
    blank = [EMPTY] * len(sentence.tokens)
    misc = [EMPTY if space else NO_SPACE for space in sentence.spaces]
    heads = [NUMBERS[head] for head in sentence.heads] or blank
    ranges = {}
    for multiword in sentence.multiwords:
        start, end = multiword["start"], multiword["end"]
        ranges[start] = "\t".join([f"{start + 1}-{end}", multiword["form"], *[EMPTY] * 7, misc[end - 1]])
        misc[start:end] = blank[start:end]  # the spacing is the whole token's
    columns = (sentence.tokens, sentence.lemmas, sentence.upos, sentence.xpos, sentence.feats, heads)
    rows = zip(NUMBERS[1 : len(blank) + 1], *columns, sentence.relations or blank, blank, misc, strict=True)
    lines = list(map("\t".join, rows))
    for start, line in ranges.items():
        lines[start] = f"{line}\n{lines[start]}"
    header = format_comments({"sent_id": identifier, **comments, **sentence.metadata, "text": sentence.text})
    return header + "\n".join(lines) + "\n\n"


def format_comments(values: dict[str, object]) -> str:
    return "".join(f"# {name} = {value}\n" for name, value in values.items())


def format_block(block: Block, identifier: int) -> str:
    """The block as it was read, with a `sent_id`, a `text` and the sentence's annotation wherever it had none."""
    sentence = block.sentence
    columns: tuple[list, ...] = (
        sentence.lemmas,
        sentence.upos,
        sentence.xpos,
        sentence.feats,
        sentence.heads,
        sentence.relations,
    )
    comments, rows = [], []
    for row in block.lines:
        if row[0].startswith("#"):
            comments.append("\t".join(row).rstrip())
            continue
        cells = _cells(tuple(row))
        if row[0].isdecimal():
            if sentence.heads and cells[6] == EMPTY:
                cells[7] = EMPTY  # a new head needs its own relation
            for place, column in enumerate(columns, 2):
                if column and cells[place] == EMPTY:
                    cells[place] = str(column[int(row[0]) - 1])
        rows.append("\t".join(cells))
    present = {comment[1:].partition("=")[0].strip() for comment in comments}
    needed = {"sent_id": identifier, "text": sentence.text}
    comments += [f"# {name} = {value}" for name, value in needed.items() if name not in present]
    return "\n".join(comments + rows) + "\n\n"
