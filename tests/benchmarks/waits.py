"""What a user waits for besides the built-in models' training. Each figure is a whole command's wall time."""

import json
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import line, table
from PIL import Image

from fedbench.core.files import default_data_dir
from fedbench.plugins import catalog, dataset_cache

OWN_MODELS = """
import torchvision
from torch import nn
from fedbench import Backbone

class Resnet(Backbone):
    width = 512

    def __init__(self, shape):
        super().__init__()
        self.network = torchvision.models.resnet18()
        self.network.fc = nn.Identity()

    def forward(self, images):
        return self.network(images)

class Small(Backbone):
    width = 2048

    def __init__(self, shape):
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in ((3, 32), (32, 64), (64, 128)):
            self.layers.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)])
            self.layers.extend([nn.ReLU(), nn.MaxPool2d(2)])

    def forward(self, images):
        return self.layers(images).view(len(images), -1)
"""
CIFAR = {"method": "fedavg", "dataset": "cifar10", "test_size": 200, "rounds": 1, "clients": 2, "batch_size": 32}
SUITES = {
    "tiny": CIFAR | {"train_size": 200},
    "resnet": CIFAR | {"model": "own.py:Resnet", "train_size": 2400},
    "small": CIFAR | {"model": "own.py:Small", "train_size": 8000},
    "large": {"method": "fedavg", "dataset": "large", "clients": 2, "rounds": 3, "batch_size": 16},
    "many": {"method": "fedavg", "dataset": "many"},
    "probes": CIFAR
    | {"method": "is_fedvae", "model": "cnn_pooled", "clients": 10, "train_size": 4000, "test_size": 2000},
    "trials": {"method": "fedavg", "dataset": "digits", "clients": 4, "rounds": 2},
}
COMMANDS = {  # in this order, since some repeat an earlier one
    "One tiny cell": "run tiny.yaml",
    "The same, already stored": "run tiny.yaml",
    "Another, through Python": None,
    "Your own ResNet-18, 2,400 images": "run resnet.yaml",
    "Your own small CNN, 8,000 images": "run small.yaml",
    "A folder of 400 images of 224 pixels, 3 rounds": "run large.yaml",
    "A folder of 50,000 files, first `check`": "check many.yaml",
    "The same, again": "check many.yaml",
    "IS-FedVAE, one round and the probes of ten encoders": "run probes.yaml",
    "`tune`, 60 short trials": "tune trials.yaml --trials 60",
}


def write_inputs(folder):
    data = catalog.load("cifar10", default_data_dir())
    for name, every, side in (("many", 1, 32), ("large", 125, 224)):
        for part, split in (("train", data.train[::every]), ("test", data.test[::100])):
            for number, (image, label) in enumerate(zip(split.images, split.labels, strict=True)):
                (home := folder / name / part / str(label)).mkdir(parents=True, exist_ok=True)
                Image.fromarray(image.transpose(1, 2, 0)).resize((side, side)).save(home / f"{number}.jpg")
    (folder / "own.py").write_text(OWN_MODELS)
    for name, row in SUITES.items():
        tune = {"tune": {"row": {"lr": {"low": 1e-4, "high": 0.1, "log": True}}}} if name == "trials" else {}
        (folder / f"{name}.yaml").write_text(json.dumps({"rows": {"row": row}} | tune))
    time.sleep(2)  # A file that has only just changed is not cached.


def waits(versions, options):
    with TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        earlier, columns = set(dataset_cache.folder().glob("*")), []
        for version in versions:
            through_python = ["-c", "import fedbench; fedbench.run('tiny.yaml', set={'seeds': [1]})"]
            commands = (["-m", "fedbench", *each.split()] if each else through_python for each in COMMANDS.values())
            columns.append([version.seconds(*command, folder=folder) for command in commands])
            shutil.rmtree(folder / "runs")
            for entry in set(dataset_cache.folder().glob("*")) - earlier:
                entry.unlink()
    table("Seconds", *(version.name for version in versions))
    for title, *seconds in zip(COMMANDS, *columns, strict=True):
        line(title, *(f"{each:.1f}" for each in seconds))
