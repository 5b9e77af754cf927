"""Writes one small log as CSV, and as Parquet through pandas, polars and pyarrow."""

from decimal import Decimal

import pandas as pd
import polars as pl

log = pd.DataFrame(
    {
        "episode": [f"run-{row // 3}" for row in range(90)],
        "step": [row % 3 for row in range(90)],
        "cost": [0.1 * (row % 7 == 0) for row in range(90)],
        "behavior_probability": 0.5,
        "target_probability": [0.45 + row % 2 / 10 for row in range(90)],
        "terminated": [row % 6 == 2 for row in range(90)],
    }
)
log.to_csv("log.csv")
narrow = log.astype({"episode": "category", "step": "int8", "cost": "float32"}).assign(observation=[[1.0, 2.0]] * 90)
narrow.to_parquet("pandas.parquet", index=True)
pl.from_pandas(log).write_parquet("polars.parquet", row_group_size=40)
log.assign(cost=[Decimal(str(cost)) for cost in log.cost]).to_parquet("decimals-gzip.parquet", compression="gzip")
log.assign(cost=log.cost.mask(log.index == 4)).to_parquet("null.parquet")
