Pseudo-FSSL tuned:
  IID:
    reconstruction_weight: 2.194
    tau: 0.01195
Pseudo-FSSL shared tuned:
  IID:
    reconstruction_weight: 0.2772
    tau: 0.001182
