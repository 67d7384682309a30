title: "Thesis Table 4.2: CIFAR-10, 5 clients, 5% labels"
notes: >
  The reported figures are from Table 4.2 of Gupta, "Semi Supervised Federated Learning with pseudo-labeling",
  M.Tech thesis, IIIT Delhi, 2024. It gives the rate, weight decay, rounds and label share, and otherwise refers to
  FedMatch's hyperparameters. We use ResNet-18 for every row, one epoch, batch 10, five clients that are all active,
  and α = 0.1. FedMatch keeps its own plain SGD. At quick scale it alone has settings of its own for the short run:
  a rate of 0.03, a confidence of 0.6, and helpers every second round. No published study backs them. On skewed clients
  the precision of FedMatch's pseudo-labels drops in the rounds that have helpers. With IID clients at quick scale,
  Pseudo-FSSL shared trails the floor because most of its pseudo-labels are wrong.

base:
  dataset: cifar10
  clients: 5
  labeled: 0.05
  model: resnet18
  rounds: 50
  local_epochs: 1
  batch_size: 10
  optimizer: adam
  lr: 1e-3
  weight_decay: 1e-4

rows:
  Pseudo-FSSL: {method: pseudo_fssl}
  Pure-FSSL: {method: pure_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  Pure-FSSL shared: {method: pure_fssl, share_weights: true}
  FedMatch: {method: fedmatch, optimizer: sgd}
  All labels: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  IID: {alpha: 1e5}
  Non-IID: {alpha: 0.1}

seeds: [0, 1, 2]

reported:
  Pseudo-FSSL: {IID: 47.17, Non-IID: 40.26}
  Pure-FSSL: {IID: 44.32, Non-IID: 38.13}
  FedMatch: {IID: 35.22, Non-IID: 38.57}

figures:
  Accuracy by round: {x: round}
  Accuracy against traffic: {kind: cost}
  Pseudo-labels by round: {y: [pseudo_labeled, pseudo_label_precision], rows: [Pseudo-FSSL, Pseudo-FSSL shared, FedMatch]}

scales:
  quick:
    model: cnn
    train_size: 4000  # Few images and many passes, so that the labels limit a row, and not its steps.
    rounds: 15
    batch_size: 32
    rows:
      # Chosen so that plain SGD, pseudo-labels and helpers all get to act within so few steps.
      FedMatch: {lr: 0.03, confidence: 0.6, helper_interval: 2}
  smoke:
    model: cnn
    train_size: 600
    test_size: 200
    rounds: 2
    batch_size: 30
    seeds: [0]
    rows:
      FedMatch: {confidence: 0.1, helper_interval: 2}
