title: "Labels at the clients, in ProxyFL's setting: 10% labels, 20 clients, 8 a round"
notes: >
  The reported figures are from Table 1 of "ProxyFL: A Proxy-Guided Framework for Federated Semi-Supervised Learning",
  arXiv 2602.21078. The partition behind them is milder than ours at the same α: the code of SAGE and ProxyFL draws the
  Dirichlet within pairs of clients. As in that code, the labeled images have a partition of their own. FedDB takes the
  same steps as the other rows, and not its own few on full batches. All rows share ProxyFL's optimizer, except the FSSL rows, which keep the thesis's Adam,
  and FedMatch, whose loss on labels is ten times as large. FedAux and FedDF also see the other CIFAR's images,
  and FedAux has its official code's scoring head, which is not differentially private.
  On CIFAR-100 that code runs 500 rounds, with 10 epochs of tuning on the server: we keep 300 and 100 in every column.
  The model of quick scale is smaller than the two projections that ProxyFL sends with it, and gives poor pseudo-labels.
  FlexMatch, FreeMatch and XCLP label most images and get most of them wrong, and FedDB trains on a few images of which
  about half are wrong.

base:
  clients: 20
  participation: 0.4
  labeled: 0.1
  model: resnet8
  rounds: 300
  local_epochs: 5
  batch_size: 128
  optimizer: sgd
  lr: 0.1
  momentum: 0.9
  weight_decay: 1e-4
  eval_every: 10

rows:
  ProxyFL: {method: proxyfl}
  SAGE: {method: sage}
  FixMatch global: {method: fixmatch, teacher: global}
  FixMatch local: {method: fixmatch}
  FlexMatch: {method: flexmatch}
  FreeMatch: {method: freematch}
  FedDB: {method: feddb, full_batch: false}
  XCLP: {method: xclp}
  Pseudo-FSSL: {method: pseudo_fssl, optimizer: adam, lr: 1e-3}
  Pseudo-FSSL shared: {method: pseudo_fssl, optimizer: adam, lr: 1e-3, share_weights: true}
  Pure-FSSL: {method: pure_fssl, optimizer: adam, lr: 1e-3}
  FedMatch: {method: fedmatch, lr: 0.01}
  SemiFed: {method: semifed, confidence: [0.9, 0.85, 0.7]}  # its thresholds for skewed clients
  FedAux: {method: fedaux, scoring_head: official}
  FedDF: {method: fedaux, equal_scores: true, pretrain_epochs: 0}
  FedProx: {method: fedprox}
  FedAvg: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Local: {method: local, role: reference}

columns:
  CIFAR-10 α=0.1: &cifar10 {dataset: cifar10, public: cifar100, alpha: 0.1, label_alpha: 0.1}
  CIFAR-10 α=0.5: {<<: *cifar10, alpha: 0.5, label_alpha: 0.5}
  CIFAR-10 α=1: {<<: *cifar10, alpha: 1, label_alpha: 1}
  CIFAR-100 α=0.1: &cifar100 {dataset: cifar100, public: cifar10, alpha: 0.1, label_alpha: 0.1}
  CIFAR-100 α=0.5: {<<: *cifar100, alpha: 0.5, label_alpha: 0.5}
  CIFAR-100 α=1: {<<: *cifar100, alpha: 1, label_alpha: 1}

seeds: [0, 1, 2]

reported:
  ProxyFL: {
    CIFAR-10 α=0.1: 88.56, CIFAR-10 α=0.5: 90.00, CIFAR-10 α=1: 89.96,
    CIFAR-100 α=0.1: 57.50, CIFAR-100 α=0.5: 58.75, CIFAR-100 α=1: 58.24}
  SAGE: {
    CIFAR-10 α=0.1: 87.05, CIFAR-10 α=0.5: 88.05, CIFAR-10 α=1: 89.08,
    CIFAR-100 α=0.1: 54.18, CIFAR-100 α=0.5: 55.82, CIFAR-100 α=1: 56.06}
  FixMatch global: {
    CIFAR-10 α=0.1: 84.56, CIFAR-10 α=0.5: 86.05, CIFAR-10 α=1: 86.66,
    CIFAR-100 α=0.1: 48.96, CIFAR-100 α=0.5: 51.80, CIFAR-100 α=1: 52.19}
  FixMatch local: {
    CIFAR-10 α=0.1: 82.98, CIFAR-10 α=0.5: 84.36, CIFAR-10 α=1: 84.69,
    CIFAR-100 α=0.1: 49.32, CIFAR-100 α=0.5: 49.67, CIFAR-100 α=1: 49.55}
  FedMatch: {
    CIFAR-10 α=0.1: 75.35, CIFAR-10 α=0.5: 77.86, CIFAR-10 α=1: 78.00,
    CIFAR-100 α=0.1: 32.23, CIFAR-100 α=0.5: 31.49, CIFAR-100 α=1: 35.75}
  FedAvg: {
    CIFAR-10 α=0.1: 90.46, CIFAR-10 α=0.5: 91.24, CIFAR-10 α=1: 91.32,
    CIFAR-100 α=0.1: 67.98, CIFAR-100 α=0.5: 68.83, CIFAR-100 α=1: 69.10}
  Labels only: {
    CIFAR-10 α=0.1: 69.60, CIFAR-10 α=0.5: 68.88, CIFAR-10 α=1: 69.39,
    CIFAR-100 α=0.1: 34.08, CIFAR-100 α=0.5: 33.21, CIFAR-100 α=1: 35.31}

tune_on: CIFAR-10 α=1
tune:
  ProxyFL: &sgd {lr: [0.01, 0.03, 0.1, 0.3]}
  SAGE: *sgd
  FixMatch global: *sgd
  FixMatch local: *sgd
  FlexMatch: *sgd
  FreeMatch: *sgd
  FedDB: *sgd
  XCLP: *sgd
  Pseudo-FSSL: &adam {lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  Pseudo-FSSL shared: *adam
  Pure-FSSL: *adam
  FedMatch: {lr: [1e-3, 3e-3, 0.01, 0.03]}
  SemiFed: *sgd
  FedAux: *sgd
  FedDF: *sgd
  FedProx: *sgd
  FedAvg: *sgd
  Labels only: *sgd
  Local: *sgd

figures:
  Accuracy by round, FixMatch and its kin:
    rows: [ProxyFL, SAGE, FixMatch global, FixMatch local, FlexMatch, FreeMatch, FedDB, FedAvg, Labels only]
  Accuracy by round, the others:
    rows: [XCLP, Pseudo-FSSL shared, FedMatch, SemiFed, FedAux, FedAvg, Labels only]
  Pseudo-labels by round:
    y: [pseudo_labeled, pseudo_label_precision]
    rows: [ProxyFL, SAGE, FixMatch local, FlexMatch, FreeMatch, FedDB, XCLP, Pseudo-FSSL shared, FedMatch, SemiFed]

scales:
  quick:
    model: cnn
    train_size: 5000  # Few images and many passes, so that the labels limit a row, and not its steps.
    rounds: 30
    local_epochs: 2
    batch_size: 32
    eval_every: 3
    helper_interval: 3
    tuning_epochs: 10
    threshold_decay: 0.95  # A client takes a sixtieth of the steps.
    public_size: 5000
    rows:
      SemiFed: {agreement: 0.3}  # So small a model never reaches a unanimous vote.
      FedAux: {pretrain_epochs: 5, pretrain_batch_size: 256, epsilon: 1}  # ε as in table4_3
  smoke:
    model: cnn
    train_size: 400
    test_size: 100
    rounds: 2
    local_epochs: 1
    batch_size: 10
    eval_every: 2
    confidence: 0.01  # Low enough that images do get labels.
    agreement: 0.3
    helper_interval: 2
    tuning_epochs: 1
    public_size: 100
    seeds: [0]
    rows:
      SemiFed: {confidence: 0.01}
      FedAux: {pretrain_epochs: 1, pretrain_batch_size: 100}
