"""FedAvg as a plain loop and in pfl. Each prints its images a second: `peers.py plain|pfl WORKLOAD DATA_DIR DEVICE`."""

import copy
import itertools
import sys
import time
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset
from workloads import ROUNDS, WORKLOADS


def plain(workload, shards, device):
    """What a researcher writes first: a copy for each client, a DataLoader, the default optimizer, all the cores."""
    global_model, seconds = workload.network().to(device), []
    for _ in range(ROUNDS):
        started, states = time.perf_counter(), []
        for shard in shards:
            model = copy.deepcopy(global_model)
            optimizer = workload.optimizer_class(model.parameters(), lr=workload.lr)
            for images, labels in DataLoader(TensorDataset(*shard), workload.batch_size, shuffle=True):
                optimizer.zero_grad()
                loss = F.cross_entropy(model(images.to(device)), labels.to(device))
                loss.backward()
                optimizer.step()
            states.append(model.state_dict())
        global_model.load_state_dict({name: sum(each[name] for each in states) / len(states) for name in states[0]})
        loss.item()  # Waits for the device.
        seconds.append(time.perf_counter() - started)
    return seconds


def pfl(workload, shards, device):
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
    from pfl.callback.base import TrainingProcessCallback
    from pfl.data.dataset import Dataset
    from pfl.data.federated_dataset import FederatedDataset
    from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
    from pfl.metrics import Metrics, Weighted
    from pfl.model.pytorch import PyTorchModel

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.network = workload.network()

        def loss(self, images, labels):
            return F.cross_entropy(self.network(images), labels.long())

        def metrics(self, images, labels):
            return {"images": Weighted(len(images), 1)}

    class Clock(TrainingProcessCallback):
        def after_central_iteration(self, aggregate_metrics, model, *, central_iteration):
            times.append(time.perf_counter())
            return False, Metrics()

    times, turns, network = [time.perf_counter()], itertools.cycle(range(len(shards))), Model()
    clients = FederatedDataset(lambda client: Dataset(shards[client]), lambda: next(turns))
    local_optimizer = partial(workload.optimizer_class, fused=True)
    FederatedAveraging().run(
        NNAlgorithmParams(ROUNDS, evaluation_frequency=10**6, train_cohort_size=len(shards), val_cohort_size=0),
        SimulatedBackend(clients, None),
        PyTorchModel(network, local_optimizer, torch.optim.SGD(network.parameters(), lr=1)),
        NNTrainHyperParams(local_num_epochs=1, local_learning_rate=workload.lr, local_batch_size=workload.batch_size),
        NNEvalHyperParams(local_batch_size=None),
        callbacks=[Clock()],
        send_metrics_to_platform=False,
    )
    return [end - start for start, end in itertools.pairwise(times)]


if __name__ == "__main__":
    peer, name, data_dir, device = sys.argv[1:]
    workload = WORKLOADS[name]
    print(workload.speed({"plain": plain, "pfl": pfl}[peer](workload, workload.shards(Path(data_dir)), device)))
