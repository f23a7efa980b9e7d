import modeling_wordgraph.evaluation.metric as base
import modeling_wordgraph.evaluation.nearest as nearest


class BinaryMatch(base.SentenceMetric):
    """GrammarGAN's binary match of tag sequences, each a string with spaces, against those of `train`."""

    references_as = "train"

    def _compute(self, predictions: list[str], train: list[str], length: int) -> dict[str, float]:
        samples, corpus = ([tags.split() for tags in side] for side in (predictions, train))
        return {"binary_match": nearest.binary_match(samples, corpus, length)}
