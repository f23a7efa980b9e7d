"""Joins the tokenizer of a saved model with that of a new corpus, for fine-tuning."""

from modeling_wordgraph.text.tokenizer import WordGraphTokenizer


def merge_tokenizers(parent: WordGraphTokenizer, new: WordGraphTokenizer, size: int) -> WordGraphTokenizer:
    """The parent's first `size` tokens keep their ids, and new ones follow. Where spellings differ, `new` decides."""
    old, content = parent.vocabulary, new.vocabulary
    tokens = list(dict.fromkeys(old["tokens"][:size] + content["tokens"]))
    ids = {token: index for index, token in enumerate(tokens)}
    readings = [[ids[content["tokens"][index]], *columns] for index, *columns in content["readings"]]
    spelling = content["spelling"]
    spelling |= {side: old["spelling"][side] | spelling[side] for side in ("glue_after", "glue_before")}
    return WordGraphTokenizer(vocabulary=content | {"tokens": tokens, "readings": readings + old["readings"]})
