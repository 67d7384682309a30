SemiFL:
  CIFAR-10 250 IID:
    lr: 0.03
  CIFAR-10 250 α=0.1:
    lr: 0.03
  CIFAR-10 40 IID:
    lr: 0.03
  CIFAR-10 40 α=0.1:
    lr: 0.03
  CIFAR-10 4000 IID:
    lr: 0.03
  CIFAR-10 4000 α=0.1:
    lr: 0.03
  CIFAR-100 2500 IID:
    lr: 0.03
  CIFAR-100 2500 α=0.1:
    lr: 0.03
  CIFAR-100 10000 IID:
    lr: 0.03
  CIFAR-100 10000 α=0.1:
    lr: 0.03
(FL)²:
  CIFAR-10 250 IID:
    lr: 0.03
  CIFAR-10 250 α=0.1:
    lr: 0.03
  CIFAR-10 40 IID:
    lr: 0.03
  CIFAR-10 40 α=0.1:
    lr: 0.03
  CIFAR-10 4000 IID:
    lr: 0.03
  CIFAR-10 4000 α=0.1:
    lr: 0.03
  CIFAR-100 2500 IID:
    lr: 0.03
  CIFAR-100 2500 α=0.1:
    lr: 0.03
  CIFAR-100 10000 IID:
    lr: 0.03
  CIFAR-100 10000 α=0.1:
    lr: 0.03
FedMatch:
  CIFAR-10 250 IID:
    lr: 0.01
  CIFAR-10 250 α=0.1:
    lr: 0.01
  CIFAR-10 40 IID:
    lr: 0.01
  CIFAR-10 40 α=0.1:
    lr: 0.01
  CIFAR-10 4000 IID:
    lr: 0.01
  CIFAR-10 4000 α=0.1:
    lr: 0.01
  CIFAR-100 2500 IID:
    lr: 0.01
  CIFAR-100 2500 α=0.1:
    lr: 0.01
  CIFAR-100 10000 IID:
    lr: 0.01
  CIFAR-100 10000 α=0.1:
    lr: 0.01
FedAvg:
  CIFAR-10 250 IID:
    lr: 0.1
  CIFAR-10 250 α=0.1:
    lr: 0.1
  CIFAR-10 40 IID:
    lr: 0.1
  CIFAR-10 40 α=0.1:
    lr: 0.1
  CIFAR-10 4000 IID:
    lr: 0.1
  CIFAR-10 4000 α=0.1:
    lr: 0.1
  CIFAR-100 2500 IID:
    lr: 0.1
  CIFAR-100 2500 α=0.1:
    lr: 0.1
  CIFAR-100 10000 IID:
    lr: 0.1
  CIFAR-100 10000 α=0.1:
    lr: 0.1
Server only:
  CIFAR-10 250 IID:
    lr: 0.01
  CIFAR-10 250 α=0.1:
    lr: 0.01
  CIFAR-10 40 IID:
    lr: 0.01
  CIFAR-10 40 α=0.1:
    lr: 0.01
  CIFAR-10 4000 IID:
    lr: 0.01
  CIFAR-10 4000 α=0.1:
    lr: 0.01
  CIFAR-100 2500 IID:
    lr: 0.01
  CIFAR-100 2500 α=0.1:
    lr: 0.01
  CIFAR-100 10000 IID:
    lr: 0.01
  CIFAR-100 10000 α=0.1:
    lr: 0.01
