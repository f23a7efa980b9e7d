import pytest
import torch
from helpers import any_heads, projective_heads
from hypothesis import given

from modeling_wordgraph import InputError
from modeling_wordgraph.models.wordgraph.graph import lay_out
from modeling_wordgraph.syntax.growth import growth_steps
from modeling_wordgraph.syntax.trees import breadth_first, check_tree, dependents, projectivize


def preorder(heads, head=0):
    return [position for child in dependents(heads)[head] for position in (child, *preorder(heads, child))]


def growth_order(heads, depth_first):
    return [place + 1 for place, _ in growth_steps(heads, depth_first)]


def ancestors(heads, position):
    found = []
    while position:
        position = heads[position - 1]
        found.append(position)
    return found


def is_projective(heads):
    arcs = enumerate(heads, 1)
    return all(
        head in ancestors(heads, between)
        for word, head in arcs
        for between in range(min(word, head) + 1, max(word, head))
    )


def test_table_1_of_the_paper():
    words, heads = ["My", "dog", "also", "likes", "eating", "sausage"], [2, 4, 4, 0, 4, 5]
    flattened = [
        "likes",
        "dog likes",
        "dog also likes",
        "dog also likes eating",
        "My dog also likes eating",
        "My dog also likes eating sausage",
    ]
    assert [
        " ".join(words[place] for place in shown) for _, shown in growth_steps(heads, depth_first=False)
    ] == flattened


@given(any_heads(16))
def test_lifting_makes_a_projective_tree_and_only_moves_words_to_their_ancestors(heads):
    lifted = projectivize(heads)
    check_tree(lifted)
    assert is_projective(lifted)
    assert all(head in ancestors(heads, position) for position, head in enumerate(lifted, 1))
    assert (lifted == heads) == is_projective(heads)


def test_depth_first_growth_finishes_each_phrase_before_the_next():
    heads = [2, 3, 0, 5, 3]  # The cat ate a fish
    assert growth_order(heads, depth_first=True) == [3, 2, 1, 5, 4]
    assert growth_order(heads, depth_first=False) == [3, 2, 5, 1, 4]


@pytest.mark.parametrize("depth_first", [False, True])
@given(projective_heads())
def test_the_layout_follows_the_order_of_growth(depth_first, heads):
    tensor = torch.tensor([[*heads, 0, 0]])
    words = torch.tensor([[2] * len(heads) + [0, 0]])
    graph = lay_out(words, words * 0, tensor, words * 0, depth_first)
    order = [position - 1 for position in (preorder if depth_first else breadth_first)(heads)]
    assert graph.places[0, : len(heads)].tolist() == order
    node = {place: step for step, place in enumerate(order, 1)}
    before, after = graph.neighbours()
    for place in range(len(heads) - 1):
        assert (after[node[place]], before[node[place + 1]]) == (node[place + 1], node[place])


def test_a_deep_tree_needs_no_recursion():
    heads = list(range(1000))
    assert projectivize(heads) == heads
    assert growth_order(heads, depth_first=True) == list(range(1, 1001))


@pytest.mark.parametrize(
    ("heads", "cause"),
    [([0, 3, 2], "cycle"), ([2, 1], "no roots"), ([0, 0], "2 roots"), ([0, 5], "head 5"), ([0, -1], "head -1")],
)
def test_what_is_not_a_tree_is_named(heads, cause):
    with pytest.raises(InputError, match=cause):
        check_tree(heads)
