"""What one pass over a treebank counts, for the vocabulary and for each table of its spelling."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.casing import Casing, learn_capitals
from modeling_wordgraph.text.identifiers import REDACTED
from modeling_wordgraph.text.spacing import Boundaries
from modeling_wordgraph.text.spelling import FINAL_MARKS, START, first_word, spacing_keys
from modeling_wordgraph.text.tokenizer import SPECIAL_TOKENS

Word = tuple[str, str]  # the form in lower case, and a tag


class MultiwordUse(NamedTuple):
    before: str  # the word before it, or START
    form: str
    words: tuple[str, ...]
    tags: tuple[str, ...]


class CorpusCounts:
    """Words are counted as they are written, and put in lower case once the corpus has shown how."""

    def __init__(self, sentences: Iterable[Sentence], tag_set: str) -> None:
        readings: Counter[tuple[str, ...]] = Counter()
        first_words: Counter[tuple[str, str]] = Counter()
        bigrams: Counter[tuple[str, str, str, bool]] = Counter()
        multiwords: Counter[MultiwordUse] = Counter()
        self.relations: set[str] = set()
        self.labels: set[str] = set()
        self.restarts: Counter[tuple[str, str, str]] = Counter()  # a final mark, and the form and tag after it
        for sentence in sentences:
            tokens, tags = sentence.tokens, getattr(sentence, tag_set)
            readings.update(
                zip(tokens, tags, sentence.lemmas, sentence.upos, sentence.xpos, sentence.feats, strict=True)
            )
            first = first_word(tokens)
            first_words[tokens[first], tags[first]] += 1
            if not FINAL_MARKS.isdisjoint(tokens[:-1]):
                after = zip(tokens, map(composed, tokens[1:]), tags[1:], strict=False)
                self.restarts.update(
                    each
                    for each, space in zip(after, sentence.spaces, strict=False)
                    if space and each[0] in FINAL_MARKS
                )
            bigrams.update(_bigrams(sentence, tags))
            for multiword in sentence.multiwords:
                span = slice(multiword["start"], multiword["end"])
                before = tokens[span.start - 1] if span.start else START
                multiwords[MultiwordUse(before, multiword["form"], tuple(tokens[span]), tuple(tags[span]))] += 1
            self.relations.update(sentence.relations)
            self.labels.add(sentence.label)

        self.casing = Casing(learn_capitals({composed(reading[0]) for reading in readings}))
        self.lower = lower = cache(lambda form: self.casing.lower(composed(form)))

        self.forms: defaultdict[Word, Counter[str]] = defaultdict(Counter)  # each word's casings
        self.columns: defaultdict[Word, Counter[tuple[str, ...]]] = defaultdict(Counter)  # lemma, UPOS, XPOS, FEATS
        for (form, tag, *columns), count in readings.items():
            if form not in SPECIAL_TOKENS:  # some corpora come with "<unk>" in place of rare words
                self.forms[lower(form), tag][composed(form)] += count
                self.columns[lower(form), tag][tuple(columns)] += count

        self.first_words: Counter[tuple[str, str]] = Counter()  # by form as written, and tag
        for (form, tag), count in first_words.items():
            self.first_words[composed(form), tag] += count

        self.boundaries: Boundaries = Counter()
        self.followers: defaultdict[Word, Counter[str]] = defaultdict(Counter)
        for (left, tag, right, space), count in bigrams.items():
            left, right = lower(left), lower(right)
            if not left == right == REDACTED:
                self.boundaries[left, right, space] += count
            if right != REDACTED and right not in SPECIAL_TOKENS:
                self.followers[left, tag][right.partition("\t")[0]] += count

        self.multiwords: Counter[MultiwordUse] = Counter()
        for (before, form, words, tags), count in multiwords.items():
            self.multiwords[MultiwordUse(lower(before), lower(form), tuple(map(lower, words)), tags)] += count

    def usual_forms(self) -> dict[Word, str]:
        """Each word's casing away from the start of a sentence, where a capital proves nothing. Most frequent first."""
        firsts, ends = self.first_words.copy(), self.sentence_ends()
        for (mark, form, tag), count in self.restarts.items():
            firsts[form, tag] += count * (mark in ends)
        inner = {
            word: forms - Counter({form: firsts[form, word[1]] for form in forms}) for word, forms in self.forms.items()
        }
        capitals: Counter[str] = Counter()  # above 0 for the tags whose words mostly have one, such as names
        for (_, tag), forms in inner.items():
            for form in forms:
                capitals[tag] += 1 if form[0].isupper() else -1

        def usual(word: Word) -> str:
            form = (inner[word] or self.forms[word]).most_common(1)[0][0]
            is_name = (
                capitals[word[1]] > 0 or word[1] in ("PROPN", "NNP") or (form == "I" and word[1] in ("PRON", "PRP"))
            )
            return word[0] if not inner[word] and self.casing.is_capitalised(form) and not is_name else form

        return {word: usual(word) for word in sorted(inner, key=lambda word: -self.forms[word].total())}

    def sentence_ends(self) -> list[str]:
        """The marks that a capital mostly follows, if one utterance in fifty or more has several sentences."""
        votes: Counter[str] = Counter()
        for (mark, form, _), count in self.restarts.items():
            votes[mark] += count * (form[0].isupper() - form[0].islower())
        return sorted(+votes) if 50 * (+votes).total() >= self.first_words.total() else []

    def opens_with_capitals(self) -> bool:
        votes = (count * (form[0].isupper() - form[0].islower()) for (form, _), count in self.first_words.items())
        return sum(votes) > 0


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _bigrams(sentence: Sentence, tags: list[str]) -> Iterator[tuple[str, str, str, bool]]:
    """Each word with its tag, the next word, and whether a space parts them."""
    keys = spacing_keys(sentence.tokens)
    bigrams = zip(keys, tags, keys[1:], sentence.spaces, strict=False)
    # "du" says nothing of how "de" and "le" are spaced, but "don't" does of "do" and "n't".
    respelled = {
        place
        for multiword in sentence.multiwords
        if multiword["form"].lower() != "".join(sentence.tokens[multiword["start"] : multiword["end"]]).lower()
        for place in range(multiword["start"], multiword["end"] - 1)
    }
    return (bigram for place, bigram in enumerate(bigrams) if place not in respelled) if respelled else bigrams
