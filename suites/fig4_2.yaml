title: "Thesis Figures 4.2 and 4.3: curves by clients and local epochs, IID, 10% labels"
notes: >
  After Figures 4.2 and 4.3 of Gupta, "Semi Supervised Federated Learning with pseudo-labeling", M.Tech thesis,
  IIIT Delhi, 2024. Its text does not list the curves: we cross the 3 and 5 clients of its Table 4.1 with one and two
  epochs. The reported figures are that table's, and at paper scale its cells serve for two epochs.

base:
  alpha: 1e5
  labeled: 0.1
  model: resnet18
  rounds: 50
  batch_size: 8
  optimizer: adam
  lr: 1e-4
  weight_decay: 0.01

rows:
  Pseudo-FSSL: {method: pseudo_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  MNIST K=3 E=1: {dataset: mnist, clients: 3, local_epochs: 1}
  MNIST K=3 E=2: {dataset: mnist, clients: 3, local_epochs: 2}
  MNIST K=5 E=1: {dataset: mnist, clients: 5, local_epochs: 1}
  MNIST K=5 E=2: {dataset: mnist, clients: 5, local_epochs: 2}
  Fashion K=3 E=1: {dataset: fashion_mnist, clients: 3, local_epochs: 1}
  Fashion K=3 E=2: {dataset: fashion_mnist, clients: 3, local_epochs: 2}
  Fashion K=5 E=1: {dataset: fashion_mnist, clients: 5, local_epochs: 1}
  Fashion K=5 E=2: {dataset: fashion_mnist, clients: 5, local_epochs: 2}

seeds: [0, 1, 2]

reported:
  Pseudo-FSSL: {MNIST K=3 E=2: 95.761, MNIST K=5 E=2: 91.348, Fashion K=3 E=2: 93.32, Fashion K=5 E=2: 89.74}

figures:
  "Figure 4.2: MNIST with K clients and E local epochs":
    x: round
    panels: rows
    columns: [MNIST K=3 E=1, MNIST K=3 E=2, MNIST K=5 E=1, MNIST K=5 E=2]
  "Figure 4.3: Fashion-MNIST with K clients and E local epochs":
    x: round
    panels: rows
    columns: [Fashion K=3 E=1, Fashion K=3 E=2, Fashion K=5 E=1, Fashion K=5 E=2]

scales:
  quick:
    model: cnn
    train_size: 4000
    rounds: 5
    batch_size: 64
    lr: 3e-3
    weight_decay: 1e-4
    augment: false  # Augmentation is meant for longer runs than this.
  smoke: {model: cnn, train_size: 300, test_size: 200, rounds: 2, batch_size: 30, lr: 1e-3, seeds: [0]}
