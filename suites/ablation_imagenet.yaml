title: "Pseudo-FSSL from random and from ImageNet weights, in the setting of thesis Table 4.3"
notes: >
  The thesis mentions no pre-training on other data. These rows show how much it would add, to the method and to its floor.
  Every scale keeps ResNet-18, and the pretrained rows download its weights from Hugging Face. Pseudo-FSSL averages no
  weights, so compare it with the Local row that has the same start. The floor starts from random weights.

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
  Pseudo-FSSL: {method: pseudo_fssl}
  Pseudo-FSSL from ImageNet: {method: pseudo_fssl, init: timm/resnet18.tv_in1k}
  Labels only: {method: fedavg, role: floor}
  Labels only from ImageNet: {method: fedavg, init: timm/resnet18.tv_in1k, role: reference}
  Local: {method: local, role: reference}
  Local from ImageNet: {method: local, init: timm/resnet18.tv_in1k, role: reference}

columns:
  IID: {alpha: 1e5}

seeds: [0, 1, 2]

figures:
  Accuracy by round: {x: round}

scales:
  quick: {train_size: 5000, rounds: 3, local_epochs: 1}
  smoke: {clients: 2, train_size: 100, test_size: 100, rounds: 2, local_epochs: 1, batch_size: 25, seeds: [0]}
