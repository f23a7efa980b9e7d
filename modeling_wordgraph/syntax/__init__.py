"""Sentences and their trees: the data types, tree arithmetic, CoNLL-U and parsing."""
