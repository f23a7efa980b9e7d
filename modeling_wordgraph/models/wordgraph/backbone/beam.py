"""Scores plain text by summing over its trees, with a beam that moves word by word (Stern et al., 2017).

The words are fixed, so the backbone reads a sentence once, and every tree shares its states. After each word the beam
holds the likeliest partial trees, and their total is the probability of the words so far.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.backbone.alignment import tail_length
from modeling_wordgraph.models.wordgraph.backbone.decisions import spelling_scores
from modeling_wordgraph.models.wordgraph.backbone.prefixes import Prefixes
from modeling_wordgraph.models.wordgraph.backbone.scorer import Scorer, Step, penalised
from modeling_wordgraph.models.wordgraph.backbone.transitions import OPEN, STOP, WRITE, Move, State
from modeling_wordgraph.models.wordgraph.roles import Roles
from modeling_wordgraph.models.wordgraph.specification import ANY, Specification
from modeling_wordgraph.syntax.sentence import MAX_WORDS

MARGIN = 9.0  # nats: a partial tree this far behind the best is dropped
TAGS = 4  # that are tried for a word


class Hypothesis(NamedTuple):
    score: float
    state: State


class Writing(NamedTuple):
    """A word under one tag, before its pieces are scored."""

    estimate: float  # with the backbone's own probability for the first piece
    score: float
    state: State
    tag: int
    row: int  # of its hidden vector


@dataclass(kw_only=True)
class Parse:
    prefixes: list[float]  # the log-probability of the first word, of the first two, and so on
    total: float
    best: State


class Beam:
    """Searches a batch of sentences together. `words` has the pieces of each word of each sentence.

    `prefixes` has the state before each sentence and after each of its pieces, end to end. Any `tags` must hold.
    """

    def __init__(
        self,
        network: Scorer,
        words: list[list[list[int]]],
        labels: list[int],
        prefixes: Prefixes,
        width: int,
        tags: list[list[int]] | None = None,
    ) -> None:
        self.network, self.words, self.seen = network, words, Roles(network.roles)
        self.prefixes, self.width, self.tags = prefixes, width, tags
        starts = accumulate((sum(map(len, each)) + 1 for each in words), initial=1)
        self.first_states = [
            State.start(Specification(longest=MAX_WORDS, label=label), network.root_relation, start)
            for label, start in zip(labels, starts, strict=False)
        ]

    def parses(self) -> list[Parse]:
        beams = {index: [Hypothesis(score=0.0, state=state)] for index, state in enumerate(self.first_states)}
        prefixes: list[list[float]] = [[] for _ in self.words]
        for place in range(max(map(len, self.words))):
            beams |= self._write(
                {index: beam for index, beam in beams.items() if place < len(self.words[index])}, place
            )
            for index, sentence in enumerate(self.words):
                prefixes[index] += [_total(beams[index])] * (place < len(sentence))
        return [
            Parse(prefixes=prefixes[index], total=_total(whole), best=max(whole, key=lambda each: each.score).state)
            for index, whole in sorted(self._close(beams).items())
        ]

    def _hear(self, beams: dict[int, list[Hypothesis]]) -> tuple[list[int], list[Hypothesis], Step]:
        owners = [index for index, beam in beams.items() for _ in beam]
        flat = [each for beam in beams.values() for each in beam]
        return owners, flat, self.network.hear([each.state for each in flat], self.prefixes, self.seen)

    def _write(self, beams: dict[int, list[Hypothesis]], place: int) -> dict[int, list[Hypothesis]]:
        """Closes and opens nodes in every promising way, until each way has written the word at `place`."""
        states = {index: beam[0].state for index, beam in beams.items()}
        guesses = {index: self._guesses(self.words[index][place], state) for index, state in states.items()}
        for index, guess in guesses.items():
            if self.tags and (tag := self.tags[index][place]) != ANY:
                guess.masked_fill_(torch.arange(len(guess), device=guess.device) != tag, -torch.inf)
        writings: dict[int, list[Writing]] = defaultdict(list)
        hidden: list[Tensor] = []
        while beams:
            owners, flat, step = self._hear(beams)
            actions = step.actions.log_softmax(1) + step.actions.new_tensor([each.score for each in flat])[:, None]
            is_fused = step.seen_tags.new_tensor([bool(each.state.tail) for each in flat])[:, None]
            tags = penalised(torch.where(is_fused, step.tags, step.free_tags), step.seen_tags).log_softmax(1)
            scores = tags + actions[:, WRITE, None]
            estimates, best_tags = (scores + torch.stack([guesses[index] for index in owners])).topk(
                min(TAGS, tags.shape[1])
            )
            first = sum(map(len, hidden))
            hidden.append(step.hidden)
            columns = (column.tolist() for column in (estimates, scores.gather(1, best_tags), best_tags))
            for row, (index, each, *own) in enumerate(zip(owners, flat, *columns, strict=True)):
                writings[index] += [
                    Writing(estimate=estimate, score=score, state=each.state, tag=tag, row=first + row)
                    for estimate, score, tag in zip(*own, strict=True)
                    if estimate > max(own[0][0] - MARGIN, -torch.inf)
                ]
            relations = penalised(step.relations, step.seen_relations).log_softmax(1) + actions[:, OPEN, None]
            # STOP is column 0. A state can do no better than to write the word under its best tag.
            moves, start, beams = torch.cat([actions[:, STOP, None], relations], 1), 0, {}
            for index in dict.fromkeys(owners):
                end = start + owners.count(index)
                floor = max((each.estimate for each in writings[index]), default=-torch.inf) - MARGIN
                needs_end = not any(each.state.waiting == 1 for each in writings[index])
                floor -= float(guesses[index].max())
                if beam := self._best_moves(flat[start:end], moves[start:end], floor, needs_end):
                    beams[index] = beam
                start = end
        return self._spelled(writings, torch.cat(hidden), place)

    def _best_moves(self, beam: list[Hypothesis], scores: Tensor, floor: float, needs_end: bool) -> list[Hypothesis]:
        """With `needs_end`, they include one towards a tree that could end after this word, whatever its score."""
        width, waiting = scores.shape[1], scores.new_tensor([each.state.waiting for each in beam])[:, None]
        scores[:, 0].masked_fill_(scores.new_tensor([each.state.node.head is None for each in beam]).bool(), -torch.inf)
        best = scores.flatten().topk(min(self.width, scores.numel()))
        floor = max(floor, float(best.values[0]) - MARGIN)
        chosen = {
            move: score
            for score, move in zip(best.values.tolist(), best.indices.tolist(), strict=True)
            if score > floor
        }
        if needs_end:
            opens = torch.arange(width, device=scores.device) > 0
            score, move = scores.masked_fill(waiting + opens > 1, -torch.inf).flatten().max(0)
            chosen |= {int(move): float(score)} if score > -torch.inf else {}
        return [
            Hypothesis(
                score=score,
                state=beam[move // width].state.after(
                    Move(action=OPEN, relation=move % width - 1) if move % width else Move(action=STOP)
                ),
            )
            for move, score in chosen.items()
        ]

    def _guesses(self, pieces: list[int], state: State) -> Tensor:
        """[tags]: the backbone's own log-probability of a word's first piece, given each tag."""
        head, prefixes, position = self.network.word_head, self.prefixes, state.position
        if not pieces:
            return torch.zeros_like(prefixes.masses[0, :-1])
        logit = head.backbone.piece_logits(prefixes.last[position], pieces[0])
        joint = logit - prefixes.normalisers[position] + head.log_shares[pieces[0], :-1]
        return (joint - prefixes.masses[position, :-1]).clamp_max(0)

    def _spelled(self, writings: dict[int, list[Writing]], hidden: Tensor, place: int) -> dict[int, list[Hypothesis]]:
        """Keeps the best writings, and adds the exact scores of their pieces."""
        kept: list[tuple[int, Writing]] = []
        for index, own in writings.items():
            own.sort(key=lambda each: -each.estimate)
            best = [each for each in own[: self.width] if each.estimate > own[0].estimate - MARGIN]
            ending = next(each for each in own if each.state.waiting == 1)
            kept += [(index, each) for each in (best if any(each is ending for each in best) else [*best, ending])]
        scores = hidden.new_tensor([each.score for _, each in kept], dtype=torch.float)
        if rows := [row for row, (index, _) in enumerate(kept) if self.words[index][place]]:
            free = [kept[row] for row in rows]
            scores[rows] += self._piece_scores(
                [self.words[index][place] for index, _ in free], [each for _, each in free], hidden
            )
        beams = defaultdict(list)
        for (index, each), score in zip(kept, scores.tolist(), strict=True):
            sentence, state = self.words[index], each.state
            tail = tail_length(list(map(len, sentence[place : place + 16])), 0)
            state = state.after(Move(action=WRITE, tag=each.tag), state.position + len(sentence[place]), tail)
            beams[index].append(Hypothesis(score=score, state=state))
        return beams

    def _piece_scores(self, words: list[list[int]], writings: list[Writing], hidden: Tensor) -> Tensor:
        network, device = self.network, hidden.device
        tags, rows, firsts = torch.tensor(
            [(each.tag, each.row, word[0]) for each, word in zip(writings, words, strict=True)], device=device
        ).T
        queries, shift = network.first_queries([each.state for each in writings], hidden[rows], tags, self.prefixes)
        scores = network.word_head.log_probability(queries + shift, firsts, tags)
        # The rest of a word depends on its tag alone, and not on the tree.
        steps = [
            (row, each.state.position + offset, each.tag, each.state.specification.label, following)
            for row, (each, word) in enumerate(zip(writings, words, strict=True))
            for offset, following in enumerate([*word[1:], -1], 1)
        ]
        table = torch.tensor(steps, device=device)
        distinct, index = table[:, 1:].unique(dim=0, return_inverse=True)
        return scores.index_add(0, table[:, 0], spelling_scores(network, distinct, self.prefixes)[index])

    def _close(self, beams: dict[int, list[Hypothesis]]) -> dict[int, list[Hypothesis]]:
        """Stops every node of the trees in which none still waits for a word."""
        beams = {index: [each for each in beam if not each.state.waiting] for index, beam in beams.items()}
        whole: dict[int, list[Hypothesis]] = {}
        while beams:
            owners, flat, step = self._hear(beams)
            beams = {}
            for index, each, score in zip(owners, flat, step.actions.log_softmax(1)[:, STOP].tolist(), strict=True):
                state = each.state.after(Move(action=STOP))
                (whole if state.is_whole else beams).setdefault(index, []).append(
                    Hypothesis(score=each.score + score, state=state)
                )
        return whole


def _total(beam: list[Hypothesis]) -> float:
    return float(torch.tensor([each.score for each in beam], dtype=torch.float64).logsumexp(0))
