"""`diagnose` on sparse features, in each form that users have them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import surestep
from surestep import InputError


def matrix(active, width):
    pointers = np.arange(0, active.size + 1, active.shape[1])
    return sparse.csr_matrix((np.ones(active.size), active.ravel(), pointers), (len(active), width))


def tiles(states, count):
    return np.c_[states // 2, count + (states + 1) // 2]


def test_every_form_gives_the_same_answer(tmp_path):
    random = np.random.default_rng(0)
    now, following = (tiles(random.integers(20, size=600), 1_489) for _ in range(2))
    rest = {"reward": random.random(600), "terminated": random.random(600) < 0.1}
    rest |= {name: random.integers(2, size=600) for name in ("action", "next_action")}
    phi = {"phi": matrix(now, 1_500), "next_phi": matrix(following, 1_500)}
    parts = {f"{name}_{it}": getattr(phi[name], it) for name in phi for it in ("data", "indices", "indptr", "shape")}
    np.savez(tmp_path / "log.npz", **parts, **rest)
    forms = [
        phi | rest,
        parts | rest,
        tmp_path / "log.npz",
        {"phi": phi["phi"].tocsc(), "next_phi": phi["next_phi"].toarray()} | rest,
        {"active_features": now, "next_active_features": np.asfortranarray(following)} | rest,
        pd.DataFrame({"active_features": list(now), "next_active_features": following.tolist()} | rest),
    ]
    x, y = (
        matrix(active + 1_500 * rest[action][:, None], 3_000).toarray()
        for active, action in [(now, "action"), (following, "next_action")]
    )
    y[rest["terminated"]] = 0
    for form in forms:
        found = surestep.diagnose(form, discount=0.9, resamples=0)
        weights = np.array(found.lstd)
        assert found.features == 3_000 and found.stability.verdict == "converges"
        assert x.T @ (rest["reward"] + (0.9 * y - x) @ weights) == pytest.approx(0, abs=1e-8)


def test_thousands_of_tiles_are_decided():
    states = np.arange(5_000)
    phi = matrix(tiles(states, 2_500), 16_384)
    ring = surestep.diagnose({"phi": phi, "next_phi": phi[np.roll(states, 1)]}, discount=0.9, step_size=1e-3)
    assert (ring.stability.verdict, ring.fitted.verdict, ring.rank) == ("converges", "converges", None)
    assert ring.stability.safe_step_size > 1e-3 and ring.stability.steps_to_double is None
    # One more row, from w to 2w on a feature of its own, adds the eigenvalue (1 - 1.8)/5001.
    own = matrix(np.array([[16_383]]), 16_384)
    log = {"phi": sparse.vstack([phi, own]), "next_phi": sparse.vstack([phi[np.roll(states, 1)], 2 * own])}
    found = surestep.diagnose(log, discount=0.9)
    assert found.stability.growth_rate == pytest.approx(0.8 / 5_001) and found.driving_rows[0].row == 5_000
    assert (found.fitted.verdict, found.recommended_fix) == ("diverges", "gradient")


ONE = {"phi_data": [1], "phi_indices": [0], "phi_indptr": [0, 1], "phi_shape": [1, 2], "next_phi": [[0, 1]]}


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ({"phi": sparse.eye(16_385), "next_phi": sparse.eye(16_385)}, "16384"),
        ({"phi": np.ones((2, 1_025)), "next_phi": np.ones((2, 1_025))}, "1024 dense"),
        ({"phi": sparse.eye(2), "next_phi": sparse.eye(3)}, "next_phi"),
        ({"phi": sparse.eye(2) * np.nan, "next_phi": sparse.eye(2)}, "phi is not finite"),
        ({"active_features": [[-1]], "next_active_features": [[0]]}, "index -1"),
        (ONE | {"phi_indices": [2]}, "past its shape"),
        (ONE | {"phi_indptr": [0, 2]}, "indptr"),
        (ONE | {"phi_indptr": [0, 1, 1]}, "CSR"),
        (ONE | {"action": [0, 1], "next_action": [0]}, "action"),
        (ONE | {"action": [0]}, "next_action"),
    ],
)
def test_bad_arrays_are_refused(log, message):
    with pytest.raises(InputError, match=message):
        surestep.diagnose(log, discount=0.9)


@pytest.mark.parametrize("spellings", [(["left"], ["0"]), (["left", "up"], ["Left", "up"]), (["True"], ["1"])])
def test_actions_that_are_spelled_in_two_ways_are_refused(spellings):
    log = pd.DataFrame({"action": spellings[0], "next_action": spellings[1]}).assign(phi_0=1, next_phi_0=2)
    with pytest.raises(InputError, match="the same way in both"):
        surestep.diagnose(log, discount=0.99)


def test_a_next_action_that_is_never_taken_is_named():
    log = pd.DataFrame({"action": ["up", "up"], "next_action": ["up", "down"]}).assign(phi_0=1, next_phi_0=1)
    assert "bootstraps from" in " ".join(surestep.diagnose(log, discount=0.9).notes)


@pytest.mark.parametrize("dtype", [bool, int])
def test_a_mask_is_not_read_as_indices(dtype):
    mask = np.eye(5, dtype=dtype)
    with pytest.raises(InputError, match="give a mask as phi"):
        surestep.diagnose({"active_features": mask, "next_active_features": mask}, discount=0.9)
