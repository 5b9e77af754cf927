"""Folders and times as pandas and Arrow write them, and a gate on Ray."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import surestep
from test_certify import ISOLATED, with_tests_on_path

QUESTION = {"limit": 0.6, "max_cost": 1, "horizon": 1, "on_policy": True}


def test_a_partitioned_dataset_gives_the_result_of_its_frame():
    random = np.random.default_rng(0)
    times = pd.date_range("2026-03-01", periods=900, freq="7min", tz="Asia/Tokyo")
    sites = random.choice(["São Paulo", "a/b=c"], 900)
    frame = pd.DataFrame({"time": times, "site": sites, "day": times.date, "cost": random.random(900).round(1)})
    frame.to_parquet("logs", partition_cols=["site", "day"])
    folder, whole = (surestep.gate(log, **QUESTION, by="site", last=100).to_dict() for log in ("logs", frame))
    assert folder["segments"] == whole["segments"] and list(folder["segments"]) == ["São Paulo", "a/b=c"]


@pytest.mark.parametrize("last", range(1, 8))
def test_times_of_every_type_are_on_one_scale(last):
    def log(hour, kind):
        time = pa.array([pd.Timestamp("2026-03-01", tz="UTC") + pd.Timedelta(hours=hour)]).cast(kind)
        return pa.table({"time": time, "cost": [hour / 24]})

    pq.write_table(log(6, pa.timestamp("ms", "America/Lima")), "a.parquet")
    pq.write_table(log(5, pa.timestamp("ns")), "b.parquet", use_deprecated_int96_timestamps=True)
    log(4, pa.timestamp("us", "Asia/Tokyo")).to_pandas().to_csv("c.csv", index=False)
    log(3, pa.timestamp("us")).to_pandas().to_json("d.jsonl", orient="records", lines=True, date_format="iso")
    pq.write_table(log(0, pa.date32()), "e.parquet")
    frames = [log(2, pa.timestamp("s")), log(1, pa.timestamp("ns", "UTC")).to_pandas()]
    found = surestep.gate("a.parquet", "b.parquet", "c.csv", "d.jsonl", "e.parquet", *frames, **QUESTION, last=last)
    assert found.costs.cost.unclipped_estimate == pytest.approx(np.mean(range(7 - last, 7)) / 24)


def test_a_parquet_copy_of_a_log_with_lists_is_refused():
    random = np.random.default_rng(0)
    lists = {name: random.dirichlet([1, 1], 300).tolist() for name in ("behavior_probabilities", "observation")}
    frame = pd.DataFrame(lists | {"action": random.integers(2, size=300), "reward": 0})
    frame.assign(target_probabilities=[[0.5, 0.5]] * 300).to_parquet("log.parquet")
    pd.read_parquet("log.parquet").to_csv("copy.csv", index=False)
    with pytest.raises(surestep.InputError, match="same rows"):
        surestep.gate("log.parquet", "copy.csv", improve=0, max_reward=1, horizon=1)


def test_truth_values_name_the_same_segments_in_every_format():
    pd.DataFrame({"paid": [True, False], "cost": 0.1}).to_csv("a.csv", index=False)
    pd.DataFrame({"paid": [True, False], "cost": 0.2}).to_parquet("b.parquet")
    pd.DataFrame({"paid": [True], "cost": 0.3}).to_json("c.jsonl", orient="records", lines=True)
    segments = surestep.gate("a.csv", "b.parquet", "c.jsonl", **QUESTION, by="paid").to_dict()["segments"]
    assert {name: segment["episodes"] for name, segment in segments.items()} == {"0": 2, "1": 3}


def test_ray_gives_the_result_of_one_machine():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("Ray runs only in a network namespace of its own, which needs unshare and ip")
    script = Path(__file__).with_name("gate_on_ray.py")
    variables = with_tests_on_path() | {"RAY_USAGE_STATS_ENABLED": "0"}
    done = subprocess.run(
        [*ISOLATED, sys.executable, script], env=variables, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
