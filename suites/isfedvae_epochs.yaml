title: "IS-FedVAE by local epochs: CIFAR-100, 10 clients, α = 0.1"
notes: >
  After the slides of Shah, Goyal and Prasad, "Importance Sampling Based Unsupervised Federated Representation
  Learning", ICASSP 2024, Figure 3, left, with the epochs of their WiML 2024 poster. The rounds stay the same, so
  more epochs also mean more steps.

base:
  dataset: cifar100
  clients: 10
  alpha: 0.1
  model: resnet18_cifar
  rounds: 100
  batch_size: 256
  eval_every: 5
  optimizer: adam
  lr: 0.01

rows:
  IS-FedVAE tempered: {method: is_fedvae}
  Untrained: {method: linear_probe, encoder: untrained, role: floor}

grid:
  local_epochs: [1, 2, 3]

seeds: [0, 1, 2]

figures:
  Accuracy by local epochs: {x: local_epochs, y: [accuracy, local_accuracy]}
  Convergence: {x: round}

scales:
  # As in isfedvae_table. Far fewer steps leave the encoder below the untrained one, as isfedvae_participation shows.
  quick: {model: cnn_pooled, train_size: 20000, rounds: 10, batch_size: 64, eval_every: 2, lr: 3e-3}
  smoke: {model: cnn_pooled, train_size: 300, test_size: 100, rounds: 2, batch_size: 16, eval_every: 1, seeds: [0]}
