"""The `wordgraph` command: thin commands over the Python interface."""

from typing import Annotated

import typer

from modeling_wordgraph import __version__
from modeling_wordgraph.cli import augment, demo, evaluate, generate, prepare, push, score, train
from modeling_wordgraph.cli.running import run

app = typer.Typer(
    help="Syntax-guided text generation.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for command in (
    generate.generate,
    augment.augment,
    train.train,
    prepare.prepare,
    score.score,
    evaluate.evaluate,
    evaluate.sweep,
    push.push,
    demo.demo,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"wordgraph {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    run(app)
