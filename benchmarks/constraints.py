"""Sentences to order: whether requests drawn from real sentences are met, how fast, and how well."""

import random
from collections import Counter
from functools import partial
from itertools import islice, product
from pathlib import Path

import torch
from common import corpus, lowered, table, timed
from transformers import pipeline

from modeling_wordgraph import Request, Sentence, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.judges import fluency, parse_agreement
from modeling_wordgraph.evaluation.ngrams import bleu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.parsing import DEFAULT_PIPELINE
from modeling_wordgraph.syntax.trees import check_tree

CONTENT = {"NOUN", "PROPN", "VERB", "ADJ", "ADV"}
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def keywords_of(sentence: Sentence, count: int) -> list[str]:
    """Content words at random, or any words where there are too few."""
    words = sorted({word for word, tag in zip(sentence.tokens[1:], sentence.upos[1:], strict=True) if tag in CONTENT})
    return random.sample(
        words if len(words) >= count else sorted(set(sentence.tokens[1:])), min(count, len(set(sentence.tokens[1:])))
    )


def phrase_of(sentence: Sentence) -> str:
    """Two to four words that are a whole subtree, or else any two that stand together."""
    words, spans = sentence.tokens, []
    for start, size in product(range(1, len(words)), (2, 3, 4)):
        inside = [start < head <= start + size for head in sentence.heads]
        is_whole = sum(inside) == sum(inside[start : start + size]) == size - 1
        spans += [words[start : start + size]] * (is_whole and all(map(str.isalpha, words[start : start + size])))
    return " ".join(random.choice(spans or [words[-3:-1]]))


def lemma_of(sentence: Sentence) -> str:
    pairs = zip(sentence.lemmas, sentence.upos, strict=True)
    return random.choice([lemma for lemma, tag in pairs if tag in ("NOUN", "VERB")] or ["time"])


def pattern_of(sentence: Sentence) -> str:
    return " ".join(
        tag if tag in CONTENT else f"{word}/_" for word, tag in zip(sentence.tokens, sentence.upos, strict=True)
    )


def is_met(request: Request, sentence: Sentence) -> bool:
    check_tree(sentence.heads)
    words = [word.lower() for word in sentence.tokens]
    remaining, like, joined = iter(words), request.like, f" {' '.join(words)} "
    items = zip((request.pattern or "").split(), words, sentence.upos, strict=False)
    return (
        all(f" {word.lower()} " in joined or word.lower() in sentence.text.lower().split() for word in request.keywords)
        and {lemma.lower() for lemma in request.lemmas} <= {each.lower() for each in (*sentence.lemmas, *words)}
        and set(request.relations) <= set(sentence.relations)
        and set(request.ban).isdisjoint(words)
        and (not request.words or {word for word in words if word.isalpha()} <= request.words)
        and all(item == tag or item.lower() == f"{word}/_" for item, word, tag in items)
        and (not request.root or words[sentence.heads.index(0)] == request.root.lower())
        and (request.min_length or 1) <= len(words) <= (request.max_length or len(words))
        and (not request.expand or all(word.lower() in remaining for word in request.expand.tokens))
        and (not like or (like.heads, like.upos, like.relations) == (sentence.heads, sentence.upos, sentence.relations))
    )


def requests_from(sources: list[Sentence], everything: list[Sentence]) -> dict[str, list[Request]]:
    common = [word for word, _ in Counter(word for each in lowered(everything) for word in each).most_common(1000)]
    kinds = {
        "unconstrained": lambda source: {},
        "three keywords": lambda source: {"keywords": keywords_of(source, 3)},
        "one to six keywords": lambda source: {"keywords": keywords_of(source, random.randint(1, 6))},
        "a phrase": lambda source: {"keywords": [phrase_of(source)]},
        "a lemma": lambda source: {"lemmas": [lemma_of(source)]},
        "a relative clause or a passive": lambda source: {"relations": [random.choice(["relcl", "nsubjpass"])]},
        "root": lambda source: {"root": source.tokens[source.heads.index(0)]},
        "exact length": lambda source: dict.fromkeys(("min_length", "max_length"), len(source.tokens)),
        "expand": lambda source: {"expand": source},
        "like": lambda source: {"like": source},
        "pattern": lambda source: {"pattern": pattern_of(source)},
    }
    return {kind: [Request(**ask(source)) for source in sources] for kind, ask in kinds.items()} | {
        "a list of 1,000 words": [Request(words=common)] * len(sources),
        "20 common words banned": [Request(ban=common[10:30])] * len(sources),
    }


def thirds(requests: list[Request], sentences: list[Sentence]) -> dict[str, float]:
    counts: Counter[int] = Counter()
    for request, sentence in zip(requests, sentences, strict=True):
        words = [word.lower() for word in sentence.tokens]
        counts.update(3 * words.index(keyword.lower()) // len(words) for keyword in request.keywords)
    return {name: counts[third] / counts.total() for third, name in enumerate(("first third", "middle", "last third"))}


def nats(sentences: list[Sentence]) -> float:
    return fluency([sentence.text for sentence in sentences], sum(len(sentence.tokens) for sentence in sentences))


def main(
    model: str = "wordgraph-imdb", treebank: Path | None = None, count: int = 1000, rounds: int = 3, judges: bool = True
) -> None:
    """`treebank` is by default imdb's test set, and has spaCy's relations. The `judges` need imdb's labels."""
    random.seed(0)
    torch.manual_seed(0)
    generator, tokenizer = load(model)
    everything = list(read_conllu(treebank or corpus("imdb", "test")))
    sources = random.sample(everything, count)
    kinds = {
        kind: each
        for kind, each in requests_from(sources, everything).items()
        if each[0].constraints <= generator.constraints
    }
    if set(sources[0].lemmas) == {"_"}:
        del kinds["a lemma"]
    speeds, written = dict.fromkeys(kinds, 0.0), {}
    for _, (kind, requests) in product(range(rounds), kinds.items()):
        seconds, output = timed(
            partial(generator.generate, tokenizer=tokenizer, requests=requests, return_dict_in_generate=True)
        )
        speeds[kind] = max(speeds[kind], int(output.sequences.count_nonzero()) / seconds)
        written[kind] = generator.sentences(output, tokenizer)
    table(
        [
            {
                "request": kind,
                "met": f"{sum(map(is_met, kinds[kind], sentences, strict=True)) / count:.1%}",
                "words a second, against unconstrained": f"{speeds[kind] / speeds['unconstrained']:.2f}",
            }
            | parse_agreement(sentences, DEFAULT_PIPELINE)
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
