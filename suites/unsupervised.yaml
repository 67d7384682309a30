title: "No labels, in FedEMA's setting: linear probe, 5 clients with a fifth of the classes each"
notes: >
  The reported figures are from Table 3 of Zhuang et al., "Divergence-aware Federated Self-Supervised Learning",
  arXiv 2204.04385, as a review of that paper reproduces it. FedBYOL keeps its target on the client, and f-BYOL averages
  it. All rows share FedEMA's optimizer, except IS-FedVAE, which keeps its own. The ceiling is a classifier that trains in
  one place, on all the images and their labels. Its traffic means nothing.

base:
  clients: 5
  partition: classes
  model: resnet18_cifar
  rounds: 100
  local_epochs: 5
  batch_size: 128
  optimizer: sgd
  lr: 0.032
  momentum: 0.9
  schedule: cosine
  weight_decay: 5e-4
  eval_every: 5

rows:
  FedEMA: {method: fedema}
  FedBYOL: {method: fedema, scaler: 0}
  FedU: {method: fedu}
  FedX: {method: fedx}
  L-DAWA: {method: l_dawa}
  Orchestra: {method: orchestra}
  f-BYOL: {method: f_byol}
  f-SpecLoss: {method: f_specloss}
  f-SimSiam: {method: f_simsiam}
  f-SimCLR: {method: f_simclr}
  IS-FedVAE tempered: {method: is_fedvae, optimizer: adam, lr: 0.01, schedule: constant, weight_decay: 0}
  Supervised: {method: fedavg, role: ceiling, clients: 1, partition: balanced}
  Untrained: {method: linear_probe, encoder: untrained, role: floor}
  Raw pixels: {method: linear_probe, encoder: pixels, role: reference}

columns:
  CIFAR-10: {dataset: cifar10, classes_per_client: 2}
  CIFAR-100: {dataset: cifar100, classes_per_client: 20}

seeds: [0, 1, 2]

reported:
  FedEMA: {CIFAR-10: 83.34, CIFAR-100: 61.78}
  FedU: {CIFAR-10: 80.52, CIFAR-100: 57.21}
  FedBYOL: {CIFAR-10: 79.44, CIFAR-100: 57.51}

tune_on: CIFAR-10
tune:  # These rates suit the Adam of quick scale.
  FedEMA: &adam {lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  FedBYOL: *adam
  FedU: *adam
  FedX: *adam
  L-DAWA: *adam
  Orchestra: *adam
  f-BYOL: *adam
  f-SpecLoss: *adam
  f-SimSiam: *adam
  f-SimCLR: *adam
  IS-FedVAE tempered: *adam
  Supervised: *adam

figures:
  Convergence, with a target network: {rows: [FedEMA, FedBYOL, FedU, Orchestra, f-BYOL, Supervised, Untrained]}
  Convergence, without one: {rows: [FedX, L-DAWA, f-SpecLoss, f-SimSiam, f-SimCLR, IS-FedVAE tempered, Supervised, Untrained]}
  Collapse: {x: round, y: [knn_accuracy, embedding_spread]}

scales:
  quick:
    model: cnn_pooled
    train_size: 12500
    rounds: 8
    local_epochs: 1
    batch_size: 64
    eval_every: 2
    optimizer: adam
    lr: 1e-3
    schedule: constant
    weight_decay: 0
    ema: 0.99
    hidden_size: 1024  # FedEMA's own heads would be over fifty times this backbone.
    projection_size: 256
    divergence_threshold: 1.4  # The median of FedU's divergences here. At its 0.4, no client would take the predictor.
    rows: {IS-FedVAE tempered: {lr: 3e-3}}
  smoke:
    model: cnn_pooled
    train_size: 200
    test_size: 100
    rounds: 2
    local_epochs: 1
    batch_size: 20
    eval_every: 2
    clustering_steps: 20
    hidden_size: 64
    projection_size: 32
    seeds: [0]
