base: {dataset: digits, train_size: 120, clients: 3, labeled: 0.5, rounds: 2, batch_size: 16}
rows:
  Pseudo: {method: pseudo_fssl, tau: 0.6}
  Wild: {method: fedavg, lr: 1e6}
