"""What a model that chooses analyses takes from its vocabulary and its corpus."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.nn.statistics import AnalysisStatistics
from modeling_wordgraph.text.dictionary import Analysis
from modeling_wordgraph.text.tokenizer import UNKNOWN, WordGraphTokenizer
from modeling_wordgraph.training.batches import Examples
from modeling_wordgraph.training.rules import RuleCounts

NEW_WORDS = 0.1  # added to the words that an analysis had once, which stand for those that it has yet to have


def analyses_to_choose(tokenizer: WordGraphTokenizer, inherited: Sequence[list[str]] = ()) -> list[list[str]]:
    """The empty analysis, a parent's, and then the vocabulary's. None at all if each tag has just one."""
    dictionary = tokenizer.dictionary
    if not inherited and len(set(map(dictionary.tag, dictionary.analyses))) == len(dictionary.analyses):
        return []
    return list(map(list, dict.fromkeys([Analysis(), *map(tuple, inherited), *dictionary.analyses])))


def analysis_statistics(
    examples: Examples,
    tokenizer: WordGraphTokenizer,
    config: SentenceConfig,
    entries: Tensor,
    parent_rules: Mapping[str, Tensor],
) -> AnalysisStatistics:
    dictionary, ids = tokenizer.dictionary, config.analysis_ids
    starts = {name: index * config.vocab_size for index, name in enumerate(config.tag_names)}
    places = {key: place for place, key in enumerate(entries.tolist())}
    counts: dict[tuple[int, int], float] = defaultdict(float)
    for word, _, analysis, frequency in dictionary.readings:
        start = starts[dictionary.tag(analysis)]
        if start + word in places:
            counts[places[start + word], ids[analysis]] += frequency
            unknown = places[start + UNKNOWN], ids[analysis]
            counts[unknown] = counts.get(unknown, NEW_WORDS) + (frequency == 1)
    readings = sorted(counts)
    return AnalysisStatistics(
        readings=torch.tensor(readings).T,
        reading_counts=torch.tensor([counts[reading] for reading in readings]),
        rules=RuleCounts(config, examples.batches(2048)).tables(parent_rules),
    )
