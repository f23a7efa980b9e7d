"""The word head over a backbone: a softmax over the pieces that can start a word of a tag, or continue any word."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.wordgraph.backbone.filters import Filter
from modeling_wordgraph.nn.backbone import Backbone
from modeling_wordgraph.nn.lexicon import by_tag
from modeling_wordgraph.nn.linear import linear
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.nn.statistics import PieceStatistics
from modeling_wordgraph.text.spelling import FINAL_MARKS

MIN_SHARE, MAX_KINDS = 0.03, 3  # a piece that the corpus lacks is offered to its likeliest kinds
FLOOR = 1e-4  # of p(kind | piece), so that any text has a score
DISCOURAGED = 12.0  # nats


class PieceCounts(nn.Module):
    """p(kind | piece), where a kind is a tag whose word the piece starts, or last of all the continuation of a word.

    The corpus's counts are smoothed by a classifier on the backbone's embeddings. That gives tags to pieces that the
    corpus lacks, and so opens the vocabulary.
    """

    piece_entries: Tensor  # [entries, 3]: a piece, a kind, and how often the corpus has them together
    classifier: Tensor

    def __init__(self, entries: int, size: int, kinds: int) -> None:
        super().__init__()
        self.register_buffer("piece_entries", torch.zeros(entries, 3, dtype=torch.int32))
        self.register_buffer("classifier", torch.zeros(size + 1, kinds))

    def set_statistics(self, statistics: PieceStatistics, backbone: Backbone) -> None:
        self.piece_entries.copy_(statistics.entries)
        counts = self._counts(backbone)
        seen = counts.any(1)
        inputs, targets = _inputs(backbone)[seen], functional.normalize(counts[seen], p=1)
        weights = torch.zeros_like(self.classifier, device=backbone.device, requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=80, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = functional.cross_entropy(inputs @ weights, targets) + 0.05 * weights.square().sum() / len(inputs)
            total.backward()
            return total.detach()

        optimizer.step(loss)
        self.classifier.copy_(weights.detach())

    def shares(self, backbone: Backbone) -> tuple[Tensor, Tensor]:
        """[pieces, kinds]: p(kind | piece), and whether the piece is ever drawn as that kind."""
        counts, texts = self._counts(backbone), backbone.pieces.texts
        guesses = (_inputs(backbone) @ self.classifier.to(counts)).softmax(1)
        shares = (counts + guesses) / (counts.sum(1, keepdim=True) + 1)
        is_letters, is_spaced = (
            counts.new_tensor([(text.removeprefix(" ").isalpha(), text[:1] == " ") for text in texts]).bool().T
        )
        least = shares.topk(min(MAX_KINDS, shares.shape[1])).values[:, -1:].clamp_min(MIN_SHARE)
        starts = counts[:, :-1].sum(1) * is_letters
        has_spaces = starts[is_spaced].sum() > starts.sum() / 2  # then only a piece with its space starts a new word
        offered = (shares >= least) & (is_letters & (is_spaced | ~has_spaces))[:, None]
        offered[:, -1] = is_letters & ~is_spaced
        offered |= counts > 0
        offered[(shares * is_letters[:, None]).argmax(0), torch.arange(shares.shape[1])] |= ~offered.any(0)
        return shares.clamp_min(FLOOR), offered

    def _counts(self, backbone: Backbone) -> Tensor:
        pieces, kinds, counts = self.piece_entries.to(backbone.device, torch.long).T
        table = torch.zeros(len(backbone.embeddings), self.classifier.shape[1], device=backbone.device)
        return table.index_put_((pieces, kinds), counts.float())


def _inputs(backbone: Backbone) -> Tensor:
    return functional.pad(functional.normalize(backbone.embeddings.float()), (0, 1), value=1.0)


class PieceHead:
    """p(piece | kind) = softmax(query . embedding[piece] + log p(kind | piece)), over the pieces of that kind.

    With the backbone's last state as the query, that is the backbone's own distribution, given the kind. A query has
    two more entries, which are 1 to discourage a final mark, and the start of fused words.
    """

    def __init__(self, backbone: Backbone, counts: PieceCounts, fused: dict[str, list[str]]) -> None:
        shares, self.offered = counts.shares(backbone)
        self.backbone, self.shares, self.log_shares = backbone, shares * self.offered, shares.log()
        texts = [text.strip().lower() for text in backbone.pieces.texts]
        # The "don" of "don't", but not the "can" of "can't", which is also how a word of its own starts.
        forms = {key.partition("\t")[0]: words for key, words in fused.items()}
        firsts = {form: texts[backbone.pieces.of(" " * form[0].isalpha() + form)[0]] for form in forms}
        starts = {first for form, first in firsts.items() if len(first) > len(forms[form][0]) or first == form}
        starts -= {word for words in fused.values() for word in words}
        marks = [(bool(text) and FINAL_MARKS.issuperset(text), text in starts) for text in texts]
        self.extras = shares.new_tensor(marks) * -DISCOURAGED
        self.norm = float(backbone.embeddings.float().norm(dim=1).mean())
        self.members = [column.nonzero()[:, 0] for column in self.offered.T]
        self.places = self.offered.cumsum(0) - 1  # of each piece among the members of each kind
        self.tables = [self._vectors(pieces, kind).to(backbone.dtype) for kind, pieces in enumerate(self.members)]
        self._filtered_tables: WeakKeyDictionary[Filter, Tensor] = WeakKeyDictionary()
        self.usual_tags = shares[:, :-1].argmax(1).tolist()

    def masses(self, states: Tensor) -> Tensor:
        """[rows, kinds + 1]: the backbone's log-probability that each kind comes next, and its log-normaliser."""
        parts = []
        for part in states.split(256):
            logits = self.backbone.logits(part)
            top = logits.amax(1, keepdim=True)
            weights = logits.sub_(top).exp_()
            total = weights.sum(1, keepdim=True)
            parts.append(torch.cat([(weights @ self.shares / total + 1e-6).log(), top + total.log()], 1))
        return torch.cat(parts)

    def log_probability(self, queries: Tensor, words: Tensor, tags: Tensor) -> Tensor:
        """A piece that is not offered to its kind is scored as one more choice."""
        order, groups = by_tag(tags, queries, words)
        scores = []
        for kind, group, pieces in groups:
            logits, is_offered = self._logits(group, self.tables[kind]), self.offered[pieces, kind]
            scores.append(pick(logits, self.places[pieces, kind].clamp_min(0)))
            if not is_offered.all():
                own = (functional.pad(group, (0, 1), value=1.0) * self._vectors(pieces, kind)).sum(1)
                scores[-1] = scores[-1].where(is_offered, functional.logsigmoid(own - logits.float().logsumexp(1)))
        return torch.cat(scores)[order.argsort()]

    def sampler(self, sampler: Sampler) -> Callable[..., Tensor]:
        def draw(queries: Tensor, kinds: Tensor, sharpness: Tensor | None, filters: Sequence[Filter | None]) -> Tensor:
            groups, drawn = defaultdict(list), torch.empty_like(kinds)
            for row, key in enumerate(zip(kinds.tolist(), filters, strict=True)):
                groups[key].append(row)
            for (kind, only), rows in groups.items():
                index = kinds.new_tensor(rows)
                pieces, logits = self._filtered(queries[index], kind, only)
                drawn[index] = pieces[sampler(logits, None if sharpness is None else sharpness[index])]
            return drawn

        return draw

    def masses_among(self, last: Tensor, filters: dict[int, Filter]) -> Tensor:
        """[rows, tags]: the backbone's log-probability of each tag, given that the piece is one that its filter has."""
        logits = last.new_full((len(last), len(self.tables) - 1), -torch.inf)
        for tag, only in filters.items():
            logits[:, tag] = self._filtered(functional.pad(last, (0, 2)), tag, only)[1].float().logsumexp(1)
        return logits.log_softmax(1)

    def _filtered(self, queries: Tensor, kind: int, only: Filter | None) -> tuple[Tensor, Tensor]:
        """The pieces that may come, and their logits."""
        if only is None:
            return self.members[kind], self._logits(queries, self.tables[kind])
        pieces = only.pieces.to(queries.device)
        if only.is_ban:
            banned = self.places[pieces, kind][self.offered[pieces, kind]]
            return self.members[kind], self._logits(queries, self.tables[kind]).index_fill_(1, banned, -1e4)
        if only not in self._filtered_tables:
            self._filtered_tables[only] = self._vectors(pieces, kind).to(self.backbone.dtype)
        return pieces, self._logits(queries, self._filtered_tables[only])

    def _logits(self, queries: Tensor, table: Tensor) -> Tensor:
        return linear(functional.pad(queries, (0, 1), value=1.0).to(self.backbone.dtype), table)

    def _vectors(self, pieces: Tensor, kind: int) -> Tensor:
        """The bias is the last entry, which saves a pass over the logits."""
        biases = self.log_shares[pieces, kind] + self.backbone.bias[pieces]
        return torch.cat([self.backbone.embeddings[pieces].float(), self.extras[pieces], biases[:, None]], 1)
