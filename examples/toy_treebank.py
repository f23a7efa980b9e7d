"""Writes the toy treebank that `train.py` uses: sentences about a garden, from a small grammar.

python examples/toy_treebank.py > examples/toy.conllu
"""

import random

from modeling_wordgraph import Sentence
from modeling_wordgraph.syntax.conllu import format_conllu

NOUNS = ["cat", "dog", "bird", "fox", "snail", "gardener", "neighbour", "frog", "bee", "rabbit"]
PLACES = ["garden", "pond", "shed", "hedge", "gate", "orchard"]
NAMES = ["Ivy", "Basil", "Rowan"]
ADJECTIVES = {"happy": ["lovely", "cheerful", "bright", "gentle"], "sad": ["gloomy", "tired", "muddy", "lonely"]}
TRANSITIVE = ["follow", "like", "find", "feed", "greet", "see"]
INTRANSITIVE = ["sleep", "sing", "wait", "wander", "rest"]
ADVERBS = ["often", "quietly", "never", "slowly"]
PREPOSITIONS = ["in", "near", "behind", "by"]


class Node:
    def __init__(self, form: str, upos: str, xpos: str, relation: str, lemma: str = "", feats: str = "_") -> None:
        self.form, self.lemma, self.feats = form, lemma, feats
        self.upos, self.xpos, self.relation = upos, xpos, relation
        self.left: list[Node] = []
        self.right: list[Node] = []

    def in_order(self, head: Node | None = None) -> list[tuple[Node, Node | None]]:
        left, right = ([pair for child in side for pair in child.in_order(self)] for side in (self.left, self.right))
        return [*left, (self, head), *right]


def noun_phrase(rng: random.Random, mood: str, relation: str, nouns: list[str] = NOUNS) -> Node:
    if nouns is NOUNS and rng.random() < 0.15:
        return Node(rng.choice(NAMES), "PROPN", "NNP", relation, feats="Number=Sing")
    lemma, plural = rng.choice(nouns), rng.random() < 0.3
    form = lemma + ("es" if lemma.endswith("x") else "s") * plural
    noun = Node(form, "NOUN", "NNS" if plural else "NN", relation, lemma, f"Number={'Plur' if plural else 'Sing'}")
    noun.left.append(Node(rng.choice(["the", "some" if plural else "this"]), "DET", "DT", "det"))
    noun.left += [Node(word, "ADJ", "JJ", "amod") for word in rng.sample(ADJECTIVES[mood], rng.choice([0, 1, 1, 2]))]
    return noun


def clause(rng: random.Random, mood: str, relation: str) -> Node:
    subject = Node("I", "PRON", "PRP", "nsubj") if rng.random() < 0.15 else noun_phrase(rng, mood, "nsubj")
    singular, negated = subject.xpos in ("NN", "NNP"), rng.random() < 0.2
    lemma = rng.choice(TRANSITIVE + INTRANSITIVE)
    xpos = "VB" if negated else "VBZ" if singular else "VBP"
    verb = Node(lemma + "s" * (xpos == "VBZ"), "VERB", xpos, relation, lemma)
    verb.left.append(subject)
    if negated:
        verb.left.append(Node("does" if singular else "do", "AUX", "VBZ" if singular else "VBP", "aux", "do"))
        verb.left.append(Node("n't", "PART", "RB", "advmod", "not"))
    elif rng.random() < 0.3:
        verb.left.append(Node(rng.choice(ADVERBS), "ADV", "RB", "advmod"))
    if lemma in TRANSITIVE:
        verb.right.append(noun_phrase(rng, mood, "obj"))
    if rng.random() < 0.5:
        verb.right.append(noun_phrase(rng, mood, "obl", PLACES))
        verb.right[-1].left.insert(0, Node(rng.choice(PREPOSITIONS), "ADP", "IN", "case"))
    return verb


def sentence(rng: random.Random) -> Sentence:
    mood = rng.choice(list(ADJECTIVES))
    root = clause(rng, mood, "root")
    if rng.random() < 0.25:
        root.right.append(clause(rng, mood, "conj"))
        root.right[-1].left[:0] = [
            Node(",", "PUNCT", ",", "punct"),
            Node(rng.choice(["and", "but"]), "CCONJ", "CC", "cc"),
        ]
    root.right.append(Node(".", "PUNCT", ".", "punct"))

    nodes, heads = zip(*root.in_order(), strict=True)
    positions = {id(node): position for position, node in enumerate(nodes, 1)}
    forms = [node.form for node in nodes]
    forms[0] = forms[0].capitalize()
    negations = [place for place, form in enumerate(forms) if form == "n't"]
    return Sentence(
        tokens=forms,
        lemmas=[node.lemma or node.form for node in nodes],
        upos=[node.upos for node in nodes],
        xpos=[node.xpos for node in nodes],
        feats=[node.feats for node in nodes],
        spaces=[following not in (",", ".", "n't") for following in [*forms[1:], ""]],
        heads=[positions.get(id(head), 0) for head in heads],
        relations=[node.relation for node in nodes],
        multiwords=[{"start": place - 1, "end": place + 1, "form": forms[place - 1] + "n't"} for place in negations],
        label=mood,
    )


if __name__ == "__main__":
    rng = random.Random(0)
    for number in range(1, 401):
        print(format_conllu(sentence(rng), number), end="")
