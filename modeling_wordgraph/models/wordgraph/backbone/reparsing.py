"""Finds the tree again where given words had to come in a fixed order, in a pattern or a phrase.

A node opens before its words are read, so such words often land in a tree that was begun for others. Once they are all
there, the beam that scores text can choose with hindsight.
"""

from itertools import count, islice

from modeling_wordgraph.models.wordgraph.backbone.beam import Beam
from modeling_wordgraph.models.wordgraph.backbone.forest import Tree
from modeling_wordgraph.models.wordgraph.backbone.prefixes import Prefixes
from modeling_wordgraph.models.wordgraph.backbone.prompts import prompt_for
from modeling_wordgraph.models.wordgraph.backbone.scorer import Scorer
from modeling_wordgraph.models.wordgraph.backbone.transitions import Node, State
from modeling_wordgraph.models.wordgraph.specification import ANY, Specification

WIDTH = 6


def reparse(scorer: Scorer, trees: list[Tree], prefixes: Prefixes) -> Prefixes:
    """A new tree is kept only if it still meets its request. Returns `prefixes` with any new states."""
    if not (trees := [tree for tree in trees if _is_at_risk(tree.state.specification)]):
        return prefixes
    # A pattern's prompt tells the backbone what lies ahead, which helps. A phrase's makes it expect the phrase under
    # any tree, so those sentences are read afresh.
    positions, afresh, fresh = [0], [], count(len(prefixes.last))
    for tree in trees:
        own = [tree.state.row + 1, *(position for word in tree.words for position in word.positions)]
        if not tree.state.specification.pattern:
            own = list(islice(fresh, len(own)))
            afresh.append([piece for word in tree.words for piece in word.pieces])
        positions += own
    if afresh:
        states = scorer.read([prompt_for(Specification(), scorer.backbone.pieces)] * len(afresh), afresh)
        prefixes = prefixes.extended(scorer.prefixes(states, first=False))
    words = [[list(word.pieces) for word in tree.words] for tree in trees]
    labels = [tree.state.specification.label for tree in trees]
    beam = Beam(scorer, words, labels, prefixes.rows(positions), WIDTH, list(map(_held_tags, trees)))
    for tree, parse in zip(trees, beam.parses(), strict=True):
        request, (_, heads, relations) = tree.state.specification, parse.best.tree()
        if set(request.relations) <= set(relations) and request.root_place in (0, heads.index(0) + 1):
            tree.state = _moved(parse.best, positions)._replace(specification=request, row=tree.state.row)
    return prefixes


def _is_at_risk(request: Specification) -> bool:
    return not request.anchors and bool(request.pattern or any(each.follows for each in request.keywords))


def _held_tags(tree: Tree) -> list[int]:
    """Only a pattern's bare words and blanks may change their tags."""
    tags, pattern = tree.state.tree()[0], tree.state.specification.pattern
    is_open = [slot.tag == ANY and not slot.options for slot in pattern] or [False] * len(tags)
    return [ANY if may_change else tag for tag, may_change in zip(tags, is_open, strict=True)]


def _moved(state: State, positions: list[int]) -> State:
    done: dict[int, Node] = {}
    nodes = [state.node]
    for node in nodes:
        nodes += node.dependents
    for node in reversed(nodes):
        dependents = tuple(done[each.place] for each in node.dependents)
        done[node.place] = node._replace(position=positions[node.position], dependents=dependents)
    return state._replace(node=done[state.node.place])
