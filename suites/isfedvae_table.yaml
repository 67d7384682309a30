title: "IS-FedVAE's table: linear probe, 10 clients, α = 0.1"
notes: >
  The reported figures are from the slides of Shah, Goyal and Prasad, "Importance Sampling Based Unsupervised Federated
  Representation Learning", ICASSP 2024. The slides give neither the clients, the epochs nor the data on which the probe
  is fitted. We take 10 clients, one epoch and batches of 256 from the authors' script, for every row. That script probes
  one client's shard, so the reported figures may be closer in kind to local accuracy than to accuracy.
  Local VAE keeps the full KL term. ablation_isfedvae has the fair control for federation, whose KL is divided by K.

base:
  dataset: cifar10
  clients: 10
  alpha: 0.1
  model: resnet18_cifar
  rounds: 100
  local_epochs: 1
  batch_size: 256
  eval_every: 5
  optimizer: sgd  # The baselines' recipe is that of Orchestra's code.
  lr: 0.03
  momentum: 0.9
  weight_decay: 1e-4

rows:
  IS-FedVAE tempered: &vae {method: is_fedvae, optimizer: adam, lr: 0.01, weight_decay: 0}
  IS-FedVAE exact: {<<: *vae, weights: exact}
  Orchestra: {method: orchestra}
  f-BYOL: {method: f_byol}
  f-SpecLoss: {method: f_specloss}
  f-SimSiam: {method: f_simsiam}
  f-SimCLR: {method: f_simclr}
  Local VAE: {<<: *vae, federated: false, role: reference}
  Untrained: {method: linear_probe, encoder: untrained, role: floor}
  Raw pixels: {method: linear_probe, encoder: pixels, role: reference}

columns:
  CIFAR-10: {}
  CIFAR-100: {dataset: cifar100}

seeds: [0, 1, 2]

reported:
  IS-FedVAE tempered: {CIFAR-10: 77.19, CIFAR-100: 43.05}
  Orchestra: {CIFAR-10: 70.64, CIFAR-100: 35.64}
  f-BYOL: {CIFAR-10: 66.18, CIFAR-100: 38.88}
  f-SpecLoss: {CIFAR-10: 64.53, CIFAR-100: 35.99}
  f-SimSiam: {CIFAR-10: 61.95, CIFAR-100: 36.92}
  f-SimCLR: {CIFAR-10: 58.15, CIFAR-100: 33.49}

figures:
  Convergence: {x: round}
  Collapse: {x: round, y: [knn_accuracy, embedding_spread]}
  The VAEs on unseen images:
    y: reconstruction_error
    rows: [IS-FedVAE tempered, IS-FedVAE exact, Local VAE]
  The latent space:
    kind: tsne
    rows: [IS-FedVAE tempered, IS-FedVAE exact, Local VAE, Orchestra, f-SimCLR, Untrained]
    columns: [CIFAR-10]
  Accuracy against traffic: {kind: cost}

tune:
  IS-FedVAE tempered: &rate {lr: {low: 3e-4, high: 0.3, log: true}}
  IS-FedVAE exact: *rate
  Orchestra: *rate
  f-BYOL: *rate
  f-SpecLoss: *rate
  f-SimSiam: *rate
  f-SimCLR: *rate

scales:
  quick:
    model: cnn_pooled
    train_size: 20000
    rounds: 10
    batch_size: 64
    eval_every: 2
    optimizer: adam
    lr: 1e-3
    weight_decay: 0
    ema: 0.99  # At 0.996, the target would still be 28% its random start after 320 steps.
    rows: {IS-FedVAE tempered: &slower {lr: 3e-3}, IS-FedVAE exact: *slower, Local VAE: *slower}
  smoke:
    model: cnn_pooled
    train_size: 300
    test_size: 100
    rounds: 2
    batch_size: 16
    eval_every: 1
    clustering_steps: 20
    seeds: [0]
