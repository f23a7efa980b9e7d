"""The interface that all the models share: `generate`, `stream` and `score`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin

from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.generation.batching import Order, batches
from modeling_wordgraph.generation.novelty import Novelty
from modeling_wordgraph.generation.outputs import GeneratedSentences, LikelihoodOutput
from modeling_wordgraph.generation.ranking import DEFAULT_RANKER, Ranking
from modeling_wordgraph.generation.request import REQUEST_FIELDS, Request, gather
from modeling_wordgraph.generation.settings import Settings, read_settings
from modeling_wordgraph.models.parsers import choose_pipeline, parse_for
from modeling_wordgraph.models.pretrained import SentencePreTrainedModel
from modeling_wordgraph.models.scoring import score_rows
from modeling_wordgraph.nn.backbone import Backbone, load_backbone
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.syntax.sentence import MAX_WORDS, Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer


class SentenceModel(SentencePreTrainedModel, GenerationMixin):
    """A generator of whole sentences. A subclass provides `forward`, `specifier` and `decode`."""

    @property
    def constraints(self) -> frozenset[str]:
        """Those of `Request` that the model honours, apart from length."""
        return frozenset()

    def set_statistics(self, statistics: Statistics) -> None:
        """Takes what the model counts rather than learns from its training corpus."""

    def specifier(self, tokenizer: WordGraphTokenizer | None) -> Callable[[Request], Any]:
        """A function that checks a request, and returns its specification: the form that `decode` reads."""
        raise NotImplementedError

    def decode(self, specifications: list, settings: Settings) -> GeneratedSentences:
        """Writes one sentence for each specification, all in one batch."""
        raise NotImplementedError

    def generate(self, inputs: Any = None, generation_config: GenerationConfig | None = None, **options: Any) -> Any:
        """Returns token ids [rows, words] in reading order, padded with 0, or else `GeneratedSentences`.

        It takes the options of `stream`.
        """
        if inputs is not None:
            raise InputError("generate() takes no prompt; steer it with keywords=, root= or expand=")
        output = GeneratedSentences.join(list(self.stream(generation_config, **options)))
        wanted = {"return_dict_in_generate": options.get("return_dict_in_generate")}
        return (
            output
            if read_settings(self.generation_config, generation_config, **wanted).return_dict
            else output.sequences
        )

    def stream(
        self,
        generation_config: GenerationConfig | None = None,
        *,
        tokenizer: WordGraphTokenizer | None = None,
        requests: Sequence[Request] | None = None,
        unique: bool = False,
        exclude: Iterable[Sentence | str] | None = None,
        ranker: str | None = None,
        batch_size: int = 1000,
        **options: Any,
    ) -> Iterator[GeneratedSentences]:
        """Yields `num_return_sequences` sentences for each request, a batch at a time.

        `options` are fields of `GenerationConfig` or of `Request`. A constraint holds for every row,
        or is a list with one value a row. Every request is checked before the first is decoded.
        """
        constraints = {name: options.pop(name) for name in REQUEST_FIELDS if name in options and "length" not in name}
        settings = read_settings(self.generation_config, generation_config, **options)
        if settings.final_round and not getattr(self.config, "final_round", False):
            raise InputError("the model was trained without a final round")
        requests = gather(requests, constraints, min_length=settings.min_length, max_length=settings.max_length)
        if not requests or batch_size < 1:
            raise InputError("there is nothing to generate: no requests, or a batch_size below 1")
        if tokenizer is not None:
            self.check_tokenizer(tokenizer)
        orders = self._orders(list(map(settings.completed, requests)), tokenizer)
        novelty = Novelty(tokenizer, unique, exclude or ()) if unique or exclude is not None else None
        ranking = None
        if settings.best_of > 1:
            if tokenizer is None:
                raise InputError("best_of needs the model's tokenizer: pass tokenizer=...")
            ranking = Ranking(self.ranker(ranker), tokenizer, settings.best_of)
        elif ranker:
            raise InputError("a ranker chooses among candidates, so it needs a best_of of 2 or more")
        decode = partial(self._without_training, self.decode, settings=settings)
        return batches(orders, settings.count, batch_size, decode, novelty, ranking)

    def _orders(self, requests: Sequence[Request], tokenizer: WordGraphTokenizer | None) -> list[list[Order]]:
        """Checks each request, and gives it an order for each label that it asks for."""
        specify, supported, labels, orders = self.specifier(tokenizer), self.constraints, self.config.own_labels, []
        for number, request in enumerate(requests, 1):
            with located(request.place or (f"request {number}" if len(requests) > 1 else None)):
                if unsupported := request.constraints - supported:
                    raise InputError(
                        f"this {self.config.model_type} model does not support {', '.join(sorted(unsupported))}"
                    )
                keywords = tuple(filter(None, (*request.keywords, *request.lemmas, request.root)))
                labelled = request.by_label(labels)
                orders.append([Order(specify(each), self._label_id(each), each.id, keywords) for each in labelled])
        return orders

    def _label_id(self, request: Request) -> int:
        return 1 + self.config.label_names.index(request.label) if request.label else 0

    def ranker(self, name: str | None) -> Backbone:
        """The language model that ranks candidates."""
        return load_backbone(name or DEFAULT_RANKER, None, self.device)

    def _without_training(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        was_training = self.training
        try:
            if was_training:
                self.eval()
            with torch.inference_mode():
                return function(*args, **kwargs)
        finally:
            if was_training:
                self.train()

    def sentences(self, output: GeneratedSentences, tokenizer: WordGraphTokenizer) -> list[Sentence]:
        """Generated rows as `Sentence`s: spelled out, with names in place of ids, and with their label and `id`."""
        columns = output.lists()
        tag_names, relation_names = self.config.tag_names, self.config.relation_names
        analyses, sentences = list(self.config.analysis_ids), []
        for row, length in enumerate(output.sequences.count_nonzero(-1).tolist()):
            tags = [tag_names[tag] for tag in columns["tags"][row][:length]] if "tags" in columns else None
            chosen = (
                [analyses[each] if each else None for each in columns["analyses"][row][:length]]
                if "analyses" in columns
                else None
            )
            sentence = tokenizer.sentence(columns["sequences"][row][:length], tags, chosen)
            for name, cells in ((output.columns and output.columns[row]) or {}).items():
                setattr(sentence, name, [cell or own for cell, own in zip(cells, getattr(sentence, name), strict=True)])
            if "heads" in columns:
                sentence.heads = columns["heads"][row][:length]
                sentence.relations = [relation_names[relation] for relation in columns["relations"][row][:length]]
            if output.label_ids is not None and (label := columns["label_ids"][row]):
                sentence.label = self.config.label_names[label - 1]
            sentence.id = None if output.ids is None else output.ids[row]
            sentence.keywords = () if output.keywords is None else output.keywords[row]
            sentences.append(sentence)
        return sentences

    def score(
        self,
        sentences: Sequence[Sentence | str] | Sentence | str,
        tokenizer: WordGraphTokenizer,
        batch_size: int = 64,
        spacy: str | None = None,
    ) -> list[dict[str, Any]]:
        """A row for each sentence: its `log_probability` with its syntax, and the terms of that, in nats.

        A model that needs a parser has strings parsed by `spacy`, or else its own. A word outside the vocabulary
        scores as its tag's unknown word. For a tag, a relation or a label that the model has never seen, the figures
        are `None`, and `reason` says why.
        """

        self.check_tokenizer(tokenizer)
        given = [sentences] if isinstance(sentences, Sentence | str) else sentences
        read = [self.read(each, tokenizer, spacy) if isinstance(each, str) else each for each in given]
        if any(not 0 < len(each.tokens) <= MAX_WORDS for each in read):
            raise InputError(f"a sentence to score must have 1 to {MAX_WORDS} words")
        return self._without_training(self.score_sentences, read, tokenizer, batch_size)

    def read(self, text: str, tokenizer: WordGraphTokenizer, spacy: str | None = None) -> Sentence:
        """Text as one sentence, with whatever syntax the model needs in order to score it."""
        if self.needs_parser:
            return parse_for(self.config, tokenizer, text, spacy, self.relations_in_use)
        return tokenizer.words(text)

    def score_sentences(
        self, sentences: list[Sentence], tokenizer: WordGraphTokenizer, batch_size: int
    ) -> list[dict[str, Any]]:
        def forward(batch: dict[str, Tensor]) -> LikelihoodOutput:
            return self(**{name: tensor.to(self.device) for name, tensor in batch.items()})

        return score_rows(forward, sentences, tokenizer, self.config, batch_size)

    @property
    def needs_parser(self) -> bool:
        """Whether it can score text only after spaCy has tagged or parsed it."""
        return self.config.uses_tags

    @property
    def relations_in_use(self) -> list[str]:
        """Those that it writes. A fine-tuned model also has names for its parent's."""
        return []

    def choose_pipeline(self, tokenizer: WordGraphTokenizer, asked: str | None = None) -> str:
        """The spaCy pipeline that parses text for this model."""
        return choose_pipeline(self.config, tokenizer, asked)

    @staticmethod
    def likelihood(words: Tensor, length: Tensor) -> LikelihoodOutput:
        """From the log-probability of each word, 0 at padding, and of each row's length or end."""
        total = words.sum(-1) + length
        return LikelihoodOutput(
            loss=-total.mean(), log_probability=total, word_log_probabilities=words, length_log_probability=length
        )
