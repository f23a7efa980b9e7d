"""From a treebank to a tokenizer: which words there are, and how they are spelled."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace

from modeling_wordgraph.syntax.sentence import EMPTY, Sentence
from modeling_wordgraph.text.alternations import learn_alternations
from modeling_wordgraph.text.contractions import Contractions
from modeling_wordgraph.text.counts import CorpusCounts, Word, composed
from modeling_wordgraph.text.identifiers import REDACTED, identifier_places, is_identifier
from modeling_wordgraph.text.spacing import learn_spacing
from modeling_wordgraph.text.spelling import Alternation, replacements
from modeling_wordgraph.text.tokenizer import SPECIAL_TOKENS, WordGraphTokenizer


@dataclass(kw_only=True)
class Vocabulary:
    """Everything that has an id."""

    tokenizer: WordGraphTokenizer
    tag_names: list[str]
    relation_names: list[str]
    label_names: list[str]


def learn_vocabulary(
    read: Callable[[], Iterable[Sentence]],
    tag_set: str = "upos",
    max_words: int = 50_000,
    keep_identifiers: bool = False,
) -> Vocabulary:
    """Keeps the `max_words` most frequent words, and at least one for each tag. `read` starts a pass over the text.

    E-mail addresses, phone numbers and the like are left out, unless `keep_identifiers` is set.
    """
    counts = CorpusCounts(read() if keep_identifiers else map(_redacted, read()), tag_set)
    forms = _kept(counts.usual_forms(), max_words)
    contractions = Contractions(counts)
    usual_contractions, never_contract = contractions.usual(read(), tag_set)
    alternations = learn_alternations(counts, forms)
    tokens = _tokens(forms, never_contract, alternations, counts)

    ids = {token: index for index, token in enumerate(dict.fromkeys([*SPECIAL_TOKENS, *tokens.values()]))}
    readings = []
    for word, token in tokens.items():
        for reading, count in counts.columns[word].most_common():
            lemma, *analysis = map(composed, reading)
            lemma = lemma if keep_identifiers or not is_identifier(lemma) else EMPTY
            readings.append([ids[token], lemma, *analysis, count])

    spelling = replace(
        learn_spacing(counts.boundaries),
        capitalise=counts.opens_with_capitals(),
        capitalise_after=counts.sentence_ends(),
        capitals=dict(counts.casing.capitals),
        contractions=usual_contractions,
        clitics=contractions.clitics(),
        expansions=contractions.expansions(),
    )
    for word, token in tokens.items():
        if word in alternations and token not in spelling.alternations:
            spelling.alternations[token] = {
                context: [tokens[form, word[1]] for form in others] for context, others in alternations[word].items()
            }
    content = {"tokens": list(ids), "tag_set": tag_set, "readings": readings, "spelling": asdict(spelling)}
    return Vocabulary(
        tokenizer=WordGraphTokenizer(vocabulary=content | {"keep_identifiers": keep_identifiers}),
        tag_names=sorted({tag for _, tag in forms}),
        relation_names=sorted(counts.relations),
        label_names=sorted(counts.labels - {""}),
    )


def _redacted(sentence: Sentence) -> Sentence:
    if not (places := identifier_places(sentence)):
        return sentence
    return replace(
        sentence,
        tokens=[REDACTED if place in places else word for place, word in enumerate(sentence.tokens)],
        lemmas=[EMPTY if place in places else lemma for place, lemma in enumerate(sentence.lemmas)],
        multiwords=[each for each in sentence.multiwords if places.isdisjoint(range(each["start"], each["end"]))],
    )


def _kept(forms: dict[Word, str], max_words: int) -> dict[Word, str]:
    """The first `max_words` forms. A model draws a word for every tag, so each keeps one, if only `REDACTED`."""
    kept: dict[Word, str] = {}
    distinct, tags = set[str](), set[str]()
    for word, form in sorted(forms.items(), key=lambda item: item[1] == REDACTED):
        if word[1] not in tags or (form != REDACTED and (form in distinct or len(distinct) < max_words)):
            kept[word] = form
            distinct.add(form)
            tags.add(word[1])
    return kept


def _tokens(
    forms: dict[Word, str], never_contract: set[Word], alternations: dict[Word, Alternation], counts: CorpusCounts
) -> dict[Word, str]:
    """Names each word's token. Spelling sees only tokens, so a form that is spelled by its tag gets one for each."""
    tokens = {word: f"{form}\t{word[1]}" if word in never_contract else form for word, form in forms.items()}

    def partners(word: Word) -> set[str]:
        return {tokens[form, word[1]] for others in alternations.get(word, {}).values() for form in others}

    def alternates_like(word: Word, other: Word) -> bool:
        if word in alternations or other not in alternations:
            return partners(word) == partners(other)
        # Too rare to have rules of its own, it takes the other's, unless the corpus breaks them.
        followers = counts.followers[word]
        broken = sum(count for each, count in followers.items() if replacements(alternations[other], each))
        return broken <= max(1, followers.total() / 10)

    commonest: dict[str, Word] = {}
    return {
        word: token if alternates_like(word, commonest.setdefault(token, word)) else f"{token}\t\t{word[1]}"
        for word, token in tokens.items()
    }
