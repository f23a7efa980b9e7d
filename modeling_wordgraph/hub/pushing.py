"""The one way to the Hub, and its rule: nothing becomes public unless the call says `private=False`."""

import inspect
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo, HfApi
from transformers import GenerationConfig

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.hub.cards import CARD, card_on_hub, card_to_push, read_card

logger = logging.getLogger(__name__)

HUB_OPTIONS = ("private", "token", "revision", "create_pr", "commit_message", "commit_description", "tags")


def upload(
    save: Callable[[Path], object],
    sources: Sequence[str],
    repo_id: str,
    *,
    private: bool | None = True,
    token: bool | str | None = None,
    revision: str | None = None,
    tags: Sequence[str] = (),
    **commit: Any,
) -> CommitInfo:
    """Commits what `save` writes into an empty folder, with the card of the first of `sources` that has one."""
    api, public = HfApi(token=token), private is False
    with TemporaryDirectory() as name:
        staging = Path(name)
        save(staging)
        card = next(filter(None, (read_card(source, api) for source in sources)), None)

        repo_id = api.create_repo(repo_id, private=not public, exist_ok=True).repo_id
        visibility = "private" if api.model_info(repo_id).private else "public"
        if visibility == "public" and not public:
            raise InputError("the repository exists and is public; to publish there, give --public or private=False")
        if revision and not revision.startswith("refs/pr/") and not commit.get("create_pr"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        if card := card_to_push(card, card_on_hub(repo_id, api, revision), repo_id, list(tags)):
            (staging / CARD).write_text(card, encoding="utf-8", newline="\n")

        names = ", ".join(sorted(file.name for file in staging.iterdir()))
        logger.info("Uploading to the %s repository %s: %s", visibility, repo_id, names)
        commit["commit_message"] = commit.get("commit_message") or "Upload model"
        return api.upload_folder(repo_id=repo_id, folder_path=staging, revision=revision, **commit)


class PushMixin:
    """Goes before the class of transformers among the bases of a model, a tokenizer, a configuration or a pipeline."""

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Takes the options of transformers' method, but is private by default, and brings the model's card."""
        return self._upload(repo_id, [], options, {"max_shard_size": options.pop("max_shard_size", "50GB")})

    def save_pretrained(self, save_directory: Any, *args: Any, **options: Any) -> Any:
        """With `push_to_hub`, it saves and then pushes. transformers' own push would replace the folder's card."""
        save = super().save_pretrained  # type: ignore[misc]
        options |= zip(list(inspect.signature(save).parameters)[1:], args, strict=False)
        push = options.pop("push_to_hub", False) and options.get("is_main_process", True)
        repo_id = options.pop("repo_id", None) or Path(save_directory).resolve().name
        hub_options = {name: options.pop(name) for name in HUB_OPTIONS if name in options}
        saved = save(save_directory, **options)
        if push:
            self._upload(repo_id, [save_directory], hub_options, options)
        return saved

    def _upload(self, repo_id: str, folders: list[Any], options: dict[str, Any], saving: dict[str, Any]) -> CommitInfo:
        tags = options.pop("tags", None) or []
        return upload(
            lambda folder: self.save_pretrained(folder, **saving),
            [str(source) for source in (*folders, getattr(self, "name_or_path", None)) if source],
            repo_id,
            tags=[*(getattr(self, "model_tags", None) or ()), *([tags] if isinstance(tags, str) else tags)],
            **options,
        )


class SentenceGenerationConfig(PushMixin, GenerationConfig):
    """A model's `generation_config`, which can be pushed on its own."""


class ModelPushMixin(PushMixin):
    """Extends the rule to the model's `generation_config`."""

    generation_config: Any
    generation_config_class: Any = SentenceGenerationConfig

    def adjust_generation_fn(self, *args: Any, **options: Any) -> None:
        """`from_pretrained` calls this to read the saved one, which it does without regard to the class above."""
        super().adjust_generation_fn(*args, **options)  # type: ignore[misc]
        self.generation_config = SentenceGenerationConfig(**self.generation_config.to_diff_dict())
