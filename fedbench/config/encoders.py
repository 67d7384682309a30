"""Checks that a cell's data, its frozen encoder and its model fit each other."""

from dataclasses import replace

from fedbench.config.suite import Layer
from fedbench.core.settings import Settings
from fedbench.data.source import Description
from fedbench.models import BACKBONES, FOR_VECTORS, pretrained


def with_encoder(
    row: str, settings: Settings, data: Description, public: Description | None, merged: Layer
) -> tuple[Settings, Description, Description | None]:
    """The settings with the defaults for vectors, and the datasets as the model will see them."""
    if public and (public.has_vectors or data.has_vectors) and public.shape != data.shape:
        raise merged["public"].error(f"the public data has the shape {public.shape}, and the clients' {data.shape}")
    if settings.features:
        if data.has_vectors:
            raise merged["features"].error("`features` encodes images, but this dataset already holds vectors")
        with merged["features"].blamed():
            settings = replace(settings, features=pretrained.resolve(settings.features))
        with merged.get("features_size", merged["features"]).blamed():
            shape = (pretrained.width(str(settings.features), settings.features_size),)
        data = replace(data, shape=shape, image_shape=data.shape)
        public = public and replace(public, shape=shape, image_shape=public.shape)
    elif not pretrained.is_timm(settings.model):
        settings = replace(settings, features_size=None)

    if "model" not in merged:
        return replace(settings, model=FOR_VECTORS[0]) if data.has_vectors else settings, data, public
    is_known = settings.model in BACKBONES or pretrained.is_timm(settings.model)
    if is_known and data.has_vectors != (settings.model in FOR_VECTORS):
        has, remedy = (
            ("vectors", " or ".join(FOR_VECTORS)) if data.has_vectors else ("images", "another, or `features`")
        )
        raise merged["model"].error(f"the row '{row}' has {has}, which {settings.model} does not take. Give {remedy}.")
    return settings, data, public
