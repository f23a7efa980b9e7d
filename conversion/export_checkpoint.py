"""A training checkpoint to a Hub repository.

python conversion/export_checkpoint.py unfinished-run my-model
"""

from pathlib import Path

from modeling_wordgraph.cli.running import Overwrite, script
from modeling_wordgraph.training.checkpoint import Checkpoint
from modeling_wordgraph.training.export import export
from modeling_wordgraph.training.folder import check_output, locked


def main(checkpoint: Path, output: Path, overwrite: Overwrite = False) -> None:
    """Export the best weights that a run has had so far."""
    state = Checkpoint.load(checkpoint)
    with locked(output):
        check_output(output, overwrite)
        export(state, output)


if __name__ == "__main__":
    script(main)
