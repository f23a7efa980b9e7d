"""The WordGraph paper's left-to-right baselines."""
