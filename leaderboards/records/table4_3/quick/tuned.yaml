Pseudo-FSSL tuned:
  IID:
    reconstruction_weight: 2.194
    tau: 0.01195
  Non-IID:
    reconstruction_weight: 30.0
    tau: 0.165
Pseudo-FSSL shared tuned:
  IID:
    reconstruction_weight: 0.2772
    tau: 0.001182
  Non-IID:
    reconstruction_weight: 76.72
    tau: 0.01379
