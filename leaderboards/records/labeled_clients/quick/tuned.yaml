CBAFed:
  CIFAR-10 1 of 10:
    lr: 0.3
  CIFAR-10 4 of 10:
    lr: 0.3
  CIFAR-100 1 of 10:
    lr: 0.3
  CIFAR-100 4 of 10:
    lr: 0.3
RSCFed:
  CIFAR-10 1 of 10:
    lr: 0.3
  CIFAR-10 4 of 10:
    lr: 0.3
  CIFAR-100 1 of 10:
    lr: 0.3
  CIFAR-100 4 of 10:
    lr: 0.3
XCLP:
  CIFAR-10 1 of 10:
    lr: 0.1
  CIFAR-10 4 of 10:
    lr: 0.1
  CIFAR-100 1 of 10:
    lr: 0.1
  CIFAR-100 4 of 10:
    lr: 0.1
FixMatch:
  CIFAR-10 1 of 10:
    lr: 0.1
  CIFAR-10 4 of 10:
    lr: 0.1
  CIFAR-100 1 of 10:
    lr: 0.1
  CIFAR-100 4 of 10:
    lr: 0.1
FedDB:
  CIFAR-10 1 of 10:
    lr: 0.1
  CIFAR-10 4 of 10:
    lr: 0.1
  CIFAR-100 1 of 10:
    lr: 0.1
  CIFAR-100 4 of 10:
    lr: 0.1
FedAvg:
  CIFAR-10 1 of 10:
    lr: 0.3
  CIFAR-10 4 of 10:
    lr: 0.3
  CIFAR-100 1 of 10:
    lr: 0.3
  CIFAR-100 4 of 10:
    lr: 0.3
Labels only:
  CIFAR-10 1 of 10:
    lr: 0.1
  CIFAR-10 4 of 10:
    lr: 0.1
  CIFAR-100 1 of 10:
    lr: 0.1
  CIFAR-100 4 of 10:
    lr: 0.1
