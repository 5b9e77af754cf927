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
