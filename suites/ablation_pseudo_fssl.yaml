title: "Pseudo-FSSL, a change at a time, in the setting of thesis Table 4.3"
notes: >
  Without the autoencoder, the reconstruction has weight 0, so the server no longer affects any client. Its latents
  still travel and are counted. Raw latents keep τ = 0.165, on distances that are not scaled. At quick scale the
  learning rates are those of table4_3, so Shared weights, Labels only and Local also have a higher one.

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
  Raw latents: {method: pseudo_fssl, unit_latents: false}
  No pseudo-labels: {method: pure_fssl}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  IID: {alpha: 1e5}
  Non-IID: {alpha: 0.1}

seeds: [0, 1, 2]

figures:
  Accuracy and pseudo-labels by round: {x: round, y: [accuracy, pseudo_labeled]}

scales:
  quick:
    model: cnn
    train_size: 20000
    rounds: 10
    local_epochs: 1
    batch_size: 64
    lr: 1e-3
    weight_decay: 1e-4
    rows: {Shared weights: &faster {lr: 3e-3}, Labels only: *faster, Local: *faster}
  smoke: {model: cnn, train_size: 600, test_size: 200, rounds: 2, local_epochs: 1, batch_size: 30, lr: 1e-3, seeds: [0]}
