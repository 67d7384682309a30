title: "The two papers' methods on four datasets: 10 clients, 20% labels"
notes: >
  Every row has the same labels, model and steps. IS-FedVAE trains without the labels, and its probe is then fitted on
  all clients' labeled images in one place, which no other ranked row may do. Compare it with Untrained, which has the
  same probe. The settings are those of the thesis's Table 4.3. Neither paper reports this table.

base:
  clients: 10
  labeled: 0.2
  model: resnet18
  rounds: 50
  local_epochs: 2
  batch_size: 8
  optimizer: adam
  lr: 1e-4
  weight_decay: 0.01
  eval_every: 5

rows:
  Pseudo-FSSL: {method: pseudo_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  Pure-FSSL: {method: pure_fssl}
  IS-FedVAE tempered: {method: is_fedvae, weight_decay: 0}
  FedAvg: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}
  Untrained: {method: linear_probe, encoder: untrained, role: reference}
  Raw pixels: {method: linear_probe, encoder: pixels, role: reference}

columns:
  CIFAR-10 IID: {dataset: cifar10}
  CIFAR-10 α=0.1: {dataset: cifar10, alpha: 0.1}
  CIFAR-100 IID: {dataset: cifar100}
  CIFAR-100 α=0.1: {dataset: cifar100, alpha: 0.1}
  MNIST IID: {dataset: mnist}
  MNIST α=0.1: {dataset: mnist, alpha: 0.1}
  Fashion IID: {dataset: fashion_mnist}
  Fashion α=0.1: {dataset: fashion_mnist, alpha: 0.1}

seeds: [0, 1, 2]

tune_on: CIFAR-10 IID
tune:
  Pseudo-FSSL: &adam {lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  Pseudo-FSSL shared: *adam
  Pure-FSSL: *adam
  IS-FedVAE tempered: *adam
  FedAvg: *adam
  Labels only: *adam
  Local: *adam

scales:
  # Few images and many passes, so that the labels limit a row, and not its steps.
  quick: {model: cnn_pooled, train_size: 3000, rounds: 20, batch_size: 32, lr: 3e-3, weight_decay: 1e-4}
  smoke: {model: cnn_pooled, clients: 3, train_size: 150, test_size: 100, rounds: 2, local_epochs: 1, batch_size: 25, seeds: [0]}
