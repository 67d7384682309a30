title: "Thesis Figure 4.1: accuracy against τ on CIFAR-10, 5 IID clients, 10% labels"
notes: >
  After Figure 4.1 of Gupta, "Semi Supervised Federated Learning with pseudo-labeling", M.Tech thesis, IIIT Delhi,
  2024. It tries τ from 0.15 to 0.195 and reports 0.165 as the best; its text gives no accuracies. The wider values
  run from labeling few images to labeling nearly all. Do not pick τ from this table, which is scored on test images: `fedbench tune fig4_1`
  picks it on validation images.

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
  Pseudo-FSSL: {method: pseudo_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  All labels: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}

grid:
  tau: [0.05, 0.15, 0.165, 0.18, 0.195, 0.35, 0.5, 0.7]

seeds: [0, 1, 2]

figures:
  "Figure 4.1: the effect of τ after the last round": {x: tau, y: [accuracy, pseudo_labeled, pseudo_label_precision]}

tune:
  Pseudo-FSSL: {tau: {low: 1e-3, high: 2, log: true}}
  Pseudo-FSSL shared: {tau: {low: 1e-3, high: 2, log: true}}

scales:
  quick: {model: cnn, train_size: 4000, rounds: 12, local_epochs: 1, batch_size: 32, lr: 1e-3, weight_decay: 1e-4}
  smoke: {model: cnn, train_size: 300, test_size: 200, rounds: 2, local_epochs: 1, batch_size: 30, lr: 1e-3, seeds: [0]}
