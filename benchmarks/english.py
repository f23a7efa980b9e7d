"""The English models beside a language model alone: speed, trees, BLiMP, losses, and sheets for a blind reading."""

import csv
import gzip
import json
import math
import random
import statistics
import sys
from collections import defaultdict
from enum import StrEnum
from functools import partial
from itertools import accumulate
from pathlib import Path

import torch
from common import ROOT, RUNS, SHARED, corpus, table, timed
from transformers import AutoModelForCausalLM, AutoTokenizer

from modeling_wordgraph import load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.judges import parse_agreement
from modeling_wordgraph.models.wordgraph.backbone.alignment import align, tail_length
from modeling_wordgraph.nn.backbone import Backbone, load_backbone
from modeling_wordgraph.syntax.parsing import DEFAULT_PIPELINE, load_pipeline, parse_sentence
from modeling_wordgraph.text.identity import fingerprints
from modeling_wordgraph.text.tokenizer import UNKNOWN

sys.path.append(str(ROOT / "conversion"))
from english_corpora import is_unwanted

Measure = StrEnum("Measure", ["speed", "throughput", "samples", "blimp", "gap", "sheets"])
CONTENT = ("NOUN", "VERB", "ADJ")


def english(split: str, label: str | None = None) -> list[dict[str, str]]:
    with gzip.open(SHARED / f"data/english/{split}.tsv.gz", "rt", encoding="utf-8") as file:
        return [
            row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if label in (None, row["label"])
        ]


class Stock:
    """The backbone through `transformers.generate`, at the same precision, writing one line after `prompt`."""

    def __init__(self, model, prompt: str, longest: int) -> None:
        config, backbone = with_backbone(model).config, unadapted(model)
        name, revision = config.backbone, config.backbone_revision
        self.tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
        self.model = AutoModelForCausalLM.from_pretrained(name, revision=revision, dtype=backbone.dtype)
        self.prompt, texts = torch.tensor([backbone.pieces.prompt(prompt)]), backbone.pieces.texts
        self.ends = [piece for piece, text in enumerate(texts) if "\n" in text or text.endswith((".", "!", "?"))]
        self.longest, self.temperature = longest, with_backbone(model).generation_config.temperature

    def texts(self, count: int) -> list[str]:
        ids = self.model.generate(
            self.prompt.expand(count, -1),
            attention_mask=torch.ones_like(self.prompt).expand(count, -1),
            do_sample=True,
            temperature=self.temperature,
            max_new_tokens=self.longest,
            eos_token_id=self.ends,
            pad_token_id=self.tokenizer.eos_token_id,
        )
        return [
            text.strip()
            for text in self.tokenizer.batch_decode(ids[:, self.prompt.shape[1] :], skip_special_tokens=True)
        ]


def with_backbone(model):
    return model if model.config.backbone else load("wordgraph-fluent")[0]


def unadapted(model) -> Backbone:
    config = with_backbone(model).config
    return load_backbone(config.backbone, config.backbone_revision, model.device)


def written(model, tokenizer, count: int = 1, **options) -> list:
    output = model.generate(tokenizer=tokenizer, num_return_sequences=count, return_dict_in_generate=True, **options)
    return model.sentences(output, tokenizer)


def keyword_sets(split: str, size: int, count: int) -> list[list[str]]:
    """Content words at random, all of a set from one everyday sentence."""
    sets, rows = [], english(split, "everyday")
    for row in random.sample(rows, len(rows)):
        sentence = parse_sentence(row["text"])
        words = sorted(
            {
                word.lower()
                for word, tag in zip(sentence.tokens, sentence.upos, strict=True)
                if tag in CONTENT and word.isalpha()
            }
        )
        sets += [random.sample(words, size)] if len(words) >= size else []
        if len(sets) == count:
            break
    return sets


def speed(model, tokenizer) -> None:
    """Words a second, in turns. Both sides have one prompt, and stop a row at its sentence's end or at one limit."""
    longest = getattr(model.generation_config, "default_max_length", model.config.longest)
    stock, nlp, rows = Stock(model, "Sentence:", longest), load_pipeline(DEFAULT_PIPELINE), []
    stock.texts(2), written(model, tokenizer, 2)

    def rates(batch: int, repeats: int) -> tuple[float, float]:
        seconds, own = timed(lambda: written(model, tokenizer, batch * repeats, batch_size=batch))
        other_seconds, other = timed(lambda: [each for _ in range(repeats) for each in nlp.pipe(stock.texts(batch))])
        return sum(len(each.tokens) for each in own) / seconds, sum(map(len, other)) / other_seconds

    for batch, repeats in ((1, 8), (16, 2), (64, 1), (256, 1)):
        rounds = [rates(batch, repeats) for _ in range(3)]
        own_rate, other_rate = (round(statistics.median(side)) for side in zip(*rounds, strict=True))
        ratio = statistics.median(own / other for own, other in rounds)
        rows.append({"batch": batch, "ours": own_rate, "generate and spaCy": other_rate, "ratio": f"{ratio:.2f}"})
    table(rows)


def throughput(model, tokenizer) -> None:
    """Sentences a second at several batch sizes. The peer has the bare prompt, which is its fastest."""
    stock, nlp, rows = Stock(model, "Sentence:", 16), load_pipeline(DEFAULT_PIPELINE), []
    stock.texts(2), written(model, tokenizer, 1000)
    for own, other in ((500, 32), (1000, 128), (4000, 512)):
        own_seconds = min(timed(partial(written, model, tokenizer, 4000, batch_size=own))[0] for _ in range(2))
        other_seconds = min(timed(lambda other=other: list(nlp.pipe(stock.texts(other))))[0] for _ in range(2))
        rows.append(
            {"batch": own, "ours": 4000 / own_seconds, "the peer's batch": other, "the peer": other / other_seconds}
        )
    table(rows)


def samples(model, tokenizer, count: int) -> None:
    """Trees, copies and repeats are counted in the first thousand."""
    sentences = written(model, tokenizer, count)
    print("Unwanted words:", [each.text for each in sentences if is_unwanted(each.text)] or "none")
    sentences = sentences[:1000]
    known = {key for row in english("train") for key in fingerprints(row["text"])}
    copied = [not known.isdisjoint(fingerprints(each)) for each in sentences if len(each.tokens) >= 8]
    words = [word for each in sentences for word in each.tokens]
    figures = {
        "distinct": len({each.text for each in sentences}) / len(sentences),
        "copied, of 8 words or more": statistics.fmean(copied),
        "mean length": len(words) / len(sentences),
        "words that the corpus lacks": statistics.fmean(tokenizer.word_id(word) == UNKNOWN for word in words),
    }
    table([figures | parse_agreement(sentences, DEFAULT_PIPELINE)])


def blimp(model, tokenizer) -> None:
    with gzip.open(SHARED / "data/blimp/sample.jsonl.gz") as file:
        pairs = list(map(json.loads, file))
    texts = [pair[side] for pair in pairs for side in ("good", "bad")]
    own = [row["log_probability"] or -math.inf for row in model.score(texts, tokenizer)]
    alone = [float(scores.sum()) for _, scores in unadapted(model).score(texts, [""] * len(texts))]
    table(
        [
            {"pairs": len(pairs)}
            | {
                name: statistics.fmean(map(float.__gt__, scores[::2], scores[1::2], strict=True))
                for name, scores in (("ours", own), ("the backbone", alone))
            }
        ]
    )


def gap(model, tokenizer) -> None:
    """Nats a written word on validation text, summed over trees, beside the backbone's own."""
    rows = random.sample(english("valid"), 400)
    sentences = [tokenizer.words(row["text"]) for row in rows]
    for sentence, row in zip(sentences, rows, strict=True):
        sentence.label = row["label"] if row["label"] in model.config.label_names else ""
    scored = model.score(sentences, tokenizer)
    measured = [scores for _, scores in unadapted(model).score([each.text for each in sentences], [""] * len(rows))]
    losses = defaultdict(list)
    for sentence, row, alone, words in zip(
        sentences, scored, measured, align(sentences, model.network.backbone.pieces), strict=True
    ):
        counts = list(map(len, words))
        for place, (start, count) in enumerate(zip(accumulate(counts, initial=0), counts, strict=False)):
            word, tail = sentence.tokens[place], tail_length(counts, place)
            kinds = {
                "all": True,
                "the first": not place,
                "punctuation": not word.isalnum(),
                "fused, as in don't": tail,
                "of several pieces": count > 1 and not tail,
                "not in the corpus": tokenizer.word_id(word) == UNKNOWN,
            }
            for kind in (kind for kind, holds in kinds.items() if holds and count):
                losses[kind].append(
                    (sum(row["surprisals"][place : place + tail + 1]), -float(alone[start : start + count].sum()))
                )
    table(
        [
            {
                "words": kind,
                "count": len(pairs),
                "ours": statistics.fmean(own for own, _ in pairs),
                "the backbone": statistics.fmean(other for _, other in pairs),
            }
            for kind, pairs in losses.items()
        ]
    )


def sheets(model, tokenizer, split: str, ewt: Path | None) -> None:
    """Writes the sources of a reading, for `blind.py deal`."""
    rows = english(split, "everyday")
    examples = "".join(f"Sentence: {row['text']}\n" for row in random.sample(english("train", "everyday"), 8))
    sources = {
        "real": [row["text"] for row in random.sample(rows, 200)],
        "backbone": [text for text in Stock(model, examples + "Sentence:", 40).texts(220) if text],
        "default": written(model, tokenizer, 200),
        "one-keyword": written(model, tokenizer, keywords=keyword_sets(split, 1, 200)),
    }
    for size, best_of in ((0, 8), (3, 8)) if model.config.backbone else ((1, 32),):
        asked = {"keywords": keyword_sets(split, size, 200)} if size else {"count": 200}
        sources[f"{size}-keywords-best-of-{best_of}"] = written(model, tokenizer, best_of=best_of, **asked)
    if ewt:
        real = [each for each in read_conllu(corpus("ewt", split)) if 8 <= len(each.tokens) <= 22]
        sources |= {"ewt": written(*load(ewt), 200, min_length=8, max_length=22), "ewt-real": random.sample(real, 200)}
    (folder := RUNS / "sheets" / Path(model.name_or_path).name).mkdir(parents=True, exist_ok=True)
    for name, sentences in sources.items():
        (folder / f"{name}.txt").write_text(
            "".join(f"{getattr(each, 'text', each)}\n" for each in sentences), encoding="utf-8"
        )
    print(folder)


def main(
    measure: Measure,
    model: str = "wordgraph-fluent",
    threads: int = 1,
    seed: int = 0,
    split: str = "test",
    ewt: Path | None = None,
    count: int = 1000,
) -> None:
    """`sheets` takes real text and keywords from `split`, and samples of `ewt`, a model trained on that treebank."""
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    random.seed(seed)
    if measure == "sheets":
        sheets(*load(model), split, ewt)
    elif measure == "samples":
        samples(*load(model), count)
    else:
        {"speed": speed, "throughput": throughput, "blimp": blimp, "gap": gap}[measure](*load(model))


if __name__ == "__main__":
    script(main)
