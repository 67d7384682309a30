title: "IS-FedVAE and Orchestra by the number of clients: CIFAR-100, α = 0.1"
notes: >
  After the slides of Shah, Goyal and Prasad, "Importance Sampling Based Unsupervised Federated Representation
  Learning", ICASSP 2024, Figure 2, with the client counts of their WiML 2024 poster. A client's share of the global
  posterior is 1/K, and so is the gradient that the KL term gives it. More clients therefore mean a weaker prior, as well
  as less data for each encoder.

base:
  dataset: cifar100
  alpha: 0.1
  model: resnet18_cifar
  rounds: 100
  batch_size: 256
  eval_every: 5
  optimizer: adam
  lr: 0.01

rows:
  IS-FedVAE tempered: {method: is_fedvae}
  Orchestra: {method: orchestra, optimizer: sgd, lr: 0.03, momentum: 0.9, weight_decay: 1e-4}
  Untrained: {method: linear_probe, encoder: untrained, role: floor}

grid:
  clients: [5, 10, 15]

seeds: [0, 1, 2]

figures:
  Accuracy by clients: {x: clients, y: [accuracy, local_accuracy]}

scales:
  # As in isfedvae_table. Far fewer steps leave the encoder below the untrained one, as isfedvae_participation shows.
  quick:
    model: cnn_pooled
    train_size: 20000
    rounds: 10
    batch_size: 64
    eval_every: 2
    lr: 3e-3
    rows: {Orchestra: {optimizer: adam, lr: 1e-3, weight_decay: 0, ema: 0.99}}
  smoke:
    model: cnn_pooled
    train_size: 300
    test_size: 100
    rounds: 2
    batch_size: 16
    eval_every: 1
    clustering_steps: 20
    seeds: [0]
