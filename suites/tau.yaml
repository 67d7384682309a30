title: "Pseudo-FSSL with a tuned τ beside the thesis's 0.165, in the setting of its Figure 4.1"
notes: >
  "fedbench tune tau" picks τ on validation images, and "fedbench run tau --tuned" then fills this table. Without
  --tuned, a tuned row is the same cell as the row above it.

base:
  dataset: cifar10
  clients: 5
  alpha: 1e5
  labeled: 0.1
  model: resnet18
  rounds: 20
  local_epochs: 2
  batch_size: 8
  optimizer: adam
  lr: 1e-4
  weight_decay: 0.01

rows:
  τ = 0.165: {method: pseudo_fssl}
  τ tuned: {method: pseudo_fssl}
  Shared, τ = 0.165: {method: pseudo_fssl, share_weights: true}
  Shared, τ tuned: {method: pseudo_fssl, share_weights: true}
  All labels: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}

seeds: [0, 1, 2]

tune:
  τ tuned: {tau: {low: 1e-3, high: 2, log: true}}
  Shared, τ tuned: {tau: {low: 1e-3, high: 2, log: true}}

scales:
  quick: {model: cnn, train_size: 4000, rounds: 12, local_epochs: 1, batch_size: 32, lr: 1e-3, weight_decay: 1e-4}
  smoke: {model: cnn, train_size: 300, test_size: 200, rounds: 2, local_epochs: 1, batch_size: 30, lr: 1e-3, seeds: [0]}
