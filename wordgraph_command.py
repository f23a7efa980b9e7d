"""Starts the `wordgraph` command. It stands outside the package so as to run before the package is imported."""

import gc


def main() -> None:
    # Importing PyTorch and transformers makes millions of objects and no garbage: collecting costs a second.
    gc.disable()
    from modeling_wordgraph import cli

    gc.enable()
    cli.main()
