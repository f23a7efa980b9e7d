"""Uploads a model, and nothing else that lies in its folder."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi
from huggingface_hub.errors import HFValidationError

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import RESULTS, card_path, checkpoint_path, load
from modeling_wordgraph.training.card import NAME_LINE

logger = logging.getLogger(__name__)


def push(model_name: str | Path, repo_id: str, private: bool = True) -> str:
    """Pushes a saved or bundled model with its code and card, and returns the repository's address."""
    model, tokenizer = load(model_name)
    api = HfApi()
    with TemporaryDirectory() as name:
        # Saving afresh yields exactly the model's files: no training state, corpus or stray code.
        staging = Path(name)
        model.save_pretrained(staging)
        tokenizer.save_pretrained(staging)
        if (results := Path(checkpoint_path(model_name), RESULTS)).is_file():
            shutil.copyfile(results, staging / RESULTS)
        try:
            repository = api.create_repo(repo_id, private=private, exist_ok=True)
        except HFValidationError as error:
            raise InputError(str(error)) from None
        if (card := card_path(model_name)).is_file():
            text = NAME_LINE.sub(f'name = "{repository.repo_id}"', card.read_text(encoding="utf-8"))
            (staging / "README.md").write_text(text, encoding="utf-8")
        visibility = "private" if api.model_info(repository.repo_id).private else "public"
        if private and visibility == "public":
            raise InputError(f"{repository.repo_id} exists and is public; push with --public to publish there")
        names = ", ".join(sorted(file.name for file in staging.iterdir()))
        logger.info("Uploading to the %s repository %s: %s", visibility, repository.repo_id, names)
        api.upload_folder(repo_id=repository.repo_id, folder_path=staging, commit_message="Upload model")
    return str(repository)
