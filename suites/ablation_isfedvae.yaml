title: "IS-FedVAE, a change at a time: CIFAR-10, 10 clients, α = 0.1"
notes: >
  The setting is that of isfedvae_table. "Accuracy" and "Local accuracy" are the two probe protocols, on the same
  encoders. With no weights, only the KL term of the global posterior links the clients. Federation also divides that
  term's gradient by the K = 10 clients, so the fair control is the row that divides the KL by K and sends nothing.

base:
  dataset: cifar10
  clients: 10
  alpha: 0.1
  model: resnet18_cifar
  rounds: 100
  batch_size: 256
  eval_every: 5
  optimizer: adam
  lr: 0.01

rows:
  Tempered weights: {method: is_fedvae}
  Exact weights: {method: is_fedvae, weights: exact}
  No weights: {method: is_fedvae, weights: none}
  No federation: {method: is_fedvae, federated: false, role: reference}
  No federation, KL / K: {method: is_fedvae, federated: false, kl_weight: 0.01, role: reference}
  Untrained: {method: linear_probe, encoder: untrained, role: floor}

seeds: [0, 1, 2]

figures:
  By round: {x: round, y: [accuracy, reconstruction_error, effective_sample_size]}

scales:
  quick: {model: cnn_pooled, train_size: 20000, rounds: 10, batch_size: 64, eval_every: 2, lr: 3e-3}
  smoke: {model: cnn_pooled, train_size: 300, test_size: 100, rounds: 2, batch_size: 16, eval_every: 1, seeds: [0]}
