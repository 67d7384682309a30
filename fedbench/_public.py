"""All that a method's or a dataset's file imports from `fedbench`."""

from fedbench.data.arrays import MAX_DATASET_BYTES, UNLABELED, Dataset, Shape, Split, check_class_names, is_unlabeled
from fedbench.data.augment import Beta, Lots, Noise, View, plain, weak
from fedbench.data.contrastive import Contrastive
from fedbench.data.image_ops import turn
from fedbench.data.npz import read_npz
from fedbench.data.pixels import as_bytes, white_of_depth
from fedbench.data.randaugment import RandAugment
from fedbench.data.source import Description, FileSource, NamedSource
from fedbench.engine.average import Average, copy_weights, follow, from_vector, frozen_copy, to_vector
from fedbench.engine.batches import Batch, Client, Draw, Samples
from fedbench.engine.channel import Sparse, changing_buffers, full_sizes
from fedbench.engine.inference import evaluating, fit_statistics, infer
from fedbench.engine.learner import Learner, Phase
from fedbench.engine.losses import kl_divergence, masked_cross_entropy, masked_mean, nt_xent, squared_distance
from fedbench.engine.method import Method
from fedbench.engine.optimizer import Optimizer, Plateau
from fedbench.engine.probe import Probe
from fedbench.errors import InputError
from fedbench.models import Backbone, Classifier, Decoder, NearestNeighbors
from fedbench.models.kernels import product
from fedbench.options import Choice, LogUniform, Uniform, option
from fedbench.settings import Settings

__all__ = [
    "MAX_DATASET_BYTES",
    "UNLABELED",
    "Average",
    "Backbone",
    "Batch",
    "Beta",
    "Choice",
    "Classifier",
    "Client",
    "Contrastive",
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
    "Phase",
    "Plateau",
    "Probe",
    "RandAugment",
    "Samples",
    "Settings",
    "Shape",
    "Sparse",
    "Split",
    "Uniform",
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
