"""The suite keys that every method shares."""

from dataclasses import dataclass
from typing import Literal

from fedbench.core.options import option


@dataclass(frozen=True)
class Settings:
    """The values of a suite's settings for one cell."""

    dataset: str = option("", "A dataset's name, or an .npz file or a folder of images, relative to the suite.")
    image_size: int | None = option(None, "Longer side of a folder's images, in pixels.", at_least=1, at_most=4096)
    train_size: int | None = option(None, "Stratified subset of the training images.", at_least=1)
    test_size: int | None = option(None, "Stratified subset of the test images.", at_least=1)
    validation: float = option(0.0, "Share held out and scored in place of the test set.", at_least=0, below=1)
    public: str | float | None = option(
        None, "The server's unlabeled images: a dataset, or a share held out of the pool.", above=0, below=1
    )
    public_size: int | None = option(None, "Random subset of the public images.", at_least=2)

    clients: int = option(10, "Number of clients.", at_least=1)
    partition: Literal["balanced", "per_class", "classes", "natural"] = option(
        "balanced", "Equal client sizes, sizes that vary, so many classes each, or the data's own clients."
    )
    alpha: float = option(1e5, "Dirichlet concentration: small is skewed, 1e5 is IID.", above=0)
    min_client_size: int = option(10, "Smallest shard of a per_class partition.", at_least=1)
    classes_per_client: int = option(2, "In a partition by classes.", at_least=1)
    labeled: float = option(1.0, "Share of each client's shard that has labels, or of the pool.", above=0, at_most=1)
    labels_at: Literal["clients", "server"] = option("clients", "At the server, the clients hold only the rest.")
    participation: float = option(1.0, "Share of the clients that take part in a round.", above=0, at_most=1)

    model: str = option("cnn", "The backbone: a name, or a Python file relative to the suite.")
    init: str | None = option(None, "Its initial weights: a file, or a name on Hugging Face.")
    rounds: int = option(10, "Communication rounds.", at_least=1)
    local_epochs: int = option(1, "Epochs on a client in each round.", at_least=1)
    batch_size: int = option(64, "Images in a client's batch.", at_least=2)
    server_epochs: int = option(5, "Epochs on the server's labels in each round.", at_least=1)
    server_batch_size: int = option(250, "Images in a batch of the server's labels.", at_least=2)
    optimizer: Literal["adam", "sgd"] = option("adam", "The clients' optimizer.")
    lr: float = option(1e-3, "Learning rate.", above=0)
    momentum: float = option(0.0, "Momentum of sgd.", at_least=0, below=1)
    nesterov: bool = option(False, "Nesterov's form of that momentum.")
    schedule: Literal["constant", "cosine"] = option("constant", "The learning rate over the rounds.")
    clip_norm: float | None = option(None, "Longest gradient that a step uses.", above=0)
    weight_decay: float = option(0.0, "Coupled L2 penalty.", at_least=0)
    augment: bool = option(True, "Random shift and, where the dataset allows it, flip.")

    probe: str = option("linear_probe", "The probe that scores an unsupervised method.")
    eval_every: int = option(1, "Rounds between points of the accuracy curve.", at_least=1)
    precision: Literal["float32", "tf32", "bfloat16"] = option("float32", "Of products and convolutions in training.")
    threads: int = option(1, "CPU threads of one cell.", at_least=1, at_most=1024)


# The keys that mean nothing to a row that trains no encoder.
TRAINING_KEYS = (
    "participation",
    "rounds",
    "local_epochs",
    "batch_size",
    "optimizer",
    "lr",
    "momentum",
    "nesterov",
    "schedule",
    "clip_norm",
    "precision",
    "weight_decay",
    "augment",
    "eval_every",
)
