title: "Pseudo-FSSL, a change at a time, in the setting of thesis Table 4.3"
notes: >
  Without the autoencoder, the reconstruction has weight 0, so the server no longer affects any client. Its latents
  still travel and are counted. The rows of the other distances keep τ = 0.165, so read them beside the share of images
  that they label. The server's centroids go with shared weights, so compare that row with Shared weights. At quick
  scale the learning rates are those of table4_3.

base:
  dataset: cifar10
  clients: 10
  labeled: 0.2
  model: resnet18
  rounds: 50
  local_epochs: 2
  batch_size: 8
  optimizer: adam
  lr: 1e-4
  weight_decay: 0.01

rows:
  As written: {method: pseudo_fssl}
  Shared weights: {method: pseudo_fssl, share_weights: true}
  No autoencoder: {method: pseudo_fssl, reconstruction_weight: 0}
  No pseudo-labels: {method: pure_fssl}
  Masked cross-entropy: {method: pseudo_fssl, cross_entropy: masked}
  Classifier network: {method: pseudo_fssl, classifier: network}
  Server's centroids: {method: pseudo_fssl, share_weights: true, centroids: server}
  Raw latents: {method: pseudo_fssl, distance: raw}
  Unit latents: {method: pseudo_fssl, distance: unit}
  Scaled distance: {method: pseudo_fssl, distance: scaled}
  Mean square: {method: pseudo_fssl, distance: mean_square}
  All labels: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  IID: {alpha: 1e5}
  Non-IID: {alpha: 0.1}

seeds: [0, 1, 2]

figures:
  Accuracy by round:
    rows: [As written, Shared weights, No autoencoder, No pseudo-labels, Masked cross-entropy, Classifier network, Server's centroids, Local]
  Pseudo-labels by round:
    y: [pseudo_labeled, pseudo_label_precision]
    rows: [As written, Shared weights, Server's centroids, Raw latents, Unit latents, Scaled distance, Mean square]

scales:
  quick:
    model: cnn
    train_size: 4000
    rounds: 20
    batch_size: 32
    lr: 1e-3
    weight_decay: 1e-4
    rows:
      Shared weights: &faster {lr: 3e-3}
      Server's centroids: *faster
      All labels: *faster
      Labels only: *faster
      Local: *faster
  smoke: {model: cnn, train_size: 600, test_size: 200, rounds: 2, local_epochs: 1, batch_size: 30, lr: 1e-3, seeds: [0]}
