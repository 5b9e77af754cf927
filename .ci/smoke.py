"""Tries an installed wheel on what differs most between platforms: the extension, the command, files and processes."""

import argparse
import json
import os
import subprocess
import sysconfig
import tempfile
from fractions import Fraction
from pathlib import Path
from typing import Any

import surestep


def run_command(*arguments: str) -> Any:
    program = Path(sysconfig.get_path("scripts"), "surestep")
    return json.loads(subprocess.run([program, *arguments, "--json"], check=True, stdout=subprocess.PIPE).stdout)


def try_the_package() -> None:
    analysis = surestep.analyze("baird")
    assert analysis.stability and analysis.stability.verdict == "diverges"
    assert surestep.verify(analysis).verdict == "valid"

    best = surestep.solve("surrogate-gap", limit=Fraction(1, 5), exact=True)
    assert best.exact and best.exact.costs["cost"] == Fraction(1, 5)

    log = {"episode": list(range(200)), "cost": [0] * 200}
    assert surestep.gate(log, limit=0.5, max_cost=1, horizon=1, on_policy=True).verdict == "accept"
    assert surestep.learn("collision", runs=2, steps=100)[0].diverged_runs == 0
    assert surestep.train("surrogate-gap", out="run", updates=9).released


def try_the_command() -> None:
    # The second round replaces the files of the first.
    for _ in range(2):
        run_command("analyze", "baird", "--report", "baird.html", "--certificate", "proof λ.json")
    assert "<svg" in Path("baird.html").read_text(encoding="utf-8")
    assert run_command("verify", "proof λ.json", "--problem", "baird")["verdict"] == "valid"

    best = run_command("solve", "surrogate-gap", "--policy-out", "policy.parquet")
    assert abs(run_command("evaluate", "surrogate-gap", "--policy", "policy.parquet")["return"] - best["return"]) < 1e-6


def try_worker_processes() -> None:
    import gymnasium

    def make_env() -> Any:
        class Costless(gymnasium.Wrapper[Any, Any, Any, Any]):
            def step(self, action: Any) -> Any:
                *outcome, info = self.env.step(action)
                return *outcome, {**info, "cost": 0.0}

        return Costless(gymnasium.make("CartPole-v1"))

    result = surestep.certify(make_env, lambda _: 0, limit=5, max_cost=1, horizon=10, threads=2, seed=0)
    assert result.verdict == "accept"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gymnasium", action="store_true", help="also play an environment, which needs that extra")
    has_gymnasium = parser.parse_args().gymnasium
    began_in = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            try_the_package()
            try_the_command()
            if has_gymnasium:
                try_worker_processes()
        finally:
            # Windows cannot remove the current folder.
            os.chdir(began_in)
    print(f"surestep {surestep.__version__} works on {sysconfig.get_platform()}")


if __name__ == "__main__":
    main()
