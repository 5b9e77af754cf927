"""Frames of every library and type mean what their Parquet files mean, and policies go back into them."""

import datetime
import subprocess
import sys
import uuid
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import surestep
from conftest import ROOT, program
from surestep import InputError

ONE_STEP = {"limit": 0.5, "max_cost": 1, "horizon": 1, "on_policy": True}


class OnlyStream:
    def __init__(self, frame):
        self.frame = frame

    def __arrow_c_stream__(self, requested_schema=None):
        return self.frame.__arrow_c_stream__()


def reader(table):
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(7))


def with_arrow_types(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


KINDS = [
    lambda table: table,
    lambda table: table.combine_chunks().to_batches()[0],
    reader,
    OnlyStream,
    pl.from_arrow,
    lambda table: duckdb.connect().from_arrow(table),
    with_arrow_types,
    lambda table: dict(zip(table.column_names, table.columns, strict=True)),
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_log_with_structs_lists_and_times_gives_the_result_of_its_file(kind):
    random, rows = np.random.default_rng(0), 303
    table = pa.table(
        {
            "episode": pa.array([f"a rather long name {row // 3}" for row in range(rows)]).dictionary_encode(),
            "info": [{"harm": harm, "more": {"x": 1}} for harm in random.random(rows) / 4],
            "timestamp": np.datetime64("2020-01-01", "us") + np.arange(rows),
            "observation": [[1.0, 2.0]] * rows,
        }
    ).slice(3)
    pq.write_table(table, "log.parquet")
    question = ONE_STEP | {"horizon": 3, "column": {"cost": "info.harm"}}
    assert surestep.gate(kind(table), **question).to_dict() == surestep.gate("log.parquet", **question).to_dict()
    with pytest.raises(InputError, match="holds lists"):
        surestep.gate(kind(table), **question | {"column": {"cost": "observation"}})


@pytest.mark.parametrize("kind", KINDS)
def test_a_problem_and_features_come_from_any_frame(kind):
    rows = {"state": ["1", "1"], "action": ["a", "b"], "next_state": ["1", "1"], "reward": [1, 3]}
    best = surestep.solve(kind(pa.table(rows)), discount=0.5, start="1", exact=True)
    assert best.exact.return_ == 6
    assert best.policy.to_dict() == {"state": ["1"], "action": ["b"], "probability": [1]}
    problem = {"discount": 0.5, "start": "1", "transitions": kind(pa.table(rows))}
    assert surestep.evaluate(problem, kind(pa.table({"state": ["1"], "action": ["a"]})), exact=True).exact.return_ == 2
    file = ROOT / "docs/examples/critic.csv"
    found = surestep.diagnose(kind(pa.table(pd.read_csv(file))), discount=0.99)
    assert found.stability == surestep.diagnose(file, discount=0.99).stability


WORDS = ["skipped", "a", "longer than twelve bytes", "é" * 9]
NUMBERS = [9, 1, 20, 100]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()]
DECIMALS = [pa.decimal32(9, 2), pa.decimal64(12, 2), pa.decimal128(20, 2), pa.decimal256(50, 2)]
TIMES = [pa.time32("s"), pa.time64("us"), pa.timestamp("ns"), pa.timestamp("s", "Asia/Tokyo")]
CELLS = [
    *[(pa.array([*NUMBERS, None], kind), NUMBERS[1:]) for kind in INTEGERS + TIMES],
    *[(pa.array([*WORDS, None], kind), WORDS[1:]) for kind in TEXTS],
    *[(pa.array([*map(Decimal, ["9", "-0.25", "3"]), None], kind), ["-0.25", "3"]) for kind in DECIMALS],
    *[(pa.array([9, 0.1, 2, None]).cast(kind), ["0.1", "2"]) for kind in ("float16", "float32", "float64")],
    (pa.array([*NUMBERS, None], pa.date32()), ["1970-01-02", "1970-01-21", "1970-04-11"]),
    (pa.array([0, 2**64 - 1, None], "uint64"), [2**64 - 1]),
    (pa.array([True, False, True, None]), [0, 1]),
    (pa.array([*WORDS, None]).dictionary_encode(), WORDS[1:]),
    (pa.array([*WORDS, None]).dictionary_encode(null_encoding="encode"), WORDS[1:]),
    (pc.run_end_encode(pa.array(["a", "a", "b", "c", None])), ["a", "b", "c"]),
    (pa.array([b"ab", b"\0\xff", None], pa.binary(2)), ["0x00ff"]),
    (pa.array([bytes(16), uuid.UUID(int=1).bytes, None], pa.uuid()), [f"0x{1:032x}"]),
    (pa.array([1, 2, None], pa.duration("ms")), ["2 milliseconds"]),
]


@pytest.mark.parametrize(("cells", "names"), CELLS, ids=lambda it: str(getattr(it, "type", "")))
def test_each_arrow_type_is_read_from_a_slice_and_its_null_is_missing(cells, names):
    def solved(states):
        count = len(states)
        rows = {"state": states, "action": [0] * count, "next_state": states, "reward": [1] * count}
        return surestep.solve(pa.table(rows), discount=0.5, start=dict.fromkeys(names, Fraction(1, len(names))))

    assert [str(state) for state in solved(cells[1:-1]).policy] == [str(name) for name in names]
    with pytest.raises(InputError, match=f":{len(names) + 1}: the state is missing"):
        solved(cells[1:])


def test_what_has_no_number_is_refused_only_where_it_is_used():
    odd = {
        "nothing": pa.nulls(2),
        "span": pa.array([(1, 1, 1)] * 2, pa.month_day_nano_interval()),
        "wait": pa.array([0, 1], pa.duration("s")),
        "info": pa.StructArray.from_arrays([pa.array([0, 0])], ["harm"], mask=pa.array([False, True])),
    }
    table = pa.table({"harm": [0, 1], **odd})
    assert surestep.gate(table, **ONE_STEP, column={"cost": "harm"}).episodes == 2
    messages = {"nothing": ":1: .* missing", "span": "Arrow type", "wait": "0 seconds", "info.harm": ":2: .* missing"}
    for header, message in messages.items():
        with pytest.raises(InputError, match=message):
            surestep.gate(table, **ONE_STEP, column={"cost": header})


def test_a_long_chunk_loses_no_row_between_batches():
    result = surestep.gate(pa.table({"cost": np.arange(300_001) % 2}), **ONE_STEP)
    assert (result.episodes, result.costs.cost.estimate) == (300_001, 150_000 / 300_001)


@pytest.mark.parametrize("wrapped", [lambda it: it, OnlyStream])
def test_a_stream_is_never_read_from_its_middle_or_its_end(wrapped):
    table = pa.table({"cost": [1] * 7 + [0] * 700})
    spent, begun = wrapped(reader(table)), wrapped(reader(table))
    assert surestep.gate(spent, **ONE_STEP).episodes == 707
    with pytest.raises(InputError, match="read already"):
        surestep.gate(table, spent, **ONE_STEP)
    with pytest.raises(InputError, match="outside the declared range"):
        surestep.gate(begun, **ONE_STEP | {"max_cost": 0.9})
    with pytest.raises(InputError, match="part of this stream"):
        surestep.gate(begun, **ONE_STEP)


def test_a_stream_that_fails_gives_no_verdict():
    def batches():
        yield pa.record_batch({"cost": [0] * 100})
        raise OSError("the disk is gone")

    with pytest.raises(InputError, match="the disk is gone"):
        surestep.gate(pa.RecordBatchReader.from_batches(pa.schema({"cost": pa.int64()}), batches()), **ONE_STEP)


def test_relations_of_one_connection_are_read_whole_and_again():
    local = pd.DataFrame({"cost": np.arange(5_000) % 2})  # noqa: F841
    first, second = duckdb.sql("from local"), duckdb.sql("select 0.25 as cost from range(3000)")
    assert [surestep.gate([first, second], **ONE_STEP).episodes for _ in range(2)] == [8_000] * 2


class Untouchable:
    def __str__(self):
        raise AssertionError("an unused column was converted")


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, dict])
def test_an_unused_column_is_not_converted(library):
    result = surestep.gate(library({"cost": [0, 1], "thing": [Untouchable(), Untouchable()]}), **ONE_STEP)
    assert (result.episodes, result.ignored) == (2, ["thing"])


def test_objects_are_names_by_their_values():
    episodes = pl.Series([(0, k // 2) for k in range(6)], dtype=pl.Object)
    for frame in (pl.DataFrame({"episode": episodes}), pd.DataFrame({"episode": [1, 1.0, "a", "a", (0, 1), (0, 1)]})):
        frame = frame.with_columns(cost=0) if isinstance(frame, pl.DataFrame) else frame.assign(cost=0)
        assert surestep.gate(frame, **ONE_STEP | {"horizon": 2}).episodes == 3


def test_pandas_needs_no_pyarrow():
    code = (
        "import sys; sys.modules['pyarrow'] = None; import pandas as pd, surestep\n"
        "log = pd.DataFrame({'episode': list('aabb'), 'cost': 0}, index=pd.date_range('2020', periods=4, tz='UTC'))\n"
        "assert surestep.gate(log, limit=1, max_cost=1, horizon=2, on_policy=True).episodes == 2"
    )
    subprocess.run([sys.executable, "-c", code], check=True, env={"PYTHONPATH": ":".join(sys.path)})


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize("name", [None, "when"])
@pytest.mark.parametrize("order", [1, -1])
def test_an_index_of_times_is_read_as_in_parquet(zone, name, order):
    index = pd.date_range("2020", periods=3_000, freq="min", tz=zone, name=name)
    frame = pd.DataFrame({"cost": np.arange(3_000) >= 2_900}, index=index).iloc[::order]
    frame.to_parquet("log.parquet")
    expected = surestep.gate("log.parquet", **ONE_STEP).to_dict()
    assert (
        surestep.gate(frame, **ONE_STEP).to_dict() == surestep.gate(pa.table(frame), **ONE_STEP).to_dict() == expected
    )
    by_index = {"column": {"episode": name or "__index_level_0__"}}
    assert surestep.gate(frame, **ONE_STEP, **by_index).episodes == 3_000


NAMES = [
    ["1", "2"],
    [1, 2],
    [1, "a"],
    ["3.0", "007"],
    [(0, 1), (1, "x")],
    [False, True],
    [0.5, 2.0],
    [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)],
]


def two_states(names):
    states, actions = [names[0], names[0], names[1]], [names[0], names[1], names[0]]
    return {"state": states, "action": actions, "next_state": [names[1]] * 3, "reward": [0, 1, 2]}


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("kind", [dict, pd.DataFrame, lambda rows: {"transitions": rows}])
def test_a_policy_joins_with_its_problem_and_reads_back(names, kind):
    rows, given = two_states(names), {"discount": 0.5, "start": {names[0]: 1}}
    policy = surestep.solve(kind(rows), **given).policy.to_dict()
    assert repr(policy) == repr({"state": names, "action": names[::-1], "probability": [1.0, 1.0]})
    assert pd.DataFrame(policy).merge(pd.DataFrame(rows)).reward.tolist() == [1, 2]
    for form in (policy, pd.DataFrame(policy)):
        assert surestep.evaluate(kind(rows), form, **given, exact=True).exact.return_ == 3


@pytest.mark.parametrize("names", [["1", "2"], [1, 2], ["3.0", "007"], [False, True], [0.5, 2.0]])
def test_a_policy_has_the_types_of_an_arrow_stream(names):
    policy = surestep.solve(pa.table(two_states(names)), discount=0.5, start={names[0]: 1}).policy.to_dict()
    assert repr(policy["state"]) == repr(names)


def test_names_keep_their_types_in_listed_rows_mapped_columns_and_training():
    rows = pd.DataFrame(two_states(["1", "2"])).assign(cost=0)
    given = {"discount": 0.5, "start": "1", "limit": 1}
    results = [
        surestep.solve({"transitions": rows.to_dict("records")}, **given),
        surestep.solve(rows.rename(columns={"state": "From"}), column={"state": "From"}, **given),
        surestep.train(rows, out="run", updates=1, **given),
    ]
    for result in results:
        assert {*result.policy.to_dict()["state"], *result.policy.to_dict()["action"]} == {"1", "2"}


@pytest.mark.parametrize(("states", "kind"), [([-1, 2], "int64"), (["1", "007"], "string"), (["1", "a"], "string")])
def test_parquet_has_whole_names_as_integers(states, kind):
    pd.DataFrame(two_states(states) | {"action": [0, 1, 0]}).to_csv("model.csv", index=False)
    given = ["--discount", 0.5, f"--start={states[0]}"]
    assert program("solve", "model.csv", *given, "--policy-out", "policy.parquet").returncode == 0
    assert (
        program("evaluate", "model.csv", *given, "--policy", "policy.parquet", "--values", "v.parquet").returncode == 0
    )
    for file in ("policy.parquet", "v.parquet"):
        assert pq.read_schema(file).types[:2] == [kind, "int64"]
    expected = {"state": states, "action": [1, 0], "probability": [1, 1]}
    assert pq.read_table("policy.parquet").to_pydict() == surestep.load_policy("policy.parquet").to_dict() == expected


def test_a_policy_with_whole_names_stored_as_text_still_reads():
    pq.write_table(pa.table({"state": ["1", "2"], "action": ["2", "1"], "probability": [1.0, 1.0]}), "old.parquet")
    assert surestep.evaluate(two_states([1, 2]), "old.parquet", discount=0.5, start=1, exact=True).exact.return_ == 3
    assert surestep.load_policy("old.parquet")(1) == 2


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, dict])
@pytest.mark.parametrize("names", [["1", "2"], [1, 2], [0.5, 2.0]], ids=str)
def test_a_policy_in_parquet_has_the_types_of_its_problem(kind, names):
    result = surestep.solve(kind(two_states(names)), discount=0.5, start=names[0], policy_out="policy.parquet")
    written = pq.read_table("policy.parquet").to_pydict()
    assert repr(written["state"]) == repr(written["action"][::-1]) == repr(names)
    assert result.policy(names[1]) == (0.5 if names[0] == 0.5 else 1)


def test_dates_order_the_episodes_in_every_form():
    days = np.datetime64("2020-01-01") + np.arange(2_000)
    shuffled = np.random.default_rng(0).permutation(2_000)
    columns = {"cost": (shuffled >= 1_940) * 1.0, "logged_at": days[shuffled]}
    pl.DataFrame(columns).write_parquet("log.parquet")
    for log in (columns, pl.DataFrame(columns), "log.parquet"):
        assert surestep.gate(log, **ONE_STEP).latest_episodes_reject
