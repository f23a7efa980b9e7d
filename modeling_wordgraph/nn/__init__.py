"""Layers, word heads and sampling that several models share."""
