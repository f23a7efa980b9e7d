"""From text to `Sentence`s, through a spaCy pipeline."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from typing import Any

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence

DEFAULT_PIPELINE = "en_core_web_sm"


@cache
def load_pipeline(name: str) -> Any:
    try:
        import spacy
    except ImportError:
        raise InputError("parsing text needs spaCy: pip install spacy") from None
    try:
        nlp = spacy.load(name, exclude=["ner"])
    except OSError:
        raise InputError(f"the spaCy pipeline {name} is not installed: python -m spacy download {name}") from None
    except (ImportError, ValueError) as error:  # an unknown language, or one that needs another package
        raise InputError(f"cannot load the spaCy pipeline {name}: {str(error).splitlines()[0]}") from None
    if not assigns(nlp, "token.is_sent_start"):
        nlp.add_pipe("sentencizer", first=True)
    return nlp


def assigns(nlp: Any, *attributes: str) -> bool:
    """Whether any part of the pipeline sets one of `attributes`, such as "token.head"."""
    return any(attribute in nlp.get_pipe_meta(pipe).assigns for pipe in nlp.pipe_names for attribute in attributes)


def to_sentence(span: Any, label: str = "") -> Sentence:
    """Takes one parsed sentence that has no whitespace tokens. Without a parser, it has no tree."""
    sentence = Sentence(
        tokens=[token.text for token in span],
        lemmas=[token.lemma_ or EMPTY for token in span],
        upos=[token.pos_ or EMPTY for token in span],
        xpos=[token.tag_ or EMPTY for token in span],
        feats=[_sorted_features(str(token.morph)) for token in span],
        spaces=[bool(token.whitespace_) for token in span[:-1]] + [True],
        label=label,
    )
    if span[0].dep:
        start = span[0].i
        sentence.heads = [0 if token.head.i == token.i else token.head.i - start + 1 for token in span]
        sentence.relations = [token.dep_ for token in span]
    return sentence


@cache
def _sorted_features(features: str) -> str:
    """Universal Dependencies sorts without regard to case, so that Number precedes NumType. spaCy does not."""
    return "|".join(sorted(features.split("|"), key=str.lower)) or EMPTY


def parse_sentence(text: str, pipeline: str = DEFAULT_PIPELINE) -> Sentence:
    """Parses `text` as a single sentence, whatever punctuation it holds."""
    nlp = load_pipeline(pipeline)
    document = nlp.make_doc(" ".join(text.split()))
    if not len(document):
        raise InputError("the sentence is empty")
    for token in document:
        token.is_sent_start = token.i == 0
    return to_sentence(nlp(document))


def joined(sentences: Sequence[Sentence], text: str) -> Sentence:
    """The parsed sentences of `text` as one utterance. Each is parsed apart, which is what parsers are good at.

    As in Universal Dependencies, the later roots hang from the first by `parataxis`, and the last mark by `punct`.
    """
    whole = deepcopy(sentences[0])
    root = whole.heads.index(0) + 1 if whole.heads else 0
    for sentence in sentences[1:]:
        start = len(whole.tokens)
        whole.spaces[-1] = whole.tokens[-1] + sentence.tokens[0] not in text
        for head, relation in zip(sentence.heads, sentence.relations, strict=True):
            whole.heads.append(head + start if head else root)
            whole.relations.append(relation if head else "parataxis")
        for column in ("tokens", "lemmas", "upos", "xpos", "feats", "spaces"):
            getattr(whole, column).extend(getattr(sentence, column))
    if whole.relations[-1:] == ["punct"]:
        whole.heads[-1] = root
    return whole
