"""Hugging Face's client, without its telemetry. Importing it takes time, so each function does that itself."""

import os
from contextlib import suppress
from pathlib import Path

_WEIGHTS = "model.safetensors"
_LONGEST_WAIT_SECONDS = 24 * 3600


def configure() -> None:
    """Sets the variables that the client reads as it is imported."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # People give a slow mirror years to answer, and a new connection then overflows the milliseconds of its poll.
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        if int(os.environ.get(name, 0)) > _LONGEST_WAIT_SECONDS:
            os.environ[name] = str(_LONGEST_WAIT_SECONDS)


def reach(repository: str) -> None:
    """Raises at once if the weights need a download and there is no network. A download would retry for a minute."""
    configure()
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
