"""From checked requests to batches of sentences, each of which knows what it was asked with."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from modeling_wordgraph.generation.novelty import Novelty
from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.generation.ranking import Ranking


class Order(NamedTuple):
    specification: Any  # the request, as the model's decoder reads it
    label_id: int
    id: str | int | None
    keywords: tuple[str, ...]


def batches(
    orders: list[list[Order]],
    count: int,
    size: int,
    decode: Callable[[list], GeneratedSentences],
    novelty: Novelty | None,
    ranking: Ranking | None,
) -> Iterator[GeneratedSentences]:
    """`count` sentences for each order. Those of one request take turns, so that output cut short is still balanced."""
    has_labels = any(order.label_id for group in orders for order in group)
    has_ids = any(order.id is not None for group in orders for order in group)
    has_keywords = any(order.keywords for group in orders for order in group)

    def decoded(specifications: list) -> GeneratedSentences:
        # Joining trims the padding, and copies the tensors so that they can be trained on.
        return GeneratedSentences.join([decode(specifications)])

    def draw(batch: list[Order]) -> GeneratedSentences:
        specifications, labels, ids, keywords = map(list, zip(*batch, strict=True))
        output = ranking.best(specifications, decoded, size) if ranking else decoded(specifications)
        output.label_ids = output.sequences.new_tensor(labels) if has_labels else None
        output.ids = ids if has_ids else None
        output.keywords = keywords if has_keywords else None
        return output

    rows = (order for group in orders for _ in range(count) for order in group)
    while batch := list(islice(rows, size)):
        yield from novelty.fill(batch, draw) if novelty else [draw(batch)]
