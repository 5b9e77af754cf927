"""Writes one small model as DRN through stormpy, and as arrays in pymdptoolbox's layout."""

import numpy as np
import stormpy

program = stormpy.parse_prism_program("jumps.nm")
options = stormpy.BuilderOptions(build_full=True)
stormpy.io.export_to_drn(stormpy.build_model[stormpy.Rational](program, options=options), "rationals.drn")
options.set_build_choice_labels()
options.set_build_state_valuations()
stormpy.io.export_to_drn(stormpy.build_model(program, options=options), "doubles.drn")

# The forest of three ages: wait, at the risk of a fire, or cut.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
np.savez("forest.npz", P=P, R=R, cost=np.array([False, False, True]))
by_outcome = np.broadcast_to(R.T[:, :, None], P.shape).astype(">f8")
np.savez_compressed("forest-fortran.npz", P=np.asfortranarray(P, np.float32), R=by_outcome, C=np.array([0, 0, 1], "i1"))
np.savez("forest-short-row.npz", P=P * np.array([1, 0.9])[:, None, None], R=R)
np.savez("forest-transposed.npz", P=P, R=R.T)

# Logged features, in which the next features after an ending are missing.
rng = np.random.default_rng(0)
phi, ends = rng.random((20, 2)).round(3), np.arange(20) % 5 == 4
log = {
    "phi": phi,
    "next_phi": np.where(ends[:, None], np.nan, 3 * phi[::-1]),
    "rho": rng.random(20),
    "terminated": ends,
}
np.savez("features.npz", **log)
np.savez_compressed("features-fortran.npz", **{key: np.asfortranarray(log[key], np.float32) for key in log})
np.savez("features-nan.npz", **log | {"phi": np.where(np.arange(20)[:, None] == 3, np.nan, phi)})
header = "phi_0,phi_1,next_phi_0,next_phi_1,rho,terminated"
np.savetxt("features.csv", np.column_stack(list(log.values())), "%.17g", ",", header=header, comments="")
