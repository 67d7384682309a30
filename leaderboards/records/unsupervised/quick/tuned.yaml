FedEMA:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
FedBYOL:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
FedU:
  CIFAR-10:
    lr: 0.0003
  CIFAR-100:
    lr: 0.0003
FedX:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
L-DAWA:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
Orchestra:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
f-BYOL:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
f-SpecLoss:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
f-SimSiam:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
f-SimCLR:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
IS-FedVAE tempered:
  CIFAR-10:
    lr: 0.001
  CIFAR-100:
    lr: 0.001
Supervised:
  CIFAR-10:
    lr: 0.003
  CIFAR-100:
    lr: 0.003
