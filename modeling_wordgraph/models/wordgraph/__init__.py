"""WordGraph. Read modeling.py, causal.py and decoder.py to follow the default model."""
