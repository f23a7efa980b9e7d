"""A treebank with agreement, elision, a contraction, and forms that have several analyses."""

import random

from modeling_wordgraph import Sentence
from modeling_wordgraph.syntax.conllu import format_conllu

NOUNS = {
    "Masc": ["chat", "livre", "jardin", "ami", "arbre", "oiseau", "avion"],
    "Fem": ["porte", "livre", "rue", "amie", "usine", "école", "idée"],
}
ADJECTIVES = ["vert", "lourd", "joli", "lent"]
VERBS = ["port", "cherch", "trouv", "regard"]


def phrase(rng, relation):
    """Each word's form, lemma, tag, features, relation, and the distance to its head."""
    gender, plural = rng.choice(list(NOUNS)), rng.random() < 0.4
    noun, number = rng.choice(NOUNS[gender]), f"Number={'Plur' if plural else 'Sing'}"
    both = f"Gender={gender}|{number}"
    article = "les" if plural else "l'" if noun[0] in "aeéiou" else "le" if gender == "Masc" else "la"
    words = [[article, "le", "DET", both if article in ("le", "la") else number, "det", 1]]
    words.append([noun + "s" * plural, noun, "NOUN", both, relation, None])
    if rng.random() < 0.6:
        adjective = rng.choice(ADJECTIVES)
        words.append([adjective + "e" * (gender == "Fem") + "s" * plural, adjective, "ADJ", both, "amod", -1])
    return words


def sentence(rng):
    words, stem = phrase(rng, "nsubj"), rng.choice(VERBS)
    number = words[1][3].split("|")[1]
    root = len(words)
    words.append([stem + ("ent" if "Plur" in number else "e"), stem + "er", "VERB", number, "root", None])
    words += phrase(rng, "obj")
    if rng.random() < 0.5:
        words += [["à", "à", "ADP", "_", "case", 2], *phrase(rng, "obl")]
    words.append([".", ".", "PUNCT", "_", "punct", None])
    forms, lemmas, upos, feats, relations, steps = map(list, zip(*words, strict=True))
    heads = [place + step + 1 if step else (root + 1) * (place != root) for place, step in enumerate(steps)]
    pairs = list(zip(forms, [*forms[1:], ""], strict=True))
    fused = {("à", "le"): "au", ("à", "les"): "aux"}
    return Sentence(
        tokens=[forms[0].capitalize(), *forms[1:]],
        lemmas=lemmas,
        upos=upos,
        xpos=["_"] * len(forms),
        feats=feats,
        spaces=[pair[0] != "l'" and pair[1] != "." and pair not in fused for pair in pairs],
        heads=heads,
        relations=relations,
        multiwords=[
            {"start": place, "end": place + 2, "form": fused[pair]} for place, pair in enumerate(pairs) if pair in fused
        ],
    )


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [sentence(rng) for _ in range(count)]


def treebank(count, seed=0):
    return "".join(map(format_conllu, sentences(count, seed), range(1, count + 1), strict=True))


def readings(sentence):
    return list(zip(map(str.lower, sentence.tokens), sentence.lemmas, sentence.upos, sentence.feats, strict=True))


READINGS = {reading for each in sentences(400) for reading in readings(each)}
