"""The decisions of a step, each stated once and settled by a policy: in training, in scoring and in decoding."""

from collections.abc import Sequence

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.backbone.prefixes import Prefixes
from modeling_wordgraph.models.wordgraph.backbone.scorer import Scorer, Step
from modeling_wordgraph.models.wordgraph.backbone.transitions import OPEN, OPEN_DUE, WRITE, Move, State
from modeling_wordgraph.models.wordgraph.policy import Policy, TeacherForcing
from modeling_wordgraph.models.wordgraph.roles import UNSEEN_ROLE, Roles
from modeling_wordgraph.models.wordgraph.specification import ANY


def decide(
    scorer: Scorer, states: Sequence[State], prefixes: Prefixes, seen: Roles, policy: Policy
) -> tuple[list[Move], dict[int, int], Tensor]:
    """Each state's action; then a relation, or a tag and a first piece. Returns the moves, pieces and scores."""
    step, device = scorer.hear(states, prefixes, seen), scorer.roles.device
    scores = torch.zeros(len(states), device=device)

    def among(rows: list[int]) -> Tensor:
        policy.focus([states[row] for row in rows], [actions[row] for row in rows])
        return torch.tensor(rows, device=device)

    def settle(values: list[int], rows: list[int], choices: Tensor) -> None:
        for row, choice in zip(rows, choices.tolist(), strict=True):
            values[row] = choice
        if policy.keeps_scores:
            scores.index_add_(0, torch.tensor(rows, device=device), policy.take_scores())

    actions, pieces = [0] * len(states), [0] * len(states)
    policy.focus(states)
    settle(actions, list(range(len(states))), policy.choose("action", step.actions))

    relations = list(map(State.known_relation, states, actions, strict=True))
    if rows := [row for row, action in enumerate(actions) if action in (OPEN, OPEN_DUE) and relations[row] == ANY]:
        index = among(rows)
        chosen = policy.choose("relation", step.relations[index], step.seen_relations[index], UNSEEN_ROLE)
        settle(relations, rows, chosen)

    tags = [state.known_tag(action) if action >= WRITE else ANY for state, action in zip(states, actions, strict=True)]
    if rows := [row for row, action in enumerate(actions) if action >= WRITE and tags[row] == ANY]:
        index = among(rows)
        logits = _tag_logits(scorer, step, index, [states[row] for row in rows], [actions[row] for row in rows])
        settle(tags, rows, policy.choose("tag", logits, step.seen_tags[index], UNSEEN_ROLE))

    if rows := [row for row, action in enumerate(actions) if states[row].writes_freely(action)]:
        index, chosen = among(rows), torch.tensor([tags[row] for row in rows], device=device)
        queries, shift = scorer.first_queries([states[row] for row in rows], step.hidden[index], chosen, prefixes)
        settle(pieces, rows, policy.choose_word(queries, chosen, shift))
    return list(map(Move, actions, relations, tags, strict=True)), {row: pieces[row] for row in rows}, scores


def _tag_logits(scorer: Scorer, step: Step, index: Tensor, states: list[State], actions: list[int]) -> Tensor:
    """A given word is its own evidence, and a fused one has none but the backbone's state."""
    given = list(map(State.given_word, states, actions, strict=True))
    pieces = index.new_tensor([scorer.backbone.pieces.of(each.text)[0] if each and each.text else -1 for each in given])
    is_free = index.new_tensor(list(map(State.writes_freely, states, actions, strict=True)), dtype=torch.bool)
    evidence = scorer.word_head.log_shares[pieces, :-1] * (pieces >= 0)[:, None]
    return torch.where(is_free[:, None], step.free_tags[index], step.tags[index] + evidence)


def spell(
    scorer: Scorer, places: Tensor, prefixes: Prefixes, policy: Policy, allowed: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """After a piece of each free word: the next piece, or -1 at its end, and the score of that.

    `places` is [words, 3]: the position, the tag and the label.
    """
    positions, tags, labels = places.T
    hidden, logits = scorer.within_word(positions, tags, labels, prefixes)
    rows = policy.choose("more", logits, allowed, penalty=0.0).nonzero()[:, 0]
    pieces, scores = torch.full_like(tags, -1), policy.take_scores() if policy.keeps_scores else logits[:, 0]
    if len(rows):
        policy.focus_within(rows)
        queries = scorer.queries(hidden[rows], prefixes.last[positions[rows]], logits.new_zeros(len(rows), 2))
        pieces[rows] = policy.choose_word(queries, torch.full_like(rows, scorer.continuation))
        scores = scores.index_add(0, rows, policy.take_scores()) if policy.keeps_scores else scores
    return pieces, scores


def spelling_scores(scorer: Scorer, steps: Tensor, prefixes: Prefixes) -> Tensor:
    """Takes the `places` of `spell`, with the piece that does follow, or -1, in a last column."""
    following = steps[:, -1]
    policy = TeacherForcing(scorer.word_head, more=(following >= 0).long(), word=following[following >= 0])
    return spell(scorer, steps[:, :-1], prefixes, policy)[1]
