"""Learns which forms of a word alternate with the sound of the next: "a" and "an", "le" and "l'", "ce" and "cet".

WordGraph often writes a word before the one that will follow it, so it cannot always know. Here "le" is a plain form,
and "l'" its variant. First the pairs are found, and then the letters and words that call for each side.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.counts import CorpusCounts, Word
from modeling_wordgraph.text.spelling import Alternation, initial

VOWELS = frozenset("aeiouæœøıαεηιουωаеиіоуыэюя")  # noqa: RUF001
UNCLEAR = frozenset("hy")  # "l'homme" but "la hanche", "n'y" but "a year"
APOSTROPHES = ("'", "\N{RIGHT SINGLE QUOTATION MARK}")
MIN_COUNT = 15  # of each form, where no apostrophe shows that they alternate
SURE = 0.75  # a form is replaced when the other is this likely


@dataclass(eq=False, kw_only=True)
class Usage:
    """A word under one tag, and what follows it."""

    word: Word
    lemma: str
    upos: str
    features: set[str]
    followers: Counter[str]

    @property
    def form(self) -> str:
        return self.word[0]

    def agrees(self, other: Usage) -> bool:
        return self.features <= other.features or self.features >= other.features

    @cached_property
    def letters(self) -> Counter[str]:
        return _by_initial(self.followers)

    @cached_property
    def vowel_share(self) -> float:
        """Of the words that follow, leaving out those whose first letter does not tell."""
        clear = sum(count for letter, count in self.letters.items() if letter.isalpha() and letter not in UNCLEAR)
        return sum(self.letters[vowel] for vowel in VOWELS) / max(clear, 1)

    @cached_property
    def vowel_words(self) -> int:
        return sum(initial(word) in VOWELS for word in self.followers)


@dataclass(kw_only=True)
class Evidence:
    """How often the plain forms and the variants came before each word, or each letter."""

    plain: Counter[str] = field(default_factory=Counter)
    variant: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, plain: Iterable[Usage], variants: Iterable[Usage]) -> Evidence:
        def followers(usages: Iterable[Usage]) -> Counter[str]:
            return sum((usage.followers for usage in usages), Counter[str]())

        return cls(plain=followers(plain), variant=followers(variants))

    def by_initial(self) -> Evidence:
        return Evidence(plain=_by_initial(self.plain), variant=_by_initial(self.variant))

    def contexts(self) -> set[str]:
        return self.plain.keys() | self.variant.keys()

    def probability(self, context: str, prior: float) -> float:
        """That of the variant. One sighting settles an open case, but only unsettles a clear one."""
        return (self.variant[context] + prior / 2) / (self.plain[context] + self.variant[context] + 1 / 2)


@dataclass(kw_only=True)
class Pair:
    plain: list[Usage]  # "le" and "la" share "l'"
    variant: Usage
    before_vowel: float  # the prior probability of the variant
    before_consonant: float = 0.0
    only_before: frozenset[str] = frozenset()  # for a variant that takes one kind of word: those words

    @property
    def is_regular(self) -> bool:
        """Such pairs all follow one rule, so "l'hôpital" is evidence for "d'hôpital"."""
        return (self.before_vowel, self.before_consonant) == (1, 0)


def learn_alternations(counts: CorpusCounts, words: Iterable[Word]) -> dict[Word, Alternation]:
    """For each word that alternates, the forms that replace it under the same tag. `words` come by frequency."""
    groups: defaultdict[tuple[str, str], list[Usage]] = defaultdict(list)
    usages = []
    for word in words:
        lemma, upos, _, feats = counts.columns[word].most_common(1)[0][0]
        features = set(feats.split("|")) - {EMPTY}
        usage = Usage(word=word, lemma=lemma, upos=upos, features=features, followers=counts.followers[word])
        usages.append(usage)
        if usage.followers:
            groups[initial(word[0]), word[1]].append(usage)
    # Each word that starts with a vowel, with its commonest universal tag.
    kinds = {each.form: each.upos for each in reversed(usages) if initial(each.form) in VOWELS}
    pairs = [pair for group in groups.values() for pair in _pairs(group, kinds)]
    regular = [pair for pair in pairs if pair.is_regular]
    pooled = Evidence.of({usage for pair in regular for usage in pair.plain}, [pair.variant for pair in regular])

    alternations: dict[Word, Alternation] = {}
    for pair in pairs:
        letters, following = _probabilities(pair, pooled)
        for usage in pair.plain:
            alternations.setdefault(usage.word, _rules(letters, following, [pair.variant.form]))
        letters, following = ({context: 1 - p for context, p in each.items()} for each in (letters, following))
        alternations.setdefault(pair.variant.word, _rules(letters, following, [usage.form for usage in pair.plain]))
    return {word: rules for word, rules in alternations.items() if rules}


def _pairs(group: list[Usage], kinds: dict[str, str]) -> Iterator[Pair]:
    """Among words with one tag and one first letter."""
    common = [usage for usage in group if usage.followers.total() >= MIN_COUNT]
    by_lemma, by_form = defaultdict(list), {usage.form: usage for usage in common}
    for usage in common:
        if usage.lemma != EMPTY:
            by_lemma[usage.lemma].append(usage)

    for variant in group:
        if variant.form.endswith(APOSTROPHES) and variant.vowel_share > 0.8 and variant.upos != "PROPN":
            plain = [each for each in group if each.form[:-1] == variant.form[:-1] and each.form[-1] in VOWELS]
            if plain:
                yield _elision(plain, variant, kinds)

    for variant in common:
        if variant.form.endswith(APOSTROPHES):
            continue
        kin = [each for each in by_lemma[variant.lemma] if each is not variant and each.agrees(variant)]
        if variant.form[:-1] in by_form and variant.vowel_words >= MIN_COUNT:  # "an", in a corpus without lemmas
            kin = list(dict.fromkeys([*kin, by_form[variant.form[:-1]]]))
        if variant.vowel_share > 0.9:
            if plain := [each for each in kin if each.vowel_share < 0.1]:
                yield Pair(plain=plain, variant=variant, before_vowel=1)
        elif plain := [each for each in kin if _avoids_hiatus(each, variant)]:
            yield Pair(plain=plain, variant=variant, before_vowel=1, before_consonant=0.5)
        elif plain := [each for each in kin if _take_other_letters(each, variant)]:  # Polish "w" and "we"
            yield Pair(plain=plain, variant=variant, before_vowel=0.5, before_consonant=0.5)


def _elision(candidates: list[Usage], variant: Usage, kinds: dict[str, str]) -> Pair:
    plain = [each for each in candidates if 3 * (each.vowel_words - 1) < variant.vowel_words]
    plain[1:] = [
        each for each in plain[1:] if each.followers.total() >= 5 and each.vowel_share < 0.1 and each.agrees(variant)
    ]
    if not plain:  # "s'il", but "si elle"
        return Pair(plain=candidates[:1], variant=variant, before_vowel=0)
    if variant.followers.total() >= 2 * MIN_COUNT and variant.vowel_words <= 3:
        # "c'est" and "c'était" vouch for "c'étaient", another auxiliary, but not for "c'enjeu".
        seen = {kinds.get(word) for word in variant.followers} - {EMPTY}
        alike = frozenset(word for word, kind in kinds.items() if kind in seen)
        return Pair(plain=plain, variant=variant, before_vowel=0, only_before=alike)
    return Pair(plain=plain, variant=variant, before_vowel=1)


def _avoids_hiatus(plain: Usage, variant: Usage) -> bool:
    """The determiner "sa" gives way to the more general "son" before a vowel."""
    return plain.upos == "DET" and plain.vowel_words == 0 < variant.vowel_words and plain.features > variant.features


def _take_other_letters(plain: Usage, variant: Usage) -> bool:
    """Whether each form mostly comes before letters that are ten times rarer after the other."""
    if plain.vowel_share > 0.9 or abs(len(plain.form) - len(variant.form)) > 2:  # "cet" itself; "b" for "billion"
        return False

    def own_share(own: Counter[str], other: Counter[str]) -> float:
        total, other_total = own.total(), other.total()
        return sum(n for letter, n in own.items() if n > 1 and n / total > 10 * other[letter] / other_total) / total

    return min(own_share(plain.letters, variant.letters), own_share(variant.letters, plain.letters)) >= 0.8


def _probabilities(pair: Pair, pooled: Evidence) -> tuple[dict[str, float], dict[str, float]]:
    """That of the variant before each first letter, with "" for any other, and before each word."""
    own = Evidence.of(pair.plain, [pair.variant])
    letters = dict.fromkeys(VOWELS, pair.before_vowel) | {"": pair.before_consonant}
    if pair.before_vowel == 1 and not pair.is_regular:  # "son" is right anywhere, so its count proves nothing
        return letters, {}
    shared = pooled if pair.is_regular else own
    if pair.is_regular or pair.before_consonant:
        by_letter = shared.by_initial()
        for letter in by_letter.contexts():
            letters[letter] = by_letter.probability(letter, letters.get(letter, pair.before_consonant))
    seen, words = own.contexts(), {}
    for word in shared.contexts() | pair.only_before:
        prior = 1 if word in pair.only_before else letters.get(initial(word), letters[""])
        words[word] = (own if word in seen else shared).probability(word, prior)
    return letters, words


def _rules(letters: dict[str, float], words: dict[str, float], forms: list[str]) -> Alternation:
    """Keeps only the letters that depart from the default, and the words that depart from their letter."""
    default = letters[""] > SURE
    replaced = {letter: value > SURE for letter, value in letters.items()}
    rules = {letter: value for letter, value in replaced.items() if value != default or (default and not letter)}
    for word, value in words.items():
        if (value > SURE) != replaced.get(initial(word), default):
            rules[f"{word}\tword"] = value > SURE
    return {context: forms * value for context, value in sorted(rules.items())}


def _by_initial(words: Counter[str]) -> Counter[str]:
    letters: Counter[str] = Counter()
    for word, count in words.items():
        letters[initial(word)] += count
    return letters
