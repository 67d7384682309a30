title: "Thesis Table 4.3: CIFAR-10, 10 clients, 20% labels"
notes: >
  The reported figures are from Table 4.3 of Gupta, "Semi Supervised Federated Learning with pseudo-labeling",
  M.Tech thesis, IIIT Delhi, 2024. It gives neither the rounds nor the non-IID α: we use the 50 rounds of its other
  tables, and α = 0.1. FedAvg has all the labels, as the caption gives 20% to the semi-supervised methods only.
  Its SemiFed figures nearly equal those of SemiFed's own paper, arXiv 2108.09412, for another setting (52.63 and
  46.46, with 1,000 labels and ResNet-50), so they may be quoted rather than rerun. At quick scale the learning rates
  are those that table4_3_rates picks on validation images. In the tuned rows, Optuna picks τ and the weight of the
  reconstruction. FedAux has its official code's scoring head, which is not differentially private.

base:
  dataset: cifar10
  clients: 10
  labeled: 0.2
  model: resnet18
  rounds: 50
  local_epochs: 2
  batch_size: 8
  optimizer: adam
  lr: 1e-4
  weight_decay: 0.01

rows:
  Pseudo-FSSL: {method: pseudo_fssl}
  Pure-FSSL: {method: pure_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  Pure-FSSL shared: {method: pure_fssl, share_weights: true}
  Pseudo-FSSL tuned: {method: pseudo_fssl}
  Pseudo-FSSL shared tuned: {method: pseudo_fssl, share_weights: true}
  SemiFed: {method: semifed}
  FedAux: {method: fedaux, public: cifar100, scoring_head: official}
  FedAvg: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  IID: {alpha: 1e5}
  Non-IID: {alpha: 0.1, confidence: [0.9, 0.85, 0.7]}  # SemiFed's own thresholds for skewed CIFAR-10

seeds: [0, 1, 2]

reported:
  Pseudo-FSSL: {IID: 65.43, Non-IID: 47.57}
  Pure-FSSL: {IID: 62.34, Non-IID: 43.28}
  FedAvg: {IID: 50.28, Non-IID: 37.43}
  SemiFed: {IID: 52.63, Non-IID: 46.56}
  FedAux: {IID: 52.9, Non-IID: 48.78}

figures:
  Accuracy by round: {x: round}
  Accuracy against traffic: {kind: cost}
  Pseudo-labels by round:
    y: [pseudo_labeled, pseudo_label_precision]
    rows: [Pseudo-FSSL, Pseudo-FSSL shared, Pseudo-FSSL tuned, Pseudo-FSSL shared tuned, SemiFed]

tune:
  Pseudo-FSSL tuned: &thesis {tau: {low: 1e-3, high: 2, log: true}, reconstruction_weight: {low: 0.1, high: 1000, log: true}}
  Pseudo-FSSL shared tuned: *thesis

scales:
  quick:
    model: cnn
    train_size: 4000  # Few images and many passes, so that the labels limit a row, and not its steps.
    rounds: 20
    batch_size: 32
    lr: 3e-3  # The rates are picked on validation images, in table4_3_rates.
    weight_decay: 1e-4  # That of the thesis's Table 4.2.
    rows:
      Pseudo-FSSL: {lr: 1e-3}
      Pure-FSSL: {lr: 1e-3}
      Pseudo-FSSL tuned: {lr: 1e-3}
      SemiFed: {agreement: 0.4, confidence: [0.9, 0.85, 0.7]}  # So small a model never reaches a unanimous vote.
      # The scoring head's noise grows as 1 / (ε × images). With a tenth of the images, this ε keeps it as it was.
      FedAux: {public_size: 5000, pretrain_epochs: 10, pretrain_batch_size: 256, epsilon: 1}
  smoke:
    model: cnn
    train_size: 600
    test_size: 200
    rounds: 2
    local_epochs: 1
    batch_size: 30
    lr: 1e-3
    seeds: [0]
    rows:
      SemiFed: {confidence: 0.1, agreement: 0.5}  # Low enough that some images do get labels.
      FedAux: {public_size: 200, pretrain_epochs: 1, pretrain_batch_size: 100}
