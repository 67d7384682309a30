title: "Labels at the server, in SemiFL's setting: 100 clients, 10 a round"
notes: >
  The reported figures are from the poster of Diao et al., "SemiFL: Semi-Supervised Federated Learning for Unlabeled
  Clients with Alternate Training", arXiv 2106.01432, and those for 40 labels from Lee et al., "(FL)²: Overcoming Few
  Labels in Federated Semi-Supervised Learning", arXiv 2410.23227. SemiFL's code keeps the checkpoint that is best on test data, while we
  score the last. Our skewed clients have equal sizes, and its clients do not. FedMatch has its own paper's penalties
  for this scenario. The ceiling trains in one place on all the images and their labels, and takes at least as many
  steps in sequence as the floor. Its traffic means nothing.

base:
  labels_at: server
  clients: 100
  participation: 0.1
  rounds: 800
  local_epochs: 5
  batch_size: 10
  server_epochs: 5
  server_batch_size: 250
  optimizer: sgd
  lr: 0.03
  momentum: 0.9
  nesterov: true
  schedule: cosine
  clip_norm: 1
  weight_decay: 5e-4
  eval_every: 20
  model: wrn28_2

rows:
  SemiFL: {method: semifl}
  (FL)²: {method: fl2, batch_size: 32}
  FedMatch: {method: fedmatch, l1_weight: 1e-5, change_threshold: 1e-5, psi_threshold: 1e-5}
  FedAvg: {
    method: fedavg, role: ceiling, labels_at: clients, labeled: 1.0, clients: 1, alpha: 1e5, local_epochs: 1, batch_size: 250}
  Server only: {method: server_only, role: floor}

columns:
  CIFAR-10 250 IID: {dataset: cifar10, labeled: 0.005, server_batch_size: 10}
  CIFAR-10 250 α=0.1: {dataset: cifar10, labeled: 0.005, server_batch_size: 10, alpha: 0.1}
  CIFAR-10 40 IID: {dataset: cifar10, labels_per_class: 4, server_batch_size: 10}
  CIFAR-10 40 α=0.1: {dataset: cifar10, labels_per_class: 4, server_batch_size: 10, alpha: 0.1}
  CIFAR-10 4000 IID: {dataset: cifar10, labeled: 0.08}
  CIFAR-10 4000 α=0.1: {dataset: cifar10, labeled: 0.08, alpha: 0.1}
  CIFAR-100 2500 IID: {dataset: cifar100, labeled: 0.05, model: wrn28_8}
  CIFAR-100 2500 α=0.1: {dataset: cifar100, labeled: 0.05, model: wrn28_8, alpha: 0.1}
  CIFAR-100 10000 IID: {dataset: cifar100, labeled: 0.2, model: wrn28_8}
  CIFAR-100 10000 α=0.1: {dataset: cifar100, labeled: 0.2, model: wrn28_8, alpha: 0.1}

seeds: [0, 1, 2]

reported:
  (FL)²: {CIFAR-10 40 IID: 81.5, CIFAR-10 40 α=0.1: 36.4}
  SemiFL: {
    CIFAR-10 40 IID: 75.3, CIFAR-10 40 α=0.1: 19.9,
    CIFAR-10 250 IID: 88.2, CIFAR-10 250 α=0.1: 63.0, CIFAR-10 4000 IID: 93.1, CIFAR-10 4000 α=0.1: 84.5,
    CIFAR-100 2500 IID: 61.3, CIFAR-100 2500 α=0.1: 49.0, CIFAR-100 10000 IID: 72.1, CIFAR-100 10000 α=0.1: 68.0}
  Server only: {
    CIFAR-10 250 IID: 42.4, CIFAR-10 250 α=0.1: 42.4, CIFAR-10 4000 IID: 76.9, CIFAR-10 4000 α=0.1: 76.9,
    CIFAR-100 2500 IID: 27.2, CIFAR-100 2500 α=0.1: 27.2, CIFAR-100 10000 IID: 59.3, CIFAR-100 10000 α=0.1: 59.3}

tune_on: CIFAR-10 250 IID
tune:
  SemiFL: &sgd {lr: [0.01, 0.03, 0.1, 0.3]}
  (FL)²: *sgd
  FedMatch: *sgd
  FedAvg: *sgd
  Server only: *sgd

figures:
  Accuracy by round: {x: round}
  Pseudo-labels by round: {y: [pseudo_labeled, pseudo_label_precision], rows: [SemiFL, (FL)², FedMatch]}

scales:
  quick:  # All the images, so that each column has the labels that its name says.
    rounds: 30
    local_epochs: 1
    batch_size: 32
    server_batch_size: 64
    eval_every: 3
    helper_interval: 3
    lr: 0.1
    rows:
      SemiFL: &small {model: cnn}
      (FL)²: {model: cnn, warm_up_epochs: 5}  # Its 50 would be a third of the floor's whole run.
      FedMatch: *small
      FedAvg: {model: cnn, rounds: 25, batch_size: 50, eval_every: 5}
      Server only: *small
  smoke:
    train_size: 1000
    test_size: 100
    clients: 20
    rounds: 3
    local_epochs: 1
    server_epochs: 1
    eval_every: 3
    confidence: 0.01  # Low enough that images do get labels.
    helper_interval: 2
    seeds: [0]
    warm_up_epochs: 1
    rows: {SemiFL: *small, (FL)²: *small, FedMatch: *small, FedAvg: {model: cnn, batch_size: 50}, Server only: *small}
