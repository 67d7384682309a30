"""All that a method's or a dataset's file imports from `fedbench`."""

from fedbench.data.arrays import Dataset, Split, read_npz
from fedbench.data.augment import Contrastive, RandAugment, View, plain, weak
from fedbench.data.source import Description, FileSource, NamedSource
from fedbench.engine.average import Average
from fedbench.engine.batches import UNLABELED, Batch, Client, Draw, Samples
from fedbench.engine.channel import Sparse, full_sizes
from fedbench.engine.inference import evaluating, infer
from fedbench.engine.learner import Learner, Optimizer, Phase, Plateau
from fedbench.engine.losses import kl_divergence, masked_cross_entropy, masked_mean, nt_xent
from fedbench.engine.method import Method
from fedbench.models import Backbone, Classifier, Decoder
from fedbench.options import Choice, LogUniform, Uniform, option
from fedbench.settings import Settings

__all__ = [
    "UNLABELED",
    "Average",
    "Backbone",
    "Batch",
    "Choice",
    "Classifier",
    "Client",
    "Contrastive",
    "Dataset",
    "Decoder",
    "Description",
    "Draw",
    "FileSource",
    "Learner",
    "LogUniform",
    "Method",
    "NamedSource",
    "Optimizer",
    "Phase",
    "Plateau",
    "RandAugment",
    "Samples",
    "Settings",
    "Sparse",
    "Split",
    "Uniform",
    "View",
    "evaluating",
    "full_sizes",
    "infer",
    "kl_divergence",
    "masked_cross_entropy",
    "masked_mean",
    "nt_xent",
    "option",
    "plain",
    "read_npz",
    "weak",
]
