"""Hugging Face's client, without its telemetry. Importing it takes time, so each function does that itself."""

import os
from contextlib import suppress
from pathlib import Path

_WEIGHTS = "model.safetensors"


def disable_telemetry() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The client reads it as it is imported.


def reach(repository: str) -> None:
    """Raises at once if the weights need a download and there is no network. A download would retry for a minute."""
    disable_telemetry()
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url
    from huggingface_hub.file_download import repo_folder_name

    cached = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repository, repo_type="model"))
    # timm's encoders keep their weights under several names, beside a configuration.
    if all(file.suffix == ".json" for file in cached.glob("snapshots/*/*")):
        with suppress(errors.HfHubHTTPError):  # The server answered, so the download can say what is wrong.
            get_hf_file_metadata(hf_hub_url(repository, _WEIGHTS))


def download(repository: str) -> Path:
    reach(repository)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, _WEIGHTS))
