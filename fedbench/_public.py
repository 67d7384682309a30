"""All that a method's or a dataset's file imports from `fedbench`."""

from fedbench.core.errors import InputError
from fedbench.core.options import Choice, LogUniform, Uniform, option
from fedbench.core.settings import Settings
from fedbench.data.arrays import MAX_DATASET_BYTES, UNLABELED, Dataset, Shape, Split, check_class_names, is_unlabeled
from fedbench.data.augment import AugmentRng, Beta, Lots, Noise, View, plain, weak
from fedbench.data.contrastive import Contrastive
from fedbench.data.image_ops import turn
from fedbench.data.npz import read_npz
from fedbench.data.own_partition import Partition
from fedbench.data.pixels import as_bytes, white_of_depth
from fedbench.data.randaugment import RandAugment
from fedbench.data.source import DataSource, Description, FileSource, NamedSource
from fedbench.method.base import Method
from fedbench.method.probe import Probe
from fedbench.models import Backbone, Classifier, Decoder, NearestNeighbors
from fedbench.models.cpu.kernels import product
from fedbench.training.aggregation import Average, Update, copy_weights, follow, from_vector, frozen_copy, to_vector
from fedbench.training.batches import Batch, Client, Draw, Samples
from fedbench.training.channel import Channel, Sparse, changing_buffers, full_sizes
from fedbench.training.inference import evaluating, fit_statistics, infer
from fedbench.training.learner import Learner, Phase
from fedbench.training.local_training import ClientLearners
from fedbench.training.losses import kl_divergence, masked_cross_entropy, masked_mean, nt_xent, squared_distance
from fedbench.training.optimizer import Optimizer, Plateau
from fedbench.training.server_optimizer import ServerOptimizer

__all__ = [
    "MAX_DATASET_BYTES",
    "UNLABELED",
    "AugmentRng",
    "Average",
    "Backbone",
    "Batch",
    "Beta",
    "Channel",
    "Choice",
    "Classifier",
    "Client",
    "ClientLearners",
    "Contrastive",
    "DataSource",
    "Dataset",
    "Decoder",
    "Description",
    "Draw",
    "FileSource",
    "InputError",
    "Learner",
    "LogUniform",
    "Lots",
    "Method",
    "NamedSource",
    "NearestNeighbors",
    "Noise",
    "Optimizer",
    "Partition",
    "Phase",
    "Plateau",
    "Probe",
    "RandAugment",
    "Samples",
    "ServerOptimizer",
    "Settings",
    "Shape",
    "Sparse",
    "Split",
    "Uniform",
    "Update",
    "View",
    "as_bytes",
    "changing_buffers",
    "check_class_names",
    "copy_weights",
    "evaluating",
    "fit_statistics",
    "follow",
    "from_vector",
    "frozen_copy",
    "full_sizes",
    "infer",
    "is_unlabeled",
    "kl_divergence",
    "masked_cross_entropy",
    "masked_mean",
    "nt_xent",
    "option",
    "plain",
    "product",
    "read_npz",
    "squared_distance",
    "to_vector",
    "turn",
    "weak",
    "white_of_depth",
]
