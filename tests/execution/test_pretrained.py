"""Frozen features and timm backbones, with one of timm's tiny test models and random weights."""

import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from helpers import digits, make_cell
from PIL import Image
from rich.console import Console

from fedbench import InputError, load_model, run
from fedbench.core.seeding import seeded_globals
from fedbench.data.scenario import fixed_subset
from fedbench.execution import features
from fedbench.models import pretrained
from fedbench.models.pretrained import Pretrained

TINY = "timm/test_vit.r160_in1k"
BASE = {"dataset": "digits", "train_size": 100, "test_size": 60, "clients": 2, "rounds": 1, "features_size": 32}


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """Stands in for the download. It counts the images that the coordinator encodes."""
    create, forward = timm.create_model, Pretrained.forward
    state = {"weights": 0, "encoded": 0, "fails_after": None}

    def created(name, pretrained, **keywords):
        with seeded_globals(state["weights"] if pretrained else 99):
            return create(name, **keywords)

    def counted(self, images):
        if not images.is_meta:
            if state["fails_after"] is not None and state["encoded"] >= state["fails_after"]:
                raise KeyboardInterrupt
            state["encoded"] += len(images)
        return forward(self, images)

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda url: None)
    monkeypatch.setattr(timm, "create_model", created)
    monkeypatch.setattr(Pretrained, "forward", counted)
    return state


def encode(wanted, size=32):
    extractor = features.Extractor(TINY, size, Path("data"), "cpu", Console(quiet=True))
    return extractor.encode(digits(None), np.asarray(wanted), "digits").train.images


def test_only_the_images_in_use_are_extracted_and_the_pipeline_repeats_the_score(hub):
    rows = {"NCM": {"method": "fedncm"}, "Aux": {"method": "fedaux", "public": 0.2, "pretrain_epochs": 0}}
    results = run({"base": BASE | {"features": TINY}, "rows": rows}, quiet=True)
    assert (results.status.tolist(), hub["encoded"]) == (["done"] * 2, 160)
    assert "Every row is pretrained" in Path("runs/suite/paper/leaderboard.md").read_text()

    model, test = load_model(results.cell[0]), fixed_subset(digits(None).test, 60)
    for number, image in enumerate(test.images):
        Image.fromarray(image[0]).convert("RGB").save(f"{number}.png")
    guesses = model.classify([f"{number}.png" for number in range(60)])
    assert 100 * np.mean(guesses == test.labels.astype(str)) == pytest.approx(results.accuracy[0])
    assert model(torch.rand(2, 3, 50, 40)).shape == (2, 10)
    hub["weights"] = 1
    with pytest.warns(UserWarning, match="differ from those"):
        load_model(results.cell[0])


def test_the_cache_grows_by_what_is_missing_and_is_keyed_by_the_weights_and_the_size(hub):
    first, more = encode(range(10)), encode(range(5, 20))
    assert hub["encoded"] == 20 and (first[5:10] == more[5:10]).all() and np.isnan(more[20:]).all()
    assert np.sqrt(np.square(more[:20]).mean(1)) == pytest.approx(0.25)
    encode(range(10), size=48)
    hub["weights"] = 1
    assert not np.allclose(encode(range(10))[:10], first[:10]) and hub["encoded"] == 40


def test_it_resumes_after_a_stop_and_repairs_a_damaged_file(hub, monkeypatch):
    monkeypatch.setattr(features, "SECONDS_BETWEEN_SAVES", -1)
    monkeypatch.setattr(features, "_BATCH_PIXELS", 10 * 32 * 32)
    monkeypatch.setattr(features.devices, "cores", lambda: 1)
    hub["fails_after"] = 20
    with pytest.raises(KeyboardInterrupt):
        encode(range(50))
    hub["fails_after"] = None
    whole = encode(range(50))
    assert hub["encoded"] == 50
    first, second, *_ = Path("data/features").glob("*/*.npz")
    first.write_bytes(first.read_bytes()[:100])
    second.write_bytes(second.read_bytes()[:1000] + b"flip" + second.read_bytes()[1004:])
    np.testing.assert_allclose(encode(range(50)), whole, atol=1e-5)
    assert hub["encoded"] == 70


def test_two_commands_extract_once(hub):
    extractors = [features.Extractor(TINY, 32, Path("data"), "cpu", Console(quiet=True)) for _ in range(2)]
    threads = [threading.Thread(target=each.encode, args=(digits(None), np.arange(500), "")) for each in extractors]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert hub["encoded"] == 500


def test_a_timm_backbone_starts_from_its_weights_and_when_frozen_sends_only_the_head():
    rows = {"Frozen": {"method": "fedavg", "freeze": True}, "Trained": {"method": "fedavg", "optimizer": "adamw"}}
    rows |= {"Scratch": {"method": "fedavg", "model": "cnn"}, "Alone": {"method": "local", "model": "cnn"}}
    results = run({"base": BASE | {"model": TINY}, "rows": rows}, quiet=True)
    frozen, trained = (load_model(cell).model for cell in results.cell[:2])
    downloaded = timm.create_model("test_vit.r160_in1k", pretrained=True, num_classes=0, img_size=32).state_dict()
    torch.testing.assert_close(frozen.backbone.export(), downloaded)
    assert 0 < (trained.backbone.network.pos_embed - downloaded["pos_embed"]).abs().max() < 0.01
    assert results.bytes_up[0] == 2 * 4 * sum(weight.numel() for weight in frozen.head.parameters())
    page = Path("runs/suite/paper/leaderboard.md").read_text()
    assert [line.count("**") for line in page.splitlines() if "(pretrained)" in line and "n=1" in line] == [0, 0]


def test_an_encoder_survives_the_way_to_the_process_that_uses_the_gpu():
    encoder, images = pretrained.encoder(TINY)((1, 8, 8), 32).eval(), torch.rand(2, 1, 8, 8)
    torch.testing.assert_close(pickle.loads(pickle.dumps(encoder))(images), encoder(images))


def test_a_name_without_its_tag_is_the_same_cell():
    assert (
        make_cell(features="timm/test_vit").id
        == make_cell(features=TINY).id
        != make_cell(features=TINY, features_size=32).id
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"features": "timm/resnet18.tv_in1kk"},
            "unknown encoder 'resnet18.tv_in1kk'. Did you mean 'resnet18.tv_in1k'",
        ),
        ({"model": "timm/???"}, "unknown encoder"),
        ({"features": TINY, "features_size": 8}, "fails at 8 pixels"),
        ({"model": "linear"}, "has images, which linear does not take"),
    ],
)
def test_an_encoder_that_cannot_run_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        make_cell(**values)


@pytest.mark.parametrize("step", ["huggingface_hub.get_hf_file_metadata", "timm.create_model"])
def test_a_failed_download_names_its_cause_and_only_cached_weights_need_no_network(monkeypatch, step):
    def offline(*arguments, **keywords):
        raise OSError("Connection refused\nand much more")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    monkeypatch.setattr(step, offline)
    with pytest.raises(InputError, match=r"is not on this machine, and its download failed: Connection refused$"):
        encode(range(2))
    if step != "timm.create_model":
        snapshot = Path("hub/models--timm--test_vit.r160_in1k/snapshots/0123")
        snapshot.mkdir(parents=True)
        (snapshot / "config.json").touch()
        with pytest.raises(InputError, match="Connection refused"):
            encode(range(2))
        (snapshot / "open_clip_model.safetensors").touch()  # Not every encoder has a model.safetensors.
        assert np.isfinite(encode(range(2))[:2]).all()
