title: "The learning rates of thesis Table 4.3 at quick scale, on validation images"
notes: >
  The thesis's rate of 1e-4 is for fifty rounds of ResNet-18, and a short run needs a higher one. This table picks it
  for table4_3, with four rates for each kind of training, on one seed of the IID column. Pure-FSSL takes the rate of its
  Pseudo-FSSL twin. SemiFed, FedAux and Local train as FedAvg does, and take the best rate of floor and ceiling together.

base:
  dataset: cifar10
  clients: 10
  labeled: 0.2
  validation: 0.1
  model: resnet18
  rounds: 50
  local_epochs: 2
  batch_size: 8
  weight_decay: 0.01
  eval_every: 5

rows:
  Pseudo-FSSL: {method: pseudo_fssl}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  FedAvg: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}

grid:
  lr: [3e-4, 1e-3, 3e-3, 1e-2]

scales:
  # The clients keep 4,000 images, as in table4_3.
  quick: {model: cnn, train_size: 8000, validation: 0.5, rounds: 20, batch_size: 32, weight_decay: 1e-4}
  smoke: {model: cnn, train_size: 600, test_size: 200, rounds: 2, local_epochs: 1, batch_size: 30}
