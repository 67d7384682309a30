import numpy as np
import pytest
import torch
from fedbench.methods.semi_supervised.fedaux import Ensemble, fit_official_head, fit_scoring_head, privacy_noise
from helpers import digits, hash_of, make_cell, start, train
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch.nn import functional as F

from fedbench.evaluation.classifiers import weights_hash


def soft_labels(*scores):
    ensemble = Ensemble()
    for logits, score in zip(([2.0, 0.0], [0.0, 2.0]), scores, strict=True):
        ensemble.add(torch.tensor([logits]), torch.tensor([score]))
    return ensemble.soft_labels()[0].tolist()


def test_scores_weight_the_logits():
    assert soft_labels(0.9, 0.1) == pytest.approx([0.832, 0.168], abs=1e-3)
    assert soft_labels(0.3, 0.3) == pytest.approx([0.5, 0.5])


def test_the_noise_of_the_worked_example():
    assert privacy_noise(22_500, penalty=0.1, epsilon=0.1, delta=1e-5) == pytest.approx(0.04306, abs=1e-5)


@pytest.mark.parametrize("penalty", [1e-3, 0.1])
def test_the_scoring_head_is_the_minimizer_of_the_mean_loss(penalty):
    torch.manual_seed(0)
    own, negatives = F.normalize(torch.randn(30, 5) + 1), F.normalize(torch.randn(50, 5))
    w = fit_scoring_head(own, negatives, penalty)
    reference = LogisticRegression(C=1 / (penalty * 80), fit_intercept=False, tol=1e-10)
    reference.fit(torch.cat([own, negatives]).double(), [1] * 30 + [0] * 50)
    assert w.tolist() == pytest.approx(reference.coef_[0].tolist(), abs=1e-4)
    assert w.norm() <= 1 / (2 * penalty)


def test_the_official_head_minimizes_the_summed_loss_with_a_free_intercept():
    torch.manual_seed(0)
    own, negatives = F.normalize(torch.randn(30, 5) + 1), F.normalize(torch.randn(150, 5))
    head = fit_official_head(own, negatives, 0.5).requires_grad_()
    logits = torch.cat([own, negatives]) @ head[:-1] + head[-1]
    loss = F.softplus(-logits[:30]).sum() + F.softplus(logits[30:]).sum() + 0.5 / 2 * head[:-1].square().sum()
    assert torch.autograd.grad(loss, head)[0].abs().max() < 0.05
    assert head[-1] < -1


def test_under_noise_only_the_official_head_tells_a_clients_classes_from_others():
    def area_under_curve(head):
        cell = make_cell("fedaux", train_size=1400, public=0.5, clients=5, alpha=0.001, epsilon=1, scoring_head=head)
        run = start(cell)
        for _ in run.method.preparation():
            run.advance()
        method, known = run.method, digits(None).train
        label_of = {image.tobytes(): label for image, label in zip(known.images, known.labels, strict=True)}
        labels = [label_of[image.tobytes()] for image in method.public[: method.distillation_size].numpy()]
        own = [np.bincount(shard.labels, minlength=10) > 0.1 * len(shard) for shard in run.evaluator.data.shards]
        return np.mean([roc_auc_score(each[labels], scores) for each, scores in zip(own, method.scores, strict=True)])

    assert area_under_curve("official") > 0.75 > 0.6 > area_under_curve("private")


def test_without_pretraining_and_distillation_it_is_fedavg():
    assert hash_of(train("fedaux", pretrain_epochs=0, distill_epochs=0)) == hash_of(train("fedavg", public=0.25))


def test_without_distillation_it_is_fedavg_from_the_pretrained_encoder():
    fedaux, fedavg = start(make_cell("fedaux", distill_epochs=0)), start(make_cell("fedavg", public=0.25))
    for _ in fedaux.method.preparation():
        fedaux.advance()
    assert weights_hash([fedaux.method.global_model.backbone]) != weights_hash([fedavg.method.global_model.backbone])
    fedavg.method.global_model.load_state_dict(fedaux.method.global_model.state_dict())
    fedaux.advance()
    fedavg.advance()
    assert hash_of(fedaux) == hash_of(fedavg)


def test_a_client_is_most_certain_of_images_like_its_own():
    cell = make_cell("fedaux", train_size=1000, public=0.4, clients=5, alpha=0.001, epsilon=1e6, pretrain_epochs=5)
    run = start(cell)
    for _ in run.method.preparation():
        run.advance()
    method = run.method
    to_distill = method.public[: method.distillation_size].flatten(1).float()
    distances = [torch.cdist(to_distill, client.images.flatten(1).float()).amin(1) for client in method.clients]
    agreement = (torch.stack(method.scores).argmax(0) == torch.stack(distances).argmin(0)).float().mean()
    assert agreement > 0.4  # Chance is 0.2.
