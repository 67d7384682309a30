title: "Thesis Table 4.1: MNIST and Fashion-MNIST, 10% labels"
notes: >
  The reported figures are from Table 4.1 of Gupta, "Semi Supervised Federated Learning with pseudo-labeling",
  M.Tech thesis, IIIT Delhi, 2024. It gives no batch size for this table: we use the 8 of its other experiments.
  The non-IID α of 0.001 is that of its Figure 4.4. The rate of quick scale is not tuned. Pseudo-FSSL averages no
  weights, so compare it with Local. docs/reproduction.md examines why Pseudo-FSSL shared trails the floor.

base:
  labeled: 0.1
  model: resnet18
  rounds: 50
  local_epochs: 2
  batch_size: 8
  optimizer: adam
  lr: 1e-4
  weight_decay: 0.01

rows:
  Pseudo-FSSL: {method: pseudo_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  All labels: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  MNIST IID 3: {dataset: mnist, clients: 3, alpha: 1e5}
  MNIST IID 5: {dataset: mnist, clients: 5, alpha: 1e5}
  MNIST Non-IID 5: {dataset: mnist, clients: 5, alpha: 0.001}
  Fashion IID 3: {dataset: fashion_mnist, clients: 3, alpha: 1e5}
  Fashion IID 5: {dataset: fashion_mnist, clients: 5, alpha: 1e5}
  Fashion Non-IID 5: {dataset: fashion_mnist, clients: 5, alpha: 0.001}

seeds: [0, 1, 2]

reported:
  Pseudo-FSSL:
    MNIST IID 3: 95.761
    MNIST IID 5: 91.348
    MNIST Non-IID 5: 53.621
    Fashion IID 3: 93.32
    Fashion IID 5: 89.74
    Fashion Non-IID 5: 37.294

figures:
  "Figure 4.4: MNIST and Fashion-MNIST at α = 0.001": {x: round, columns: [MNIST Non-IID 5, Fashion Non-IID 5]}
  Accuracy against traffic: {kind: cost}

scales:
  quick:
    model: cnn
    train_size: 40000
    rounds: 4
    local_epochs: 1
    batch_size: 64
    lr: 3e-3
    weight_decay: 1e-4
    augment: false  # Augmentation is meant for longer runs than this.
  smoke: {model: cnn, train_size: 300, test_size: 200, rounds: 2, batch_size: 30, lr: 1e-3, seeds: [0]}
