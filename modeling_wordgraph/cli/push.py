"""`wordgraph push`."""

from typing import Annotated

from typer import Argument, Option

from modeling_wordgraph.cli.running import Model
lazy from modeling_wordgraph import training


def push(
    model: Model,
    repo_id: Annotated[str, Argument(help="The repository, as owner/name.")],
    private: Annotated[bool, Option("--private/--public", help="Only --public writes where all can see.")] = True,
) -> None:
    """Upload a model, with its code and card, to the Hugging Face Hub."""
    print(training.push(model, repo_id, private))
