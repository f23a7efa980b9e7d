"""Sentences to order: whether requests drawn from imdb's test sentences are met, how fast, and how well."""

import random
from collections import Counter
from itertools import islice

import torch
from common import corpus, lowered, table, timed
from transformers import pipeline

from modeling_wordgraph import Request, Sentence, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.judges import fluency
from modeling_wordgraph.evaluation.ngrams import bleu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.trees import check_tree

CONTENT = {"NOUN", "PROPN", "VERB", "ADJ", "ADV"}
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def keywords_of(sentence: Sentence, count: int) -> list[str]:
    """Content words at random, or any words where there are too few."""
    words = sorted({word for word, tag in zip(sentence.tokens[1:], sentence.upos[1:], strict=True) if tag in CONTENT})
    return random.sample(words if len(words) >= count else sorted(set(sentence.tokens[1:])), count)


def is_met(request: Request, sentence: Sentence) -> bool:
    check_tree(sentence.heads)
    words = [word.lower() for word in sentence.tokens]
    remaining, like = iter(words), request.like
    return (
        all(word in sentence.tokens or word[0].title() + word[1:] in sentence.tokens[:4] for word in request.keywords)
        and (not request.root or words[sentence.heads.index(0)] == request.root.lower())
        and (request.min_length or 1) <= len(words) <= (request.max_length or len(words))
        and (not request.expand or all(word.lower() in remaining for word in request.expand.tokens))
        and (not like or (like.heads, like.upos, like.relations) == (sentence.heads, sentence.upos, sentence.relations))
    )


def thirds(requests: list[Request], sentences: list[Sentence]) -> dict[str, float]:
    counts: Counter[int] = Counter()
    for request, sentence in zip(requests, sentences, strict=True):
        words = [word.lower() for word in sentence.tokens]
        counts.update(3 * words.index(keyword.lower()) // len(words) for keyword in request.keywords)
    return {name: counts[third] / counts.total() for third, name in enumerate(("first third", "middle", "last third"))}


def nats(sentences: list[Sentence]) -> float:
    return fluency([sentence.text for sentence in sentences], sum(len(sentence.tokens) for sentence in sentences))


def main(model: str = "wordgraph-imdb", split: str = "test", count: int = 1000, judges: bool = True) -> None:
    random.seed(0)
    generator, tokenizer = load(model)
    everything = list(read_conllu(corpus("imdb", split)))
    sources = random.sample(everything, count)
    kinds = {
        "unconstrained": [Request() for _ in sources],
        "three keywords": [Request(keywords=keywords_of(source, 3)) for source in sources],
        "one to six keywords": [Request(keywords=keywords_of(source, random.randint(1, 6))) for source in sources],
        "root": [Request(root=source.tokens[source.heads.index(0)]) for source in sources],
        "exact length": [Request(min_length=len(source.tokens), max_length=len(source.tokens)) for source in sources],
        "expand": [Request(expand=source) for source in sources],
        "like": [Request(like=source) for source in sources],
    }
    speeds: dict[str, float] = {}
    for _ in range(3):
        for kind, requests in kinds.items():
            seconds, ids = timed(lambda requests=requests: generator.generate(tokenizer=tokenizer, requests=requests))
            speeds[kind] = max(speeds.get(kind, 0), int(ids.count_nonzero()) / seconds)
    written = {kind: draw(generator, tokenizer, 1, requests=requests) for kind, requests in kinds.items()}
    table(
        [
            {
                "request": kind,
                "met": f"{sum(map(is_met, kinds[kind], sentences)) / count:.1%}",
                "words a second, against unconstrained": f"{speeds[kind] / speeds['unconstrained']:.2f}",
            }
            for kind, sentences in written.items()
        ]
    )
    if not judges:
        return

    three = kinds["three keywords"]
    judged = {kind: written[kind] for kind in ("unconstrained", "three keywords")}
    judged["three keywords, keyword_cooling=0"] = draw(generator, tokenizer, 1, requests=three, keyword_cooling=0)
    rows = [
        {"sentences": kind, "nats a word": nats(each), "self-BLEU-4": bleu(lowered(each))[4]}
        | (thirds(three, each) if "keywords" in kind else {})
        for kind, each in judged.items()
    ]
    table([*rows, {"sentences": "the keywords' sources"} | thirds(three, sources)])

    classify = pipeline("text-classification", CLASSIFIER, device="cpu")

    def positive(sentences: list[Sentence]) -> float:
        with torch.inference_mode():
            verdicts = classify(sorted((sentence.text for sentence in sentences), key=len), batch_size=32)
        return sum(verdict["label"] == "POSITIVE" for verdict in verdicts) / len(verdicts)

    real = {
        label: positive(list(islice((each for each in everything if each.label == label), count)))
        for label in ("pos", "neg")
    }
    own = {label: positive(draw(generator, tokenizer, count, label=label)) for label in ("pos", "neg")}
    table(
        [
            {"share called positive": name, **shares, "gap": shares["pos"] - shares["neg"]}
            for name, shares in (("real", real), ("generated", own))
        ]
    )


if __name__ == "__main__":
    script(main)
