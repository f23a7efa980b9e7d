"""What every model's configuration holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import field
from typing import Any, ClassVar

from torch import Tensor
from transformers import PreTrainedConfig

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.hub.pushing import PushMixin
from modeling_wordgraph.models.formats import FORMAT_VERSION
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.syntax.lifting import ArcLabels
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.dictionary import Analysis
from modeling_wordgraph.text.pairs import pairs_among
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

WORDS_IN_A_PASS = 2**14


class SentenceConfig(PushMixin, PreTrainedConfig):
    """A corpus fills in everything here but `format_version` and `tag_set`.

    `tags` and `relations` in a model's input and output index `tag_names` and `relation_names`. Inside a
    network, and in the batches that are made for it, the ids of `lifts` follow those of the relations.
    """

    uses_tags: ClassVar[bool] = False
    uses_trees: ClassVar[bool] = False
    counted: ClassVar[frozenset[str]] = frozenset()  # a subclass's own fields that a corpus fills in

    format_version: int = FORMAT_VERSION
    tag_set: str = "upos"
    vocab_size: int = 3
    longest: int = 1
    tag_names: list[str] = field(default_factory=list)
    tag_sizes: list[int] = field(default_factory=lambda: [2])
    relation_names: list[str] = field(default_factory=list)
    lifts: list[list[str]] = field(default_factory=list)  # kinds of crossing arc: a word's relation, and its head's
    label_names: list[str] = field(default_factory=list)
    inherited_labels: list[str] = field(default_factory=list)  # those that only a fine-tuned model's parent had
    analyses: list[list[str]] = field(default_factory=list)  # UPOS, XPOS and FEATS, if the model chooses them
    reading_count: int = 0
    # Each is an opening mark, its closing one, and the ids of each. A model of format 1 takes them from its tokenizer.
    paired_marks: list[list[Any]] | None = None
    spacy_pipeline: str | None = None  # the name of the one that parsed the corpus, if it was raw text
    vocabulary_digest: str | None = None  # ties the model to its tokenizer
    pad_token_id: int = 0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise InputError(
                f"the model has format version {self.format_version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade modeling-wordgraph"
            )
        self.format_version = FORMAT_VERSION  # loading brings the weights up to date
        self.require("tag_set", "upos", "xpos")
        super().__post_init__(**kwargs)

    def require(self, name: str, *choices: str) -> None:
        if getattr(self, name) not in choices:
            raise InputError(f"{name} must be {' or '.join(choices)}, not {getattr(self, name)!r}")

    @property
    def relation_ids(self) -> dict[str, int]:
        """spaCy's ROOT and the root of Universal Dependencies are one relation."""
        ids = {name: index for index, name in enumerate(self.relation_names)}
        return {name.swapcase(): ids[name] for name in ("root", "ROOT") if name in ids} | ids

    @property
    def own_labels(self) -> list[str]:
        """Those of the corpus that the model last learned from, or else all."""
        return [name for name in self.label_names if name not in self.inherited_labels] or self.label_names

    @property
    def arc_labels(self) -> ArcLabels:
        return ArcLabels(self.relation_names, self.lifts)

    @property
    def arc_relations(self) -> list[str]:
        """The relation of each id that a network has for arcs."""
        return self.relation_names + [relation for relation, _ in self.lifts]

    @property
    def has_morphology(self) -> bool:
        """Whether the model chooses each word's analysis, given a corpus in which a tag has several."""
        return False

    @property
    def analysis_ids(self) -> dict[Analysis, int]:
        """The first analysis is the empty one, which also stands for none."""
        return {Analysis(*columns): index for index, columns in enumerate(self.analyses)}

    @property
    def opening_length(self) -> int:
        """How many first words of each training sentence the model keeps."""
        return 0

    def rows_in_a_pass(self, length: int) -> int:
        """How many sentences so long `forward` is given at once, whatever the batch. That bounds its memory."""
        return max(WORDS_IN_A_PASS // length, 1)

    def fit(self, statistics: Statistics) -> None:
        """Sets the sizes that depend on the corpus."""
        self.longest = len(statistics.length_counts) - 1
        self.tag_sizes = (statistics.entries // self.vocab_size).bincount().tolist()
        self.reading_count = len(statistics.analyses.reading_counts) if statistics.analyses else 0

    def learn_marks(self, tokenizer: WordGraphTokenizer) -> None:
        ids = defaultdict(list)
        for index, form in enumerate(tokenizer.forms[: self.vocab_size]):
            ids[form].append(index)
        self.paired_marks = [
            [*pair, *(ids[mark] for mark in pair)] for pair in pairs_among(set(ids), tokenizer.spelling)
        ]

    def text_inputs(self, sentences: Sequence[Sentence], hide_identifiers: bool) -> dict[str, Tensor]:
        """The arguments of `forward` that come from the sentences' text, and not from their ids."""
        return {}
