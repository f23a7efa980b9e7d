"""Uploads a model, and nothing else that lies in its folder."""

import shutil
from pathlib import Path

from modeling_wordgraph.errors import located
from modeling_wordgraph.hub.failures import hub_failures
from modeling_wordgraph.hub.pushing import upload
from modeling_wordgraph.loading import RESULTS, Source


def push(model_name: str | Path, repo_id: str, private: bool = True) -> str:
    """Pushes a saved, bundled or Hub model with its code and card, and returns the repository's address."""
    source = Source(model_name)
    parts, results = source.load(), source.file(RESULTS)

    def save(folder: Path) -> None:
        # Saving afresh yields exactly the model's files: no training state, corpus or stray code.
        for part in parts:
            part.save_pretrained(folder)
        if results:
            shutil.copyfile(results, folder / RESULTS)

    with located(f"pushing to {repo_id}"), hub_failures():
        return str(upload(save, [source.location], repo_id, private=private).repo_url)
