"""Writes one small log as CSV, and as Parquet through pandas, polars and pyarrow."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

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
narrow = pa.table(
    {
        "episode": pa.array([bytes([row // 3, 32]) for row in range(90)], pa.binary()),
        "step": pa.array([Decimal(step) for step in log.step], pa.decimal256(50, 2)),
        "cost": log.cost.to_numpy("float16"),
        "behavior_probability": log.behavior_probability.to_numpy("float16"),
        "target_probability": log.target_probability.to_numpy("float16"),
        "terminated": pa.array([Decimal(int(flag)) for flag in log.terminated], pa.decimal128(3, 1)),
    }
)
pq.write_table(narrow, "narrow-brotli.parquet", compression="brotli", store_decimal_as_integer=True)
