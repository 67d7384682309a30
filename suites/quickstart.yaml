title: "Quickstart: digits, 4 clients, 20% labels"

base:
  dataset: digits
  clients: 4
  labeled: 0.2
  rounds: 8
  batch_size: 32
  augment: false  # One pixel is an eighth of these images.

rows:
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true, latent_size: 32}
  All labels: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  IID: {alpha: 1e5}
  Non-IID: {alpha: 0.1}

seeds: [0, 1]

scales:
  quick: {seeds: [0]}
  smoke: {rounds: 2, train_size: 200, seeds: [0]}
