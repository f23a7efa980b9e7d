"""Learns from a treebank's multiword tokens which words contract, as "de le" does to "du", and how to read them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.counts import CorpusCounts, Word
from modeling_wordgraph.text.spelling import START

Words = tuple[str, ...]


class Contractions:
    def __init__(self, counts: CorpusCounts) -> None:
        self.counts = counts
        self.forms: defaultdict[Words, Counter[str]] = defaultdict(Counter)
        self.members: set[Word] = set()  # seen inside a multiword token
        for use, count in counts.multiwords.items():
            self.forms[use.words][use.form] += count
            self.members.update(zip(use.words, use.tags, strict=True))
        self.frequency: Counter[str] = Counter()
        for (word, _), forms in counts.forms.items():
            self.frequency[word] += forms.total()

    def usual(self, sentences: Iterable[Sentence], tag_set: str) -> tuple[list[list[str]], set[Word]]:
        """The word sequences that usually contract, and the tagged words that never do, such as the pronoun "le"."""
        if not self.forms:
            return [], set()
        apart = Counter(self._written_apart(sentences, tag_set))
        outsiders: Counter[Word] = Counter()
        for (words, tags), count in apart.items():
            if "".join(words) not in self.forms[words]:
                outsiders.update(dict.fromkeys(set(zip(words, tags, strict=True)) - self.members, count))
        never = {word for word, count in outsiders.items() if count > 1}

        against: Counter[Words] = Counter()
        for (words, tags), count in apart.items():
            against[words] += count * never.isdisjoint(zip(words, tags, strict=True))
        usual = [(forms, words) for words, forms in self.forms.items() if forms.total() > against[words]]
        return [[forms.most_common(1)[0][0], *words] for forms, words in usual], never

    def clitics(self) -> list[str]:
        """The words that are mostly found as the unchanged end of a multiword token."""
        endings: Counter[str] = Counter()
        for words, forms in self.forms.items():
            endings[words[-1]] += forms["".join(words)]
        return sorted(word for word, count in endings.items() if count > 1 and 2 * count > self.frequency[word])

    def expansions(self) -> dict[str, dict[str, list[str]]]:
        """What each written form usually stands for. "des" is "de les", but after "avec" it is a word of its own."""
        readings: defaultdict[str, defaultdict[str, Counter[Words]]] = defaultdict(lambda: defaultdict(Counter))
        for use, count in self.counts.multiwords.items():
            readings[use.form][use.before][use.words] += count
        for (before, form, _), count in self.counts.boundaries.items():
            if form in readings:
                readings[form][before][form,] += count
        for (first, _), count in self.counts.first_words.items():
            if (form := self.counts.lower(first)) in readings:
                readings[form][START][form,] += count

        # A parser that nearly always cuts "don't" in two has left it whole now and then.
        joined: Counter[Words] = Counter()
        for (left, right, space), count in self.counts.boundaries.items():
            if not space:
                joined[left.partition("\t")[0], right.partition("\t")[0]] += count
        expansions = {
            "".join(words): {"": list(words)}
            for words, count in reversed(joined.most_common())
            if 0 < self.frequency["".join(words)] < count
        }
        for form, contexts in readings.items():
            overall: Counter[Words] = Counter()
            for seen in contexts.values():
                overall.update(seen)
            usual = overall.most_common(1)[0][0]
            expansions[form] = {"": list(usual)} | {
                before: list(words)
                for before, seen in contexts.items()
                for words, count in seen.most_common(1)
                if count > seen[usual]
            }
        return expansions

    def _written_apart(self, sentences: Iterable[Sentence], tag_set: str) -> Iterator[tuple[Words, Words]]:
        sizes = sorted(set(map(len, self.forms)))
        for sentence in sentences:
            words, tags = tuple(map(self.counts.lower, sentence.tokens)), tuple(getattr(sentence, tag_set))
            inside = {
                place for multiword in sentence.multiwords for place in range(multiword["start"], multiword["end"])
            }
            for size in sizes:
                for start in range(len(words) - size + 1):
                    if words[start : start + size] in self.forms and start not in inside:
                        yield words[start : start + size], tags[start : start + size]
