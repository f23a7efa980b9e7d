"""The rule that every route to the Hub follows."""

from pathlib import Path
from typing import Any

from huggingface_hub import upload_file


class PushMixin:
    """Goes before the class of transformers among the bases of a model, a tokenizer or a configuration."""

    def push_to_hub(self, repo_id: str, *, private: bool | None = True, **kwargs: Any) -> Any:
        """Creates a private repository unless told otherwise, and keeps the card that the model came with."""
        commit = super().push_to_hub(repo_id, private=private, **kwargs)  # type: ignore[misc]
        folder = getattr(self, "name_or_path", "")
        card = Path(folder or "", "README.md")
        if not folder or not card.is_file():
            return commit
        revision = commit.pr_revision or kwargs.get("revision")
        target = {"repo_id": commit.repo_url.repo_id, "revision": revision, "token": kwargs.get("token")}
        return upload_file(path_or_fileobj=card, path_in_repo="README.md", **target)
