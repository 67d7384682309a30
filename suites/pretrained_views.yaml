title: "FixMatch on frozen DINOv2: augmented images against dropped-out features"
notes: >
  The rows on images augment each image and pass it through the frozen encoder. The rows on features take one stored vector
  for each image, and drop some of its entries. Stored vectors are scaled to a mean square of 1 for the head, while the
  encoder's own, in the cache of CIFAR-10's features, have 5.8. The rows on images therefore divide the learning rate by that.
  No row is tuned. The weak view of an image costs accuracy here, as the row on plain images shows, so compare FixMatch on
  images with the labels alone on images.

base:
  dataset: cifar10
  features_size: 126
  clients: 10
  alpha: 0.1
  labels_per_class: 4
  rounds: 20
  eval_every: 20
  batch_size: 25
  optimizer: sgd
  confidence: 0.9
  unlabeled_ratio: 1

rows:
  FixMatch on images:
    method: fixmatch
    <<: &images {model: timm/vit_small_patch14_dinov2.lvd142m, freeze: true, lr: 0.052}
  FixMatch on features:
    method: fixmatch
    view_dropout: 0.9
    <<: &features {features: timm/vit_small_patch14_dinov2.lvd142m, lr: 0.3}
  Labels only on images: {method: fedavg, role: reference, <<: *images}
  Labels only on plain images: {method: fedavg, role: reference, augment: false, <<: *images}
  Labels only on features: {method: fedavg, role: floor, <<: *features}
  All labels on features: {method: fedavg, labeled: 1.0, role: ceiling, <<: *features}

seeds: [0]

scales:
  quick: {train_size: 1000, test_size: 1000, rounds: 4}
  smoke: {features_size: 28, train_size: 200, test_size: 100, rounds: 1}
