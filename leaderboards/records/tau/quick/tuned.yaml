τ tuned:
  Result:
    tau: 0.165
Shared, τ tuned:
  Result:
    tau: 0.14
