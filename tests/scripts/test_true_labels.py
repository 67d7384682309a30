import re
from pathlib import Path

import pytest
import true_labels

# Two labels a class and thresholds that every image passes, so that many pseudo-labels are wrong.
SUITE = """
base: {dataset: digits, model: cnn, train_size: 200, test_size: 200, clients: 1, labels_per_class: 2, batch_size: 20}
rows:
  A: {method: pseudo_fssl, tau: 2, rounds: 2}
  B: {method: semifed, confidence: 0, agreement: 0.3, rounds: 2}
  C: {method: fixmatch, confidence: 0, rounds: 2}
  D: {method: feddb, confidence: 0, full_batch: false, rounds: 2}
  E: {method: rscfed, clients: 2, labeled_clients: 1, warm_up: 0, labeled_factor: 1, distance_scale: 0, rounds: 3}
  F: {method: semifl, labels_at: server, server_epochs: 1, confidence: 0, rounds: 3}
"""


def accuracies(table):
    return dict(re.findall(r"^\W*([A-F])\W+([\d.]+)", table, re.MULTILINE)[:6])


def test_true_labels_reach_each_methods_training_and_no_record_is_kept(fedbench, capsys):
    Path("s.yaml").write_text(SUITE)
    with pytest.raises(SystemExit, match="0"):
        true_labels.main(["s.yaml", "--out", "runs"])
    corrected = accuracies(capsys.readouterr().out)
    assert not Path("runs").exists()

    own = accuracies(fedbench("run", "s.yaml", "--debug").out)
    assert [row for row in own if float(corrected[row]) > float(own[row]) + 5] == list("ABCDEF")


def test_tuned_values_are_read_from_the_output_folder(capsys):
    Path("s.yaml").write_text(SUITE + "tune: {C: {lr: [1e-9, 1e-3]}}")
    Path("mine/s/paper").mkdir(parents=True)
    Path("mine/s/paper/tuned.yaml").write_text("C: {Result: {lr: 1e-9}}")  # It then stays at chance.
    with pytest.raises(SystemExit, match="0"):
        true_labels.main(["s.yaml", "--rows", "C", "--tuned", "--out", "mine"])
    assert float(accuracies(capsys.readouterr().out)["C"]) < 20
