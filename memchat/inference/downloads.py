"""Finds the pretrained models, and downloads them on the first run."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

lazy from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
lazy from huggingface_hub.errors import HfHubHTTPError

from memchat.errors import MemChatError
from memchat.inference.config import E5_SMALL, FLAN_T5_BASE, PretrainedModel

DIRECTORY_VARIABLE = "MEMCHAT_PRETRAINED"

logger = logging.getLogger(__name__)


def locate_models(
    models: Sequence[PretrainedModel] = (E5_SMALL, FLAN_T5_BASE),
) -> dict[PretrainedModel, Path]:
    """Returns each model's directory, after downloading those that are not cached."""
    if parent := os.environ.get(DIRECTORY_VARIABLE):
        return {model: _find_in_directory(Path(parent).expanduser(), model) for model in models}
    return {model: _find_in_cache(model) or _download_model(model, models) for model in models}


def _find_in_directory(parent: Path, model: PretrainedModel) -> Path:
    directory = parent / model.name
    for filename in model.files:
        if not (directory / filename).is_file():
            raise MemChatError(
                f"{DIRECTORY_VARIABLE} is set, but {directory / filename} is missing; "
                f"copy it from huggingface.co/{model.repository}"
            )
    return directory


def _find_in_cache(model: PretrainedModel) -> Path | None:
    paths = [
        try_to_load_from_cache(model.repository, filename, revision=model.revision)
        for filename in model.files
    ]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download_model(model: PretrainedModel, all_models: Sequence[PretrainedModel]) -> Path:
    try:
        # A connectivity check with no retries, so that being offline fails at once. Any HTTP
        # status passes it: hf_hub_download retries 429 and 5xx, and raises for the others.
        with suppress(HfHubHTTPError):
            url = hf_hub_url(model.repository, model.files[0], revision=model.revision)
            get_hf_file_metadata(url, timeout=15)
        logger.warning(
            "Downloading %s (%d MB of %.1f GB in all). This happens once.",
            model.repository,
            model.megabytes,
            sum(required.megabytes for required in all_models) / 1000,
        )
        paths = [
            hf_hub_download(model.repository, filename, revision=model.revision)
            for filename in model.files
        ]
    except Exception as error:  # the hub's errors come from whichever HTTP client it uses
        cause = getattr(error, "strerror", None) or type(error).__name__
        names = " and ".join(f"{required.name}/" for required in all_models)
        raise MemChatError(
            f"cannot download {model.repository} ({cause}): connect to the internet and run this "
            f"again, or set {DIRECTORY_VARIABLE} to a directory that contains {names} from "
            "huggingface.co"
        ) from error
    return Path(paths[0]).parent
