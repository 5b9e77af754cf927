"""Would a keener discount policy keep its mean cost under 0.6 an order? The log is from the policy that runs today."""

import numpy as np
import pandas as pd

import surestep

random = np.random.default_rng(0)
offered = random.random(5_000) < 0.2
log = pd.DataFrame(
    {
        "cost": offered * random.uniform(0, 3, offered.size),
        "behavior_probability": np.where(offered, 0.2, 0.8),
        "target_probability": np.where(offered, 0.3, 0.7),
    }
)

decision = surestep.gate(log, limit=0.6, max_cost=3, horizon=1)
print(decision)
print("The true mean of 0.45 is between", decision.costs["cost"].lower, "and", decision.costs["cost"].upper)
