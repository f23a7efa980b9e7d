"""Figures that another model gives: a language model's fluency, and a parser's agreement."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from modeling_wordgraph.corpus.preparation import spacy_words
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.encoding import by_length, pad
from modeling_wordgraph.nn.backbone import is_masked
from modeling_wordgraph.syntax.parsing import assigns, load_pipeline, to_sentence
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence

DEFAULT_JUDGE = "distilbert/distilgpt2"


@torch.no_grad()
def fluency(texts: Sequence[str], words: int, judge: str = DEFAULT_JUDGE) -> float:
    """The nats that a pretrained language model spends on `texts`, divided by their number of `words`."""
    try:
        if is_masked(AutoConfig.from_pretrained(judge, trust_remote_code=False)):
            raise InputError(f"it is a masked model, and fluency needs a causal one, such as {DEFAULT_JUDGE}")
        tokenizer = AutoTokenizer.from_pretrained(judge, trust_remote_code=False)
        model = AutoModelForCausalLM.from_pretrained(
            judge, use_safetensors=True, attn_implementation="eager", trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{judge}: cannot use the language model: {str(error).splitlines()[0]}") from None
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    rows = [[start, *ids] for ids in tokenizer(list(texts), add_special_tokens=False)["input_ids"]]
    lengths, nats = np.array([len(row) for row in rows]), 0.0
    if lengths.max() > (limit := getattr(model.config, "max_position_embeddings", np.inf)):
        raise InputError(f"sample {lengths.argmax() + 1} is longer than the {limit} tokens that {judge} reads")
    for batch in by_length(np.arange(len(rows)), lengths, 16):
        ids = pad(np.concatenate([rows[row] for row in batch]), lengths[batch])
        targets = ids[:, 1:].masked_fill(
            torch.arange(1, ids.shape[1]) >= torch.from_numpy(lengths[batch])[:, None], -100
        )
        logits = model(ids[:, :-1], attention_mask=torch.ones_like(targets)).logits
        nats += functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="sum").item()
    return nats / words


def parse_agreement(sentences: Sequence[Sentence], pipeline: str) -> dict[str, float]:
    """The share of words on which spaCy, given the same words afresh, agrees with each column that is filled."""
    nlp = load_pipeline(pipeline)
    if not assigns(nlp, "token.head", "token.tag", "token.pos"):
        raise InputError(f"the spaCy pipeline {pipeline} has no parser to agree with")
    documents = (spacy_words(nlp, sentence) for sentence in sentences)
    votes: dict[str, list[bool]] = {"upos": [], "xpos": [], "heads": [], "relations": []}
    for sentence, document in zip(sentences, nlp.pipe(documents, batch_size=128), strict=True):
        fresh = to_sentence(document)
        for column, agreed in votes.items():
            agreed += [
                own == other
                for own, other in zip(getattr(sentence, column), getattr(fresh, column), strict=False)
                if own != EMPTY
            ]
    return {column: sum(agreed) / len(agreed) for column, agreed in votes.items() if agreed}
