"""Small treebanks, written as one line a sentence."""

from modeling_wordgraph import Sentence
from modeling_wordgraph.text.vocabulary import learn_vocabulary

ENGLISH = (
    "The film is good+ , but I/PRON don't=do=n't like Will/PROPN+ .",
    "It's=It='s bad+ , and the cast will/AUX say so+ .",
    'Ann/PROPN said "+ it is a well+ -+ made film+ " to the crew+ .',
    "The film's=film='s end is (+ so I/PRON say+ ) sad - and long+ .",
)


def tagged(text):
    """In "good+ , du=de/ADP=le/DET", "+" is no space, "=" spells out a multiword token, and "/" gives a tag."""
    words, spaces, multiwords = [], [], []
    for token in text.split():
        form, *parts = token.removesuffix("+").split("=")
        if parts:
            multiwords.append({"start": len(words), "end": len(words) + len(parts), "form": form})
        words += [(*word.split("/"), "X")[:2] for word in parts or [form]]
        spaces += [False] * (len(parts or [form]) - 1) + [not token.endswith("+")]
    forms, tags = map(list, zip(*words, strict=True))
    lemmas = [f"{form.lower()}-{tag}" for form, tag in words]
    blank = ["_"] * len(tags)
    return Sentence(
        tokens=forms, lemmas=lemmas, upos=tags, xpos=blank, feats=blank, spaces=spaces, multiwords=multiwords
    )


def learned(*texts, **options):
    return learn_vocabulary(lambda: map(tagged, texts), **options).tokenizer
