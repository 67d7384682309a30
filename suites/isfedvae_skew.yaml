title: "IS-FedVAE by class skew: CIFAR-100, 10 clients"
notes: >
  After the slides of Shah, Goyal and Prasad, "Importance Sampling Based Unsupervised Federated Representation
  Learning", ICASSP 2024, Figure 3, right, with the values of α of their WiML 2024 poster. They name no dataset there,
  so we keep that of the left half. Skew by itself raises local accuracy, as the untrained encoder shows.

base:
  dataset: cifar100
  clients: 10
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
  alpha: [0.001, 0.1, 1e5]

seeds: [0, 1, 2]

figures:
  Accuracy by α: {x: alpha, y: [accuracy, local_accuracy]}

scales:
  # As in isfedvae_table. Far fewer steps leave the encoder below the untrained one, as isfedvae_participation shows.
  quick: {model: cnn_pooled, train_size: 20000, rounds: 10, batch_size: 64, eval_every: 2, lr: 3e-3}
  smoke: {model: cnn_pooled, train_size: 300, test_size: 100, rounds: 2, batch_size: 16, eval_every: 1, seeds: [0]}
