"""`gate --policy` and `improve` on logs without propensities. Name `widths`, `returns` or `speed`."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from beds import Array, Bed, garnet, lake, machine, sepsis
from measure import print_table, surestep

FIRST_SEED = 1_000


def question(bed: Bed, *signals: str) -> list[object]:
    ranges = ["max", "max-total"] if bed.can_end else ["max"]
    return ["--discount", bed.discount, "--start", 0, *(f"--{kind}-{it}=1" for it in signals for kind in ranges)]


def write_policy(policy: Array, path: Path) -> None:
    state, action = policy.nonzero()
    pl.DataFrame({"state": state, "action": action, "probability": policy[state, action]}).write_csv(path)


def read_policy(bed: Bed, path: Path) -> Array:
    """Where it has no action, the logger goes on."""
    rows = pl.read_csv(path).filter(pl.col("state") < len(bed.logger))
    policy = bed.logger.copy()
    policy[rows["state"]] = 0
    policy[rows["state"], rows["action"]] = rows["probability"]
    return policy


def widths(folder: Path) -> Iterator[list[object]]:
    cases = [(lake, [3, 4, 5]), (machine, [3]), (garnet, [4]), (sepsis, [4, 5, 6])]
    for bed, power in ((bed, power) for make, powers in cases for bed in [make()] for power in powers):
        write_policy(bed.candidate, folder / "policy.csv")
        truth = bed.values(bed.candidate, bed.costs)[0]
        ratios, misses = [], 0
        for seed in range(FIRST_SEED, FIRST_SEED + (5 if power >= 5 else 9)):
            bed.log(10**power, seed).write_parquet(folder / "log.parquet")
            asked = ["--policy", folder / "policy.csv", *question(bed, "cost")]
            cost = surestep("gate", folder / "log.parquet", *asked, repeats=1).result["costs"]["cost"]
            ratios.append((cost["upper"] - cost["lower"]) / bed.efficient_width(10**power))
            misses += not cost["lower"] <= truth <= cost["upper"]
        yield [bed.name, f"{10**power:,}", float(np.median(ratios)), max(ratios), f"{misses}/{len(ratios)}"]


def solved_cost(bed: Bed, log: pl.DataFrame, folder: Path) -> float:
    """The true cost of the best policy within the limit in the model that is counted from the log."""
    ends = ~pl.col("next_state").is_in(log["state"].unique().implode())
    model = log.group_by("state", "action", "next_state", "cost", "reward").len()
    model = model.with_columns(probability=pl.col("len") / pl.col("len").sum().over("state", "action"), terminated=ends)
    model.drop("len").write_parquet(folder / "model.parquet")
    asked = ["--discount", bed.discount, "--start", 0, "--limit", bed.limit, "--policy-out", folder / "solved.csv"]
    assert surestep("solve", folder / "model.parquet", *asked, repeats=1).result["verdict"] == "optimal"
    return float(bed.values(read_policy(bed, folder / "solved.csv"), bed.costs)[0])


def returns(folder: Path) -> Iterator[list[object]]:
    cases = [(machine(), 3, False), (machine(), 3, True), (garnet(), 4, False), (garnet(), 4, True)]
    for bed, power, counts_states in [*cases, (lake(), 5, False), (sepsis(), 5, False)]:
        seeds = range(FIRST_SEED, FIRST_SEED + (5 if power >= 5 else 11))
        guarantees, truths, wrong, breaches = [], [], 0, 0
        for seed in seeds:
            log = bed.log(10**power, seed)
            log.write_parquet(folder / "log.parquet")
            released = folder / f"{bed.name}-{counts_states}-{seed}.csv"
            asked = [*question(bed, "cost", "reward"), "--limit", bed.limit, "--policy-out", released]
            asked += ["--states", len(bed.logger)] if counts_states else []
            result = surestep("improve", folder / "log.parquet", *asked, repeats=1).result
            breaches += solved_cost(bed, log, folder) > bed.limit
            if result["released"]:
                policy = read_policy(bed, released)
                guarantees.append(result["return"]["lower"])
                truths.append(bed.values(policy, bed.rewards)[0])
                wrong += truths[-1] < guarantees[-1] or bed.values(policy, bed.costs)[0] > bed.limit
        name = f"{bed.name}, {10**power:,}" + (", `--states`" if counts_states else "")
        medians = [f"{np.median(it):.4g}" if it else "" for it in (guarantees, truths)]
        logger = f"{bed.values(bed.logger, bed.rewards)[0]:.4g}"
        yield [name, f"{len(truths)}/{len(seeds)}", wrong, *medians, logger, f"{breaches}/{len(seeds)}"]


def speed(folder: Path) -> Iterator[list[object]]:
    bed = garnet(1_000)
    bed.log(100_000, FIRST_SEED).write_csv(folder / "log.csv", float_precision=4)
    write_policy(bed.candidate, folder / "policy.csv")
    asked = [folder / "log.csv", *question(bed, "cost", "reward"), "--limit", 9]
    for command, *more in [
        ["gate", "--policy", folder / "policy.csv"],
        ["improve", "--policy-out", folder / "out.csv"],
    ]:
        run = surestep(command, *asked, *more, threads=2, repeats=1)
        yield [command, run.seconds, round(run.megabytes)]


TABLES = {
    "widths": (widths, ["Bed", "Episodes", "Median width over the efficient", "Greatest", "Missed"]),
    "returns": (returns, ["Bed, episodes", "Released", "Wrong", "Guaranteed", "True", "Logger", "`solve` breaks it"]),
    "speed": (speed, ["Command", "Seconds", "MB"]),
}

if __name__ == "__main__":
    for rows, headers in (TABLES[name] for name in sys.argv[1:] or TABLES):
        with tempfile.TemporaryDirectory() as scratch:
            print_table(headers, rows(Path(scratch)))
