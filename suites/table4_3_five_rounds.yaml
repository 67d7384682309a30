title: "Five rounds of fifty: thesis Table 4.3, IID, at its own settings"
notes: >
  The model and settings of table4_3, stopped after a tenth of its rounds. These figures are not the table's result,
  and cannot be compared with the thesis's.

base:
  dataset: cifar10
  clients: 10
  labeled: 0.2
  model: resnet18
  rounds: 5
  local_epochs: 2
  batch_size: 8
  optimizer: adam
  lr: 1e-4
  weight_decay: 0.01

rows:
  Pseudo-FSSL: {method: pseudo_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  FedAvg: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}

columns:
  IID: {alpha: 1e5}

figures:
  Accuracy in the first five rounds of fifty: {x: round}

scales:
  quick:
    model: cnn
    train_size: 4000
    batch_size: 32
    lr: 3e-3
    weight_decay: 1e-4
    rows: {Pseudo-FSSL: {lr: 1e-3}}
  smoke: {model: cnn, train_size: 600, test_size: 200, rounds: 2, local_epochs: 1, batch_size: 30, lr: 1e-3, seeds: [0]}
