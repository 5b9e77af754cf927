import math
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
def test_the_linear_critic_diverges_until_it_takes_the_recommended_fix():
    names = runpy.run_path(ROOT / "examples/linear_critic.py")
    diagnosis = names["diagnosis"]
    assert (diagnosis.stability.verdict, diagnosis.recommended_fix) == ("diverges", "target_network")
    assert names["diverged"] > 1e6 and names["fixed"] == pytest.approx(100, abs=0.1)
    # The weights spiral outwards, so their length doubles only on average.
    steps = round(40 * diagnosis.stability.steps_to_double)
    earlier, later = (math.hypot(*names["td"](10_000 + more)) for more in (0, steps))
    assert math.log2(later / earlier) == pytest.approx(40, abs=2)
