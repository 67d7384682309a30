"""The suite keys that every method shares."""

from dataclasses import dataclass
from typing import Literal

from fedbench.core.options import option

PARTITIONS = ("balanced", "per_class", "classes", "natural")


@dataclass(frozen=True)
class Settings:
    """The values of a suite's settings for one cell."""

    dataset: str = option("", "A dataset's name, or an .npz file, a folder of images or a Python file of yours.")
    image_size: int | None = option(None, "Longer side of a folder's images, in pixels.", at_least=1, at_most=4096)
    features: str | None = option(None, "A frozen timm encoder, whose features take the place of the images.")
    features_size: int | None = option(
        None, "Side to which images are resized for a timm encoder. The default is its own.", at_least=8, at_most=4096
    )
    train_size: int | None = option(None, "Stratified subset of the training images.", at_least=1)
    test_size: int | None = option(None, "Stratified subset of the test images.", at_least=1)
    validation: float = option(0.0, "Share held out and scored in place of the test set.", at_least=0, below=1)
    public: str | float | None = option(
        None, "The server's unlabeled images: a dataset, or a share held out of the training images.", above=0, below=1
    )
    public_size: int | None = option(None, "Random subset of the public images.", at_least=2)

    clients: int = option(10, "Number of clients.", at_least=1)
    partition: str = option(
        "balanced", "balanced (equal sizes), per_class (varying), classes, natural, or a Python file of yours."
    )
    alpha: float = option(1e5, "Dirichlet concentration: small is skewed, 1e5 is IID.", above=0)
    min_client_size: int = option(10, "Smallest shard of a per_class partition.", at_least=1)
    classes_per_client: int = option(2, "Classes on each client, with `partition: classes`.", at_least=1)
    imbalance: float = option(1.0, "The largest class's size over the smallest's, in a long-tailed pool.", at_least=1)
    labeled: float = option(
        1.0, "Labeled share of each client's shard, or of all images with `labels_at: server`.", above=0, at_most=1
    )
    labels_per_class: int | None = option(None, "Labeled images of each class, in place of `labeled`.", at_least=1)
    labeled_clients: int | None = option(None, "Clients that have labels. The others have none.", at_least=1)
    label_alpha: float | None = option(None, "Concentration of a separate partition of the labeled images.", above=0)
    label_noise: float = option(0.0, "Share of the given labels that are wrong.", at_least=0, at_most=1)
    labels_at: Literal["clients", "server"] = option(
        "clients", "Who holds the labeled images. With `server`, the clients hold only unlabeled ones."
    )
    participation: float = option(1.0, "Share of the clients that take part in a round.", above=0, at_most=1)

    model: str = option("cnn", "The backbone: a name, timm/NAME, or a Python file. For vectors the default is linear.")
    freeze: bool = option(False, "Keep the backbone as it starts, and train only the heads.")
    norm: Literal["batch", "group"] = option("batch", "The normalization layers of a built-in model.")
    init: str | None = option(None, "The backbone's initial weights: a file, a name on Hugging Face, or {row: NAME}.")
    rounds: int = option(10, "Communication rounds.", at_least=1)
    local_epochs: int = option(1, "Epochs on a client in each round.", at_least=1)
    batch_size: int = option(64, "Images in a client's batch.", at_least=2)
    server_epochs: int = option(5, "Epochs on the server's labels in each round.", at_least=1)
    server_batch_size: int = option(250, "Images in a batch of the server's labels.", at_least=2)
    optimizer: Literal["adam", "adamw", "sgd"] = option("adam", "The clients' optimizer.")
    lr: float = option(1e-3, "Learning rate.", above=0)
    momentum: float = option(0.0, "Momentum of sgd.", at_least=0, below=1)
    nesterov: bool = option(False, "Use Nesterov momentum with sgd.")
    schedule: Literal["constant", "cosine"] = option("constant", "Learning-rate schedule over the rounds.")
    clip_norm: float | None = option(None, "Clip the gradient to this norm.", above=0)
    weight_decay: float = option(0.0, "L2 penalty. It is decoupled only with adamw.", at_least=0)
    server_optimizer: Literal["average", "momentum", "adam", "yogi"] = option(
        "average", "How the server moves the global model towards the clients' mean."
    )
    server_lr: float | None = option(None, "Its rate. The default is 1 for momentum, and 0.01 otherwise.", above=0)
    labeled_weight: float = option(1.0, "Factor on the weight of a client with labels, in the clients' mean.", above=0)
    augment: bool = option(True, "Random shift and, where the dataset allows it, flip.")
    view_dropout: float = option(
        0.5, "Share of a vector that a strong view drops. A weak view drops a fifth as much.", at_least=0, below=1
    )

    probe: str = option("linear_probe", "The probe that scores an unsupervised method.")
    eval_every: int = option(1, "Rounds between points of the accuracy curve.", at_least=1)
    precision: Literal["float32", "tf32", "bfloat16"] = option(
        "float32", "Precision of matrix products and convolutions in training."
    )
    threads: int = option(1, "CPU threads of one cell.", at_least=1, at_most=1024)


# The keys that have no effect on a row that trains no encoder.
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
    "server_optimizer",
    "server_lr",
    "labeled_weight",
    "augment",
    "view_dropout",
    "eval_every",
)
