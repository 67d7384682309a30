base: {dataset: digits, train_size: 120, test_size: 50, clients: 2, labeled: 0.5, rounds: 1, batch_size: 16}
rows:
  Pseudo: {method: pseudo_fssl, tau: 0.6, latent_size: 16}
  No autoencoder: {method: pure_fssl, reconstruction_weight: 0, latent_size: 16}
  FixMatch: {method: fixmatch, confidence: 0.12}
  FedMatch: {method: fedmatch, confidence: 0.1, helper_interval: 2}
  VAE: {method: is_fedvae, latent_size: 16}
  SimCLR: {method: f_simclr}
  Floor: {method: fedavg, role: floor}
