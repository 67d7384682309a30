title: "On frozen DINOv2 features: 10 clients, and 4 or 25 labels a class"
notes: >
  The images are replaced by the features of DINOv2-small (Oquab et al., 2024) at 126 pixels, and a view of one drops
  some of its entries. Classifiers are linear, except that the FSSL rows, IS-FedVAE and f-SimCLR have a hidden layer. The
  last two train without labels for 5 rounds, and are then scored by a linear probe on the same few labels.
  Every row that has an option is tuned with the same number of trials, on validation images of one column, and keeps those
  values in the other columns. XCLP's hashes have a quarter of their usual length, since its graph takes most of its time. RSCFed
  and CBAFed are left out, because they cannot run where every client has labels, and FedAux because it needs public data.
  f-SimCLR stands for the self-supervised methods. Rows train with SGD, apart from FedMatch and those with a hidden layer.
  The page on pretrained encoders, docs/pretrained.md, shows what Adam does to FixMatch, and says why some rows trail the
  floor.

base:
  features: timm/vit_small_patch14_dinov2.lvd142m
  features_size: 126
  clients: 10
  rounds: 20
  batch_size: 100
  optimizer: sgd
  lr: 0.3
  eval_every: 5

rows:
  Local-prior EM: {method: local_prior_em, rounds: 21}
  Gaussian EM: {method: gaussian_em, rounds: 21}
  FedNCM: {method: fedncm, rounds: 1}
  Fed3R: {method: fed3r, rounds: 1}
  FixMatch: {method: fixmatch, view_dropout: &strong 0.9}
  FlexMatch: {method: flexmatch, view_dropout: *strong}
  FreeMatch: {method: freematch, view_dropout: *strong}
  SAGE: {method: sage, view_dropout: *strong}
  ProxyFL: {method: proxyfl, view_dropout: *strong, projection_size: 64, tuning_epochs: 1}
  FedDB: {method: feddb, view_dropout: *strong, full_batch: false}
  XCLP: {method: xclp, hash_bits: 1024}
  SemiFed: {method: semifed}
  FedMatch: {method: fedmatch, <<: &adam {optimizer: adam, lr: 3e-3}}
  Pseudo-FSSL shared: {method: pseudo_fssl, share_weights: true, centroids: server, <<: &hidden {model: mlp, <<: *adam}}
  Pure-FSSL shared: {method: pure_fssl, share_weights: true, <<: *hidden}
  IS-FedVAE: {method: is_fedvae, latent_size: 64, rounds: 5, <<: *hidden}
  f-SimCLR: {method: f_simclr, rounds: 5, <<: *hidden}
  FedProx: {method: fedprox}
  FedAvg: {method: fedavg, labeled: 1.0, labeled_clients: null, role: ceiling}
  Labels only: {method: fedavg, role: floor}
  Labels only with a hidden layer: {method: fedavg, role: reference, <<: *hidden}
  Untrained hidden layer: {method: linear_probe, encoder: untrained, model: mlp, role: reference}

columns:
  CIFAR-10 4 α=0.1: {dataset: cifar10, labels_per_class: 4, alpha: 0.1}
  CIFAR-10 4 IID: {dataset: cifar10, labels_per_class: 4}
  CIFAR-10 25 α=0.1: {dataset: cifar10, labels_per_class: 25, alpha: 0.1}
  CIFAR-10 25 IID: {dataset: cifar10, labels_per_class: 25}
  CIFAR-10 4 on 2 clients: {dataset: cifar10, labels_per_class: 4, labeled_clients: 2}
  CIFAR-100 4 α=0.1: {dataset: cifar100, labels_per_class: 4, alpha: 0.1}
  CIFAR-100 4 IID: {dataset: cifar100, labels_per_class: 4}
  CIFAR-100 25 α=0.1: {dataset: cifar100, labels_per_class: 25, alpha: 0.1}
  CIFAR-100 25 IID: {dataset: cifar100, labels_per_class: 25}
  Fashion-MNIST 4 α=0.1: {dataset: fashion_mnist, labels_per_class: 4, alpha: 0.1}
  Fashion-MNIST 4 IID: {dataset: fashion_mnist, labels_per_class: 4}
  Fashion-MNIST 25 α=0.1: {dataset: fashion_mnist, labels_per_class: 25, alpha: 0.1}
  Fashion-MNIST 25 IID: {dataset: fashion_mnist, labels_per_class: 25}

seeds: [0, 1, 2, 3, 4]

tune_on: CIFAR-10 4 α=0.1
tune:
  Local-prior EM:
  Gaussian EM:
  Fed3R:
  FixMatch: &thresholded
    lr: &lr {low: 0.03, high: 3, log: true}
    consistency_weight: &weight {low: 0.01, high: 1, log: true}
    confidence: {low: 0.7, high: 0.999}
  FlexMatch: *thresholded
  FreeMatch: {lr: *lr, consistency_weight: *weight, threshold_decay: [0.9, 0.99, 0.999]}
  SAGE: *thresholded
  ProxyFL: {lr: *lr, consistency_weight: *weight, contrast_weight: *weight}
  FedDB: *thresholded
  XCLP: {lr: *lr, spread: {low: 0.1, high: 0.99}}
  SemiFed: {lr: *lr, consistency_weight: *weight, agreement: {low: 0.2, high: 1}}
  FedMatch: {lr: &adam_lr {low: 3e-4, high: 0.1, log: true}, consistency_weight: {low: 1e-3, high: 30, log: true}}
  Pseudo-FSSL shared: {lr: *adam_lr, tau: {low: 0.01, high: 1, log: true}}
  Pure-FSSL shared: {lr: *adam_lr, reconstruction_weight: {low: 0.1, high: 1000, log: true}}
  IS-FedVAE: {lr: *adam_lr, kl_weight: {low: 0.01, high: 10, log: true}}
  f-SimCLR: {lr: *adam_lr, temperature: {low: 0.05, high: 1, log: true}, view_dropout: &dropout {low: 0.1, high: 0.9}}
  FedProx: {lr: *lr, mu: {low: 1e-3, high: 0.3, log: true}}
  FedAvg: &supervised {lr: *lr, view_dropout: *dropout}
  Labels only: *supervised
  Labels only with a hidden layer: {lr: *adam_lr, view_dropout: *dropout}

figures:
  Accuracy against traffic: {kind: cost, columns: [CIFAR-10 4 α=0.1]}

scales:
  quick: {train_size: 10000, test_size: 2000}
  smoke:
    features_size: 28
    train_size: 3000
    test_size: 100
    rounds: 2
    eval_every: 2
    seeds: [0]
    rows:
      Local-prior EM: &short {rounds: 2}
      Gaussian EM: *short
      IS-FedVAE: *short
      f-SimCLR: *short
