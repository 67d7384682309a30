title: "Some clients fully labeled and the rest unlabeled, in RSCFed's setting: 10 clients"
notes: >
  The optimizer and the skew are those of the code of RSCFed and CBAFed, but our clients have equal sizes. RSCFed,
  CBAFed and XCLP spend the first half of the rounds on the labels alone, and the floor spends them all so. After that
  half, a labeled client of CBAFed trains for eleven epochs a round. At quick scale, the floor gains as much from as many
  steps, as docs/methods/cbafed.md shows.
  FixMatch and its kin, FedDB, SemiFed and Pseudo-FSSL were not made for clients with no labels, so a labeled client has six
  times its usual weight in their average, as in RSCFed's code.
  Pseudo-FSSL keeps the thesis's Adam, and FedMatch has a lower rate, since its loss on labels is ten times as large.
  The pages docs/methods/rscfed.md and docs/methods/fixmatch.md show why those two trail the floor at quick scale.

base:
  clients: 10
  alpha: 0.8
  model: resnet18
  rounds: 1000
  batch_size: 64
  optimizer: sgd
  lr: 0.03
  momentum: 0.9
  weight_decay: 5e-4
  clip_norm: 5
  eval_every: 25

rows:
  CBAFed: {method: cbafed}
  RSCFed: {method: rscfed}
  XCLP: {method: xclp}
  FixMatch: {method: fixmatch, labeled_weight: &factor 6}
  FlexMatch: {method: flexmatch, labeled_weight: *factor}
  FreeMatch: {method: freematch, labeled_weight: *factor}
  SAGE: {method: sage, labeled_weight: *factor}
  ProxyFL: {method: proxyfl, labeled_weight: *factor}
  FedDB: {method: feddb, labeled_weight: *factor}
  SemiFed: {method: semifed, confidence: [0.9, 0.85, 0.7], labeled_weight: *factor}
  FedMatch: {method: fedmatch, lr: 3e-3}
  Pseudo-FSSL shared: {
    method: pseudo_fssl, optimizer: adam, lr: 1e-3, share_weights: true, centroids: server, labeled_weight: *factor}
  FedAvg: {method: fedavg, labeled_clients: null, role: ceiling}
  Labels only: {method: fedavg, role: floor}

columns:
  CIFAR-10 1 of 10: {dataset: cifar10, labeled_clients: 1}
  CIFAR-10 4 of 10: {dataset: cifar10, labeled_clients: 4}
  CIFAR-100 1 of 10: {dataset: cifar100, labeled_clients: 1}
  CIFAR-100 4 of 10: {dataset: cifar100, labeled_clients: 4}

seeds: [0, 1, 2]

tune_on: CIFAR-10 1 of 10
tune:
  CBAFed: &sgd {lr: [0.01, 0.03, 0.1, 0.3]}
  RSCFed: *sgd
  XCLP: *sgd
  FixMatch: *sgd
  FlexMatch: *sgd
  FreeMatch: *sgd
  SAGE: *sgd
  ProxyFL: *sgd
  FedDB: *sgd
  SemiFed: *sgd
  FedMatch: {lr: [1e-3, 3e-3, 0.01, 0.03]}
  Pseudo-FSSL shared: &adam {lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  FedAvg: *sgd
  Labels only: *sgd

figures:
  Accuracy by round:
    rows: [CBAFed, RSCFed, XCLP, FixMatch, FreeMatch, FedDB, Pseudo-FSSL shared, FedAvg, Labels only]
  Pseudo-labels by round:
    y: [pseudo_labeled, pseudo_label_precision]
    rows: [CBAFed, RSCFed, XCLP, FixMatch, FreeMatch, FedDB, Pseudo-FSSL shared]

scales:
  quick:
    model: cnn
    train_size: 5000  # Few images and many passes, so that the labels limit a row, and not its steps.
    rounds: 40
    batch_size: 32
    lr: 0.1
    eval_every: 4
    helper_interval: 4
    tuning_epochs: 10
    threshold_decay: 0.95
    rows:
      SemiFed: {agreement: 0.3}  # So small a model never reaches a unanimous vote.
      FedMatch: {lr: 0.01}
  smoke:
    model: cnn
    train_size: 200
    test_size: 100
    rounds: 2
    batch_size: 10
    eval_every: 2
    confidence: 0.01  # Low enough that images do get labels.
    helper_interval: 2
    tuning_epochs: 1
    labeled_epochs: 2
    seeds: [0]
    rows: {SemiFed: {confidence: 0.01, agreement: 0.3}}
