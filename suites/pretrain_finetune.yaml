title: "Pre-train and then fine-tune, beside semi-supervised training: 10 clients, 50 labels a class"
notes: >
  Each unsupervised method has two rows. In the first, a linear probe on the same few labels scores its frozen encoder.
  In the second, FedAvg on those labels starts from that encoder. IS-FedVAE has an encoder for each client, and its
  second row starts from the first client's. Only the probe trains on all the clients' labels in one place.

base:
  clients: 10
  labels_per_class: 50
  model: resnet18
  rounds: 100
  batch_size: 64
  lr: 1e-3
  eval_every: 10

rows:
  IS-FedVAE: {method: is_fedvae, lr: 3e-3, role: reference}
  IS-FedVAE fine-tuned: {method: fedavg, init: {row: IS-FedVAE}}
  f-SimCLR: {method: f_simclr, role: reference}
  f-SimCLR fine-tuned: {method: fedavg, init: {row: f-SimCLR}}
  FedEMA: {method: fedema, role: reference}
  FedEMA fine-tuned: {method: fedavg, init: {row: FedEMA}}
  FedX: {method: fedx, role: reference}
  FedX fine-tuned: {method: fedavg, init: {row: FedX}}
  Orchestra: {method: orchestra, role: reference}
  Orchestra fine-tuned: {method: fedavg, init: {row: Orchestra}}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true}
  FixMatch: {method: fixmatch}
  FreeMatch: {method: freematch}
  FixMatch after f-SimCLR: {method: fixmatch, init: {row: f-SimCLR}}
  FedAvg: {method: fedavg, labeled: 1.0, role: ceiling}
  Labels only: {method: fedavg, role: floor}

columns:
  CIFAR-10 IID: {dataset: cifar10}
  CIFAR-10 α=0.5: {dataset: cifar10, alpha: 0.5}

seeds: [0, 1, 2]

tune_on: CIFAR-10 α=0.5
tune:
  IS-FedVAE: &adam {lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  IS-FedVAE fine-tuned: *adam
  f-SimCLR: *adam
  f-SimCLR fine-tuned: *adam
  FedEMA: *adam
  FedEMA fine-tuned: *adam
  FedX: *adam
  FedX fine-tuned: *adam
  Orchestra: *adam
  Orchestra fine-tuned: *adam
  Pseudo-FSSL shared: *adam
  FixMatch: *adam
  FreeMatch: *adam
  FixMatch after f-SimCLR: *adam
  FedAvg: *adam
  Labels only: *adam

figures:
  Accuracy by round:
    rows: [
      IS-FedVAE fine-tuned, f-SimCLR fine-tuned, FedEMA fine-tuned, FedX fine-tuned, Orchestra fine-tuned,
      Pseudo-FSSL shared, FixMatch, FedAvg, Labels only]

scales:
  quick:
    model: cnn_pooled
    train_size: 10000
    rounds: 12
    eval_every: 3
    ema: 0.99
    hidden_size: 1024  # FedEMA's own heads would be over fifty times this backbone.
    projection_size: 256
    threshold_decay: 0.95
  smoke:
    model: cnn_pooled
    train_size: 200
    test_size: 100
    labels_per_class: 5
    rounds: 2
    batch_size: 20
    eval_every: 2
    confidence: 0.01  # Low enough that images do get labels.
    clustering_steps: 20
    hidden_size: 64
    projection_size: 32
    seeds: [0]
