import re
import runpy

import pytest

from conftest import ROOT

PAGES = [
    page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if "```python" in page.read_text()
]


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_python_runs(page):
    names = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)


def test_frozen_lake():
    best = runpy.run_path(ROOT / "examples/frozen_lake.py")["best"]
    assert (best.verdict, best.evidence, best.costs.cost) == ("optimal", "proved", 0.03) and best.return_ > 0.1


def test_gating_a_frame():
    decision = runpy.run_path(ROOT / "examples/gate_frame.py")["decision"]
    assert decision.verdict == "accept" and decision.costs.cost.lower < 0.45 < decision.costs.cost.upper


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_neural_critic_diverges_until_it_is_cured():
    names = runpy.run_path(ROOT / "examples/neural_critic.py")
    assert min(names["diverged"]) > 1e6 and names["cured"] == pytest.approx(10, abs=1)
    assert [fix.verdict for fix in names["diagnosis"].fixes if fix.fix == "normalize"] == ["converges"]
    for experiment in map(names["Experiment"], range(5)):
        assert abs(experiment.mean_value(0.1, normalize=False)) > 1e6
        assert experiment.diagnosis().stability.verdict == "diverges"
        # All the ReLUs are off at the origin.
        experiment.states[0] = experiment.next_states[0] = 0
        assert experiment.mean_value(0.1, normalize=True) == pytest.approx(10, abs=1)
