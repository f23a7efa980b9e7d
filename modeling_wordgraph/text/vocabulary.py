"""From a treebank to a tokenizer: which words there are, and in what casing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace

from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.alternations import MIN_COUNT, learn_alternations
from modeling_wordgraph.text.identifiers import identifier_places
from modeling_wordgraph.text.orthography import Contractions, Gaps, gaps, learn_spacing
from modeling_wordgraph.text.spelling import first_word
from modeling_wordgraph.text.tokenizer import SPECIAL_TOKENS, UNKNOWN, WordGraphTokenizer

Word = tuple[str, str]  # the form in lower case, and a tag


@dataclass
class Vocabulary:
    """Everything that has an id."""

    tokenizer: WordGraphTokenizer
    tag_names: list[str]
    relation_names: list[str]
    label_names: list[str]


class Census:
    """What one pass over a treebank counts."""

    def __init__(self, sentences: Iterable[Sentence], tag_set: str) -> None:
        readings: Counter[tuple[str, ...]] = Counter()
        self.openers: Counter[tuple[str, str]] = Counter()  # the form and tag of each first word
        self.gaps: Gaps = Counter()
        self.contractions = Contractions()
        self.relations: set[str] = set()
        self.labels: set[str] = set()
        for sentence in sentences:
            tokens, tags = sentence.tokens, getattr(sentence, tag_set)
            readings.update(
                zip(tokens, tags, sentence.lemmas, sentence.upos, sentence.xpos, sentence.feats, strict=True)
            )
            first = first_word(tokens)
            self.openers[tokens[first], tags[first]] += 1
            self.gaps.update(gaps(sentence))
            self.contractions.add(sentence, tags)
            self.relations.update(sentence.relations)
            self.labels.add(sentence.label)

        self.forms: defaultdict[Word, Counter[str]] = defaultdict(Counter)
        self.columns: defaultdict[Word, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for (form, tag, *columns), count in readings.items():
            if form not in SPECIAL_TOKENS:  # some corpora come with "<unk>" in place of rare words
                self.forms[form.lower(), tag][form] += count
                self.columns[form.lower(), tag][tuple(columns)] += count

    def usual_forms(self) -> dict[Word, str]:
        """Each word's casing away from the start of a sentence, where a capital proves nothing."""
        inner = {
            word: forms - Counter({form: self.openers[form, word[1]] for form in forms})
            for word, forms in self.forms.items()
        }
        capitals: Counter[str] = Counter()  # above 0 for the tags whose words mostly have one, such as names
        for (_, tag), forms in inner.items():
            for form in forms:
                capitals[tag] += 1 if form[0].isupper() else -1

        def usual(word: Word) -> str:
            form = (inner[word] or self.forms[word]).most_common(1)[0][0]
            only_opens = not inner[word] and form[1:] == form[1:].lower()
            is_name = capitals[word[1]] > 0 or word[1] in ("PROPN", "NNP")
            return (
                form.lower() if only_opens and not is_name and word != ("i", "PRON") and word != ("i", "PRP") else form
            )

        return {word: usual(word) for word in inner}

    def opens_with_capitals(self) -> bool:
        votes = (count * (form[0].isupper() - form[0].islower()) for (form, _), count in self.openers.items())
        return sum(votes) > 0


def learn_vocabulary(
    read: Callable[[], Iterable[Sentence]],
    tag_set: str = "upos",
    max_words: int = 50_000,
    keep_identifiers: bool = False,
) -> Vocabulary:
    """Keeps the `max_words` most frequent words, and at least one for each tag. `read` starts a pass over the text."""

    def sentences() -> Iterable[Sentence]:
        return read() if keep_identifiers else map(_without_identifiers, read())

    census = Census(sentences(), tag_set)
    contractions, blockers = census.contractions.learn(sentences(), tag_set)
    ids = {token: index for index, token in enumerate(SPECIAL_TOKENS)}
    readings, tags, frequency = [], set(), Counter[str]()
    for word, form in sorted(census.usual_forms().items(), key=lambda item: -census.forms[item[0]].total()):
        token = f"{form}\t{word[1]}" if word in blockers else form
        frequency[word[0]] += census.forms[word].total()
        if token in ids or len(ids) < max_words + len(SPECIAL_TOKENS) or word[1] not in tags:
            readings.append([ids.setdefault(token, len(ids)), *census.columns[word].most_common(1)[0][0]])
            tags.add(word[1])

    spelling = learn_spacing(census.gaps)
    spelling.capitalise = census.opens_with_capitals()
    spelling.contractions, spelling.clitics = contractions, census.contractions.clitics(frequency)
    common = sum(forms.total() >= MIN_COUNT for forms in census.forms.values())
    spelling.alternations = learn_alternations(list(ids), readings[:common], census.gaps)
    content = {"tokens": list(ids), "tag_set": tag_set, "readings": readings, "spelling": asdict(spelling)}
    tokenizer = WordGraphTokenizer(vocabulary=content)
    return Vocabulary(tokenizer, sorted(tags), sorted(census.relations), sorted(census.labels - {""}))


def _without_identifiers(sentence: Sentence) -> Sentence:
    if not (places := identifier_places(sentence)):
        return sentence
    tokens = [SPECIAL_TOKENS[UNKNOWN] if place in places else word for place, word in enumerate(sentence.tokens)]
    multiwords = [each for each in sentence.multiwords if places.isdisjoint(range(each["start"], each["end"]))]
    return replace(sentence, tokens=tokens, multiwords=multiwords)
