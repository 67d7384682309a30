title: "Quickstart: digits, 4 clients, 2 labels a class"
notes: >
  XCLP spreads the 20 labels along a graph of similar images. Pseudo-FSSL gives an image the class of the nearest centroid,
  and with so few labels it can fall below the floor, because it trains on the many that it gets wrong.

base:
  dataset: digits
  clients: 4
  labels_per_class: 2
  rounds: 8
  batch_size: 32
  augment: false  # One pixel is an eighth of these images.

rows:
  XCLP: {method: xclp}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true, centroids: server, latent_size: 32}
  All labels: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  IID: {alpha: 1e5}
  Non-IID: {alpha: 0.1}

seeds: [0, 1, 2]

scales:
  quick: {seeds: [0]}
  smoke: {rounds: 2, train_size: 200, seeds: [0]}
