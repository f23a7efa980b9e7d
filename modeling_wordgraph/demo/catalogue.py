"""The models that the page offers: what each knows, and requests to try."""

from functools import cache

from modeling_wordgraph.loading import bundled_names, load

KNOWS = {
    "wordgraph-fluent": "Short general English, on a language model that downloads on first use (270 MB). "
    "It writes the best sentences, and is the slowest.",
    "wordgraph-imdb": "Film reviews of 15 to 28 words. It is tiny and fast, and rarely makes sense.",
    "grammargan-imdb": "Film reviews of 15 to 28 words, with tags but no trees. It rarely makes sense.",
}
# A model, keywords, lemmas and a pattern.
EXAMPLES = [
    ["wordgraph-fluent", "ice cream, park", "", ""],
    ["wordgraph-fluent", "", "forget", ""],
    ["wordgraph-fluent", "", "", "The NOUN that the NOUN[Number=Plur] VERB is ADJ ."],
    ["wordgraph-imdb", "waste of time", "", ""],
    ["grammargan-imdb", "", "", "The ADJ NOUN is ADV ADJ ."],
]

loaded = cache(load)


def offered(first: str) -> list[str]:
    return list(dict.fromkeys([first, *bundled_names()]))


def knowledge(name: str) -> str:
    config = loaded(name)[0].config
    syntax = "trees" if config.uses_trees else "tags" if config.uses_tags else "no syntax"
    backbone = f", on the language model {config.backbone}" if getattr(config, "backbone", None) else ""
    size = f"{config.vocab_size:,} words, in sentences of up to {config.longest}"
    return KNOWS.get(name, f"Your own corpus: {size}, with {syntax}{backbone}.")
