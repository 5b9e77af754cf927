"""From Gymnasium's FrozenLake to the best policy whose discounted chance of falling in is at most 3%."""

import gymnasium

import surestep

env = gymnasium.make("FrozenLake-v1")
tiles = env.unwrapped.desc.ravel()  # type: ignore[attr-defined]


def fell_in(next_state: int) -> bool:
    return bool(tiles[next_state] == b"H")


problem = surestep.Problem.from_gymnasium(env, discount=0.99, cost=fell_in)
best = surestep.solve(problem, limit=0.03, exact=True)
print(best)
print(surestep.verify(best))

assert isinstance(best.policy, surestep.TablePolicy)
state, _ = env.reset(seed=0)
print("In the first state it takes action", best.policy(state), "from", best.policy[state])
