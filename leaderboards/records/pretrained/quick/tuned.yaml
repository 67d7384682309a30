Local-prior EM:
  CIFAR-10 4 α=0.1:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-10 4 IID:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-10 25 α=0.1:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-10 25 IID:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-10 4 on 2 clients:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-100 4 α=0.1:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-100 4 IID:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-100 25 α=0.1:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  CIFAR-100 25 IID:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  Fashion-MNIST 4 α=0.1:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  Fashion-MNIST 4 IID:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  Fashion-MNIST 25 α=0.1:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
  Fashion-MNIST 25 IID:
    components: 256
    pseudo_count: 0.01
    shrinkage: 0.03476
Gaussian EM:
  CIFAR-10 4 α=0.1:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-10 4 IID:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-10 25 α=0.1:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-10 25 IID:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-10 4 on 2 clients:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-100 4 α=0.1:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-100 4 IID:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-100 25 α=0.1:
    balanced: true
    components: 256
    shrinkage: 0.0544
  CIFAR-100 25 IID:
    balanced: true
    components: 256
    shrinkage: 0.0544
  Fashion-MNIST 4 α=0.1:
    balanced: true
    components: 256
    shrinkage: 0.0544
  Fashion-MNIST 4 IID:
    balanced: true
    components: 256
    shrinkage: 0.0544
  Fashion-MNIST 25 α=0.1:
    balanced: true
    components: 256
    shrinkage: 0.0544
  Fashion-MNIST 25 IID:
    balanced: true
    components: 256
    shrinkage: 0.0544
Fed3R:
  CIFAR-10 4 α=0.1:
    ridge: 284.2
  CIFAR-10 4 IID:
    ridge: 284.2
  CIFAR-10 25 α=0.1:
    ridge: 284.2
  CIFAR-10 25 IID:
    ridge: 284.2
  CIFAR-10 4 on 2 clients:
    ridge: 284.2
  CIFAR-100 4 α=0.1:
    ridge: 284.2
  CIFAR-100 4 IID:
    ridge: 284.2
  CIFAR-100 25 α=0.1:
    ridge: 284.2
  CIFAR-100 25 IID:
    ridge: 284.2
  Fashion-MNIST 4 α=0.1:
    ridge: 284.2
  Fashion-MNIST 4 IID:
    ridge: 284.2
  Fashion-MNIST 25 α=0.1:
    ridge: 284.2
  Fashion-MNIST 25 IID:
    ridge: 284.2
FixMatch:
  CIFAR-10 4 α=0.1:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-10 4 IID:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-10 25 α=0.1:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-10 25 IID:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-10 4 on 2 clients:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-100 4 α=0.1:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-100 4 IID:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-100 25 α=0.1:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  CIFAR-100 25 IID:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  Fashion-MNIST 4 α=0.1:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  Fashion-MNIST 4 IID:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  Fashion-MNIST 25 α=0.1:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
  Fashion-MNIST 25 IID:
    confidence: 0.7355
    consistency_weight: 0.1996
    lr: 1.361
FlexMatch:
  CIFAR-10 4 α=0.1:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-10 4 IID:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-10 25 α=0.1:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-10 25 IID:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-10 4 on 2 clients:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-100 4 α=0.1:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-100 4 IID:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-100 25 α=0.1:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  CIFAR-100 25 IID:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  Fashion-MNIST 4 α=0.1:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  Fashion-MNIST 4 IID:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  Fashion-MNIST 25 α=0.1:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
  Fashion-MNIST 25 IID:
    confidence: 0.999
    consistency_weight: 0.6631
    lr: 0.7818
FreeMatch:
  CIFAR-10 4 α=0.1:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-10 4 IID:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-10 25 α=0.1:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-10 25 IID:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-10 4 on 2 clients:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-100 4 α=0.1:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-100 4 IID:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-100 25 α=0.1:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  CIFAR-100 25 IID:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  Fashion-MNIST 4 α=0.1:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  Fashion-MNIST 4 IID:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  Fashion-MNIST 25 α=0.1:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
  Fashion-MNIST 25 IID:
    consistency_weight: 1.0
    lr: 3.0
    threshold_decay: 0.9
SAGE:
  CIFAR-10 4 α=0.1:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-10 4 IID:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-10 25 α=0.1:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-10 25 IID:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-10 4 on 2 clients:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-100 4 α=0.1:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-100 4 IID:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-100 25 α=0.1:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  CIFAR-100 25 IID:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  Fashion-MNIST 4 α=0.1:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  Fashion-MNIST 4 IID:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  Fashion-MNIST 25 α=0.1:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
  Fashion-MNIST 25 IID:
    confidence: 0.7331
    consistency_weight: 0.01107
    lr: 0.2205
ProxyFL:
  CIFAR-10 4 α=0.1:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-10 4 IID:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-10 25 α=0.1:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-10 25 IID:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-10 4 on 2 clients:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-100 4 α=0.1:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-100 4 IID:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-100 25 α=0.1:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  CIFAR-100 25 IID:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  Fashion-MNIST 4 α=0.1:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  Fashion-MNIST 4 IID:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  Fashion-MNIST 25 α=0.1:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
  Fashion-MNIST 25 IID:
    consistency_weight: 0.02069
    contrast_weight: 0.01
    lr: 0.1089
FedDB:
  CIFAR-10 4 α=0.1:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-10 4 IID:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-10 25 α=0.1:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-10 25 IID:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-10 4 on 2 clients:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-100 4 α=0.1:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-100 4 IID:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-100 25 α=0.1:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  CIFAR-100 25 IID:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  Fashion-MNIST 4 α=0.1:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  Fashion-MNIST 4 IID:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  Fashion-MNIST 25 α=0.1:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
  Fashion-MNIST 25 IID:
    confidence: 0.8987
    consistency_weight: 0.01
    lr: 0.1822
XCLP:
  CIFAR-10 4 α=0.1:
    lr: 0.7786
    spread: 0.8849
  CIFAR-10 4 IID:
    lr: 0.7786
    spread: 0.8849
  CIFAR-10 25 α=0.1:
    lr: 0.7786
    spread: 0.8849
  CIFAR-10 25 IID:
    lr: 0.7786
    spread: 0.8849
  CIFAR-10 4 on 2 clients:
    lr: 0.7786
    spread: 0.8849
  CIFAR-100 4 α=0.1:
    lr: 0.7786
    spread: 0.8849
  CIFAR-100 4 IID:
    lr: 0.7786
    spread: 0.8849
  CIFAR-100 25 α=0.1:
    lr: 0.7786
    spread: 0.8849
  CIFAR-100 25 IID:
    lr: 0.7786
    spread: 0.8849
  Fashion-MNIST 4 α=0.1:
    lr: 0.7786
    spread: 0.8849
  Fashion-MNIST 4 IID:
    lr: 0.7786
    spread: 0.8849
  Fashion-MNIST 25 α=0.1:
    lr: 0.7786
    spread: 0.8849
  Fashion-MNIST 25 IID:
    lr: 0.7786
    spread: 0.8849
SemiFed:
  CIFAR-10 4 α=0.1:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-10 4 IID:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-10 25 α=0.1:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-10 25 IID:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-10 4 on 2 clients:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-100 4 α=0.1:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-100 4 IID:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-100 25 α=0.1:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  CIFAR-100 25 IID:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  Fashion-MNIST 4 α=0.1:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  Fashion-MNIST 4 IID:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  Fashion-MNIST 25 α=0.1:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
  Fashion-MNIST 25 IID:
    agreement: 1.0
    consistency_weight: 1.0
    lr: 1.288
FedMatch:
  CIFAR-10 4 α=0.1:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-10 4 IID:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-10 25 α=0.1:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-10 25 IID:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-10 4 on 2 clients:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-100 4 α=0.1:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-100 4 IID:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-100 25 α=0.1:
    consistency_weight: 30.0
    lr: 0.04042
  CIFAR-100 25 IID:
    consistency_weight: 30.0
    lr: 0.04042
  Fashion-MNIST 4 α=0.1:
    consistency_weight: 30.0
    lr: 0.04042
  Fashion-MNIST 4 IID:
    consistency_weight: 30.0
    lr: 0.04042
  Fashion-MNIST 25 α=0.1:
    consistency_weight: 30.0
    lr: 0.04042
  Fashion-MNIST 25 IID:
    consistency_weight: 30.0
    lr: 0.04042
Pseudo-FSSL shared:
  CIFAR-10 4 α=0.1:
    lr: 0.003184
    tau: 0.2155
  CIFAR-10 4 IID:
    lr: 0.003184
    tau: 0.2155
  CIFAR-10 25 α=0.1:
    lr: 0.003184
    tau: 0.2155
  CIFAR-10 25 IID:
    lr: 0.003184
    tau: 0.2155
  CIFAR-10 4 on 2 clients:
    lr: 0.003184
    tau: 0.2155
  CIFAR-100 4 α=0.1:
    lr: 0.003184
    tau: 0.2155
  CIFAR-100 4 IID:
    lr: 0.003184
    tau: 0.2155
  CIFAR-100 25 α=0.1:
    lr: 0.003184
    tau: 0.2155
  CIFAR-100 25 IID:
    lr: 0.003184
    tau: 0.2155
  Fashion-MNIST 4 α=0.1:
    lr: 0.003184
    tau: 0.2155
  Fashion-MNIST 4 IID:
    lr: 0.003184
    tau: 0.2155
  Fashion-MNIST 25 α=0.1:
    lr: 0.003184
    tau: 0.2155
  Fashion-MNIST 25 IID:
    lr: 0.003184
    tau: 0.2155
Pure-FSSL shared:
  CIFAR-10 4 α=0.1:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-10 4 IID:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-10 25 α=0.1:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-10 25 IID:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-10 4 on 2 clients:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-100 4 α=0.1:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-100 4 IID:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-100 25 α=0.1:
    lr: 0.01089
    reconstruction_weight: 0.1
  CIFAR-100 25 IID:
    lr: 0.01089
    reconstruction_weight: 0.1
  Fashion-MNIST 4 α=0.1:
    lr: 0.01089
    reconstruction_weight: 0.1
  Fashion-MNIST 4 IID:
    lr: 0.01089
    reconstruction_weight: 0.1
  Fashion-MNIST 25 α=0.1:
    lr: 0.01089
    reconstruction_weight: 0.1
  Fashion-MNIST 25 IID:
    lr: 0.01089
    reconstruction_weight: 0.1
IS-FedVAE:
  CIFAR-10 4 α=0.1:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-10 4 IID:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-10 25 α=0.1:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-10 25 IID:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-10 4 on 2 clients:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-100 4 α=0.1:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-100 4 IID:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-100 25 α=0.1:
    kl_weight: 0.4034
    lr: 0.0007562
  CIFAR-100 25 IID:
    kl_weight: 0.4034
    lr: 0.0007562
  Fashion-MNIST 4 α=0.1:
    kl_weight: 0.4034
    lr: 0.0007562
  Fashion-MNIST 4 IID:
    kl_weight: 0.4034
    lr: 0.0007562
  Fashion-MNIST 25 α=0.1:
    kl_weight: 0.4034
    lr: 0.0007562
  Fashion-MNIST 25 IID:
    kl_weight: 0.4034
    lr: 0.0007562
f-SimCLR:
  CIFAR-10 4 α=0.1:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-10 4 IID:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-10 25 α=0.1:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-10 25 IID:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-10 4 on 2 clients:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-100 4 α=0.1:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-100 4 IID:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-100 25 α=0.1:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  CIFAR-100 25 IID:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  Fashion-MNIST 4 α=0.1:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  Fashion-MNIST 4 IID:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  Fashion-MNIST 25 α=0.1:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
  Fashion-MNIST 25 IID:
    lr: 0.004071
    temperature: 1.0
    view_dropout: 0.3859
FedProx:
  CIFAR-10 4 α=0.1:
    lr: 0.03
    mu: 0.3
  CIFAR-10 4 IID:
    lr: 0.03
    mu: 0.3
  CIFAR-10 25 α=0.1:
    lr: 0.03
    mu: 0.3
  CIFAR-10 25 IID:
    lr: 0.03
    mu: 0.3
  CIFAR-10 4 on 2 clients:
    lr: 0.03
    mu: 0.3
  CIFAR-100 4 α=0.1:
    lr: 0.03
    mu: 0.3
  CIFAR-100 4 IID:
    lr: 0.03
    mu: 0.3
  CIFAR-100 25 α=0.1:
    lr: 0.03
    mu: 0.3
  CIFAR-100 25 IID:
    lr: 0.03
    mu: 0.3
  Fashion-MNIST 4 α=0.1:
    lr: 0.03
    mu: 0.3
  Fashion-MNIST 4 IID:
    lr: 0.03
    mu: 0.3
  Fashion-MNIST 25 α=0.1:
    lr: 0.03
    mu: 0.3
  Fashion-MNIST 25 IID:
    lr: 0.03
    mu: 0.3
FedAvg:
  CIFAR-10 4 α=0.1:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-10 4 IID:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-10 25 α=0.1:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-10 25 IID:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-10 4 on 2 clients:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-100 4 α=0.1:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-100 4 IID:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-100 25 α=0.1:
    lr: 0.3079
    view_dropout: 0.9
  CIFAR-100 25 IID:
    lr: 0.3079
    view_dropout: 0.9
  Fashion-MNIST 4 α=0.1:
    lr: 0.3079
    view_dropout: 0.9
  Fashion-MNIST 4 IID:
    lr: 0.3079
    view_dropout: 0.9
  Fashion-MNIST 25 α=0.1:
    lr: 0.3079
    view_dropout: 0.9
  Fashion-MNIST 25 IID:
    lr: 0.3079
    view_dropout: 0.9
Labels only:
  CIFAR-10 4 α=0.1:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-10 4 IID:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-10 25 α=0.1:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-10 25 IID:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-10 4 on 2 clients:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-100 4 α=0.1:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-100 4 IID:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-100 25 α=0.1:
    lr: 0.1036
    view_dropout: 0.9
  CIFAR-100 25 IID:
    lr: 0.1036
    view_dropout: 0.9
  Fashion-MNIST 4 α=0.1:
    lr: 0.1036
    view_dropout: 0.9
  Fashion-MNIST 4 IID:
    lr: 0.1036
    view_dropout: 0.9
  Fashion-MNIST 25 α=0.1:
    lr: 0.1036
    view_dropout: 0.9
  Fashion-MNIST 25 IID:
    lr: 0.1036
    view_dropout: 0.9
Labels only with a hidden layer:
  CIFAR-10 4 α=0.1:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-10 4 IID:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-10 25 α=0.1:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-10 25 IID:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-10 4 on 2 clients:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-100 4 α=0.1:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-100 4 IID:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-100 25 α=0.1:
    lr: 0.007575
    view_dropout: 0.1
  CIFAR-100 25 IID:
    lr: 0.007575
    view_dropout: 0.1
  Fashion-MNIST 4 α=0.1:
    lr: 0.007575
    view_dropout: 0.1
  Fashion-MNIST 4 IID:
    lr: 0.007575
    view_dropout: 0.1
  Fashion-MNIST 25 α=0.1:
    lr: 0.007575
    view_dropout: 0.1
  Fashion-MNIST 25 IID:
    lr: 0.007575
    view_dropout: 0.1
