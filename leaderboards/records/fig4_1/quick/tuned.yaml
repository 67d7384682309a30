Pseudo-FSSL:
  tau=0.05:
    tau: 0.01279
  tau=0.15:
    tau: 0.01279
  tau=0.165:
    tau: 0.01279
  tau=0.18:
    tau: 0.01279
  tau=0.195:
    tau: 0.01279
  tau=0.35:
    tau: 0.01279
  tau=0.5:
    tau: 0.01279
  tau=0.7:
    tau: 0.01279
Pseudo-FSSL shared:
  tau=0.05:
    tau: 0.01279
  tau=0.15:
    tau: 0.01279
  tau=0.165:
    tau: 0.01279
  tau=0.18:
    tau: 0.01279
  tau=0.195:
    tau: 0.01279
  tau=0.35:
    tau: 0.01279
  tau=0.5:
    tau: 0.01279
  tau=0.7:
    tau: 0.01279
