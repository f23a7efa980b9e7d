"""Text for a model to read: which spaCy pipeline may parse it, so that its trees are of the model's kind."""

import unicodedata
from importlib.metadata import entry_points

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.syntax.parsing import DEFAULT_PIPELINE, load_pipeline, parse_sentence
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

# Any English corpus has three of these among its commonest words, and no other language does.
ENGLISH = frozenset("the and is to of it that with was this you my are be what".split())  # noqa: SIM905
COMMONEST = 100
ADVICE = "give trees in CoNLL-U, or name a pipeline with --spacy"


def choose_pipeline(config: SentenceConfig, tokenizer: WordGraphTokenizer, asked: str | None = None) -> str:
    """The one that was asked for, or else the one that parsed the model's corpus, or else English if that fits."""
    if asked:
        return asked
    if recorded := config.spacy_pipeline:
        if not (recorded.startswith("blank:") or _is_installed(recorded)):  # spaCy would also follow a path
            raise InputError(f"the model's corpus was parsed by the spaCy pipeline {recorded}, which is not installed")
        return recorded
    if len(ENGLISH.intersection(tokenizer.forms[:COMMONEST])) < 3:
        raise InputError(f"the model does not seem to be English, and records no parser of its own; {ADVICE}")
    return DEFAULT_PIPELINE


def parse_for(
    config: SentenceConfig, tokenizer: WordGraphTokenizer, text: str, asked: str | None, relations: list[str]
) -> Sentence:
    """Parses `text` as one sentence. It refuses a tree that a guessed pipeline labels by another scheme."""
    pipeline = choose_pipeline(config, tokenizer, asked)
    sentence = parse_sentence(unicodedata.normalize("NFC", text), pipeline)
    if config.uses_trees and not (asked or config.spacy_pipeline):
        own = {name.lower() for name in relations}
        foreign = [name for name in sentence.relations if name.lower() not in own]
        if foreign and own - {name.lower() for name in load_pipeline(pipeline).pipe_labels["parser"]}:
            raise InputError(
                f"{pipeline} parses by another scheme than the model's treebank, which has no {foreign[0]}; {ADVICE}"
            )
    return sentence


def _is_installed(name: str) -> bool:
    return any(entry.name == name for entry in entry_points(group="spacy_models"))
