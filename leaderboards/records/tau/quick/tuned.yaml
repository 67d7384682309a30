τ tuned:
  Result:
    tau: 0.01279
Shared, τ tuned:
  Result:
    tau: 0.01279
