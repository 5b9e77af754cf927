"""The pages, in a real browser. UPDATE_DOCS=1 also redraws the README's picture."""

import itertools
import json
import os
import re
import shutil
import socket
from fractions import Fraction
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

import surestep
from conftest import CASES, ROOT, program

HOSTILE = [
    "<script>alert(1)</script>",
    "\"'><img src=x onerror=alert(1)>",
    "$\\frac{a}{b}$ &amp; #%?",
    "W" * 300,
    "漢字\u202e",
]


def ring(states, features, seed=0, names=None):
    """Each action leads to up to three states at random."""
    random, names = np.random.default_rng(seed), names or [f"s{at}" for at in range(states)]
    rows = [
        {
            "state": names[state],
            "action": names[action],
            "next_state": names[following],
            "probability": Fraction(1, count),
        }
        | {"reward": int(random.integers(3)), "cost_" + names[0]: action}
        for state in range(states)
        for action, count in enumerate([1, int(random.integers(2, 4))])
        for following in (state + 1 + np.r_[0, random.choice(np.arange(1, states), count - 1, replace=False)]) % states
    ]
    prediction = {"behavior": "uniform", "target": "first", "features": random.integers(-3, 4, (states, features))}
    problem = {"name": names[1], "discount": 0.9, "states": names, "start": {names[0]: 1}, "transitions": rows}
    problem |= {"policies": {"first": {"*": names[0]}}, "limits": {"cost_" + names[0]: 2}}
    return problem | {
        "prediction": prediction | {"weighting": "uniform"},
        "proposal": {"old": "uniform", "new": "first"},
    }


def trips(limit):
    roles = {"episode": "trip", "cost": "damage", "terminated": "done"}
    roles |= {"behavior_probability": "p_logger", "target_probability": "p_candidate"}
    question = {"chance": (1, 0.1), "max_cost": 1, "horizon": 3, "column": roles}
    return surestep.gate(ROOT / "docs/examples/trips.csv", limit=limit, **question)


def pumps(command, names=("good", "worn", "frail"), **keywords):
    log = pd.read_csv(ROOT / "docs/examples/pumps.csv")
    log = log.replace(dict(zip(["good", "worn", "frail"], names, strict=True)))
    own = {"policy": dict.fromkeys(names, "run")} if command is surestep.gate else {"max_reward": 1}
    return command(log, max_cost=1, discount=0.9, **own, **keywords)


def lake():
    return surestep.Problem.from_gymnasium(
        gymnasium.make("FrozenLake8x8-v1"), discount=0.99, cost=lambda reward, terminated: terminated and not reward
    )


def maze(side, name=lambda x, y: (x, y)):
    """From the lower left to the upper right corner. `up` raises y, and the cells of the diagonal cost."""
    moves = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0), "wait": (0, 0)}
    rows = []
    for x, y, (action, (across, up)) in itertools.product(range(side), range(side), moves.items()):
        there = (min(max(x + across, 0), side - 1), min(max(y + up, 0), side - 1))
        is_goal = there == (side - 1, side - 1)
        amounts = {"reward": int(is_goal), "cost": int(there[0] == there[1] and not is_goal)}
        rows.append(
            {"state": name(x, y), "action": action, "next_state": name(*there), "terminated": is_goal} | amounts
        )
    return {"discount": 0.99, "start": {name(0, 0): 1}, "transitions": rows}


def monitored(growth, checks=60, reward=1):
    monitor, shares = surestep.Monitor(discount=0.9), np.linspace(-0.2, 1, 16)
    for check in range(checks):
        values = shares * (growth**check - 0.9**check)
        monitor.check(values, values, np.full(16, reward), updates=100 * check)
    return monitor.result()


def briefly(example):
    return {"trial_steps": 20_000} if "[prediction]" in surestep.examples(example) else {}


def stored(name):
    return lambda: surestep.verify(ROOT / "crates/surestep/tests/stored/certificate-1" / name)


ICE = {"transitions": str(CASES / "planning/ice.csv"), "start": "shore"}
RESULTS = {
    **{name: lambda name=name: surestep.analyze(name, **briefly(name)) for name in surestep.examples()},
    **{
        file.stem: stored(file.name)
        for file in (ROOT / "crates/surestep/tests/stored/certificate-1").iterdir()
        if file.stem != "rare-risk"
    },
    **{f"ring-{seed}": lambda seed=seed: surestep.analyze(ring(3 + seed, 2, seed), episodes=3) for seed in range(4)},
    "trace-cycle": lambda: surestep.analyze("baird", method="etd", step_size=0.01),
    "determinants": lambda: surestep.analyze("baird", step_size=0.1, trial_steps=0),
    "unstable": lambda: surestep.analyze("boyan", step_size=3),
    **{
        name: lambda name=name: surestep.analyze(CASES / f"control/{name}.toml")
        for name in ("no-rest", "two-rests", "anchored")
    },
    "vtrace": lambda: surestep.analyze("baird", method="vtrace", lambda_=0.5, step_size=5, steps=10**6),
    "hostile": lambda: surestep.analyze(ring(5, 2, names=HOSTILE), episodes=3),
    "hostile-solve": lambda: surestep.solve(ring(5, 2, names=HOSTILE), exact=True),
    "large": lambda: surestep.analyze(ring(200, 100), episodes=1),
    "evaluate": lambda: surestep.evaluate("surrogate-gap", "old", exact=True),
    "solve": lambda: surestep.solve("surrogate-gap", exact=True),
    "solve-large": lambda: surestep.solve(lake(), limit=0.02, frontier=True, points=300),
    "solve-grid": lambda: surestep.solve(maze(30), limit=0),
    "plan-grid": lambda: surestep.solve(maze(4, "x{}y{}".format), horizon=8, limit=0.5),
    "plan-mixture": lambda: surestep.solve(ICE, discount=1, limit=0.1, exact=True),
    "plan-chance": lambda: surestep.solve(ICE, horizon=3, chance=(0, 0.1), exact=True),
    "plan-infeasible": lambda: surestep.solve(ICE, horizon=3, limit=0.1, floor={"reward": 0.5}, exact=True),
    "plan-average": lambda: surestep.solve(CASES / "planning/two-fields.csv", average=True, exact=True),
    "plan-label": lambda: surestep.solve(
        CASES / "planning/patrol.drn", discount=1, maximize="seen", limit={"time": 1}, exact=True
    ),
    "plan-hostile": lambda: surestep.solve(ring(5, 2, names=HOSTILE), horizon=3, until=HOSTILE[1], exact=True),
    "plan-evaluate": lambda: surestep.evaluate(ICE, surestep.solve(ICE, horizon=3).policy, limit=0.1, exact=True),
    "solve-infeasible": lambda: surestep.solve("rare-risk", limit=-1),
    "gate": lambda: trips(0.21),
    "gate-on-policy": lambda: surestep.gate(
        {"cost": np.arange(10**5) % 2}, limit=0.4, max_cost=1, horizon=1, on_policy=True
    ),
    "gate-alone": lambda: surestep.gate({"reward": np.arange(999) % 2}, max_reward=1, horizon=1, on_policy=True),
    "gate-improve": lambda: surestep.gate(
        {"cost": [0, 1, 0] * 99, "baseline_cost": [1, 1, 0] * 99},
        improve={"cost": 0},
        max_cost=1,
        horizon=1,
        on_policy=True,
    ),
    "gate-policy": lambda: pumps(surestep.gate, limit=0.35, chance=(0.5, 0.5)),
    "gate-policy-hostile": lambda: pumps(surestep.gate, HOSTILE[1:4]),
    "improve": lambda: pumps(surestep.improve, limit=0.3, max_total_cost=1, states=3),
    "improve-unreleased": lambda: pumps(surestep.improve, limit=0.001),
    "gate-segments": lambda: surestep.gate(
        {"cost": np.arange(900) % 7 == 0, "site": [f"{'W' * 30}{at % 3}{'W' * 30}" for at in range(900)]},
        **{"limit": 0.2, "max_cost": 1, "horizon": 1, "on_policy": True, "by": "site"},
    ),
    "gate-empty": lambda: surestep.Gate(limit=1, max_cost=1, horizon=5, on_policy=True).result(),
    "diagnose": lambda: surestep.diagnose(ROOT / "docs/examples/critic.csv", discount=0.99),
    "monitor": lambda: monitored(1.2),
    "monitor-quiet": lambda: monitored(1, checks=3_000, reward=0),
    "monitor-not-finite": lambda: monitored(np.inf, checks=3),
    "monitor-empty": lambda: monitored(1, checks=0),
    "learn": lambda: surestep.learn(
        "collision", method=["td", "etd", "tdc", "lstd"], lambda_=np.arange(8) / 8, runs=4, steps=2_000
    ),
    "learn-diverging": lambda: surestep.learn("baird", step_size=[0.1, 1], runs=2, steps=20_000),
    "train-exact": lambda: surestep.train("surrogate-gap", out="exact"),
    "train": lambda: surestep.train(CASES / "risk-pays.toml", out="sampled", check="sampled", initial_policy="old"),
    "train-seeds": lambda: surestep.train(
        "surrogate-gap", out="seeds", seeds=[0, 1, 2], steps=300_000, chance=(2, 0.3), deterministic=True
    ),
    "train-nothing": lambda: surestep.train("point-gather", out="nothing", steps=3_000),
}

FAULTS = Path(__file__).with_name("legibility.js").read_text(encoding="utf-8")

# The machine's own fonts, and then wide and narrow ones with no maths font, whichever the machine has.
FONTS = [
    "",
    "body, math { font-family: monospace !important } * { font-size-adjust: ch-width 0.72 }",
    "body, math { font-family: serif !important } * { font-size-adjust: ch-width 0.42 }",
]
VIEWS = [(1100, "light", "screen"), (390, "light", "screen"), (360, "dark", "screen"), (720, "dark", "print")]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", "--disable-gpu"])


@pytest.fixture
def own_folder_and_no_worker_left(tmp_path, monkeypatch):
    """The browser outlives each test."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def shared_tab(browser):
    """Opening a tab takes longer than checking most pages."""
    tab, requests = browser.new_page(offline=True), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("dialog", lambda dialog: requests.append("a dialog") or dialog.dismiss())
    return tab, requests


@pytest.fixture
def tab(shared_tab):
    tab, requests = shared_tab
    requests.clear()
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light", media="screen")
    yield tab
    assert all(url.startswith(("file:", "data:")) for url in requests), requests


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """A Firefox that is set to large text, if there is one. Playwright drives only a build of its own."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        yield None
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = str(tmp_path_factory.mktemp("firefox") / "log")
    preferences = {"font.size.variable.x-western": 24, "font.size.variable.x-unicode": 24}
    driver = Marionette(bin=path, port=port, headless=True, prefs=preferences, gecko_log=log)
    driver.start_session()
    driver.timeout.script = 600
    yield driver
    driver.cleanup()


def in_firefox(firefox, html, function, widths):
    """What `function` gives at each width of the window."""
    Path("firefox.html").write_text(html, encoding="utf-8")
    firefox.navigate(Path("firefox.html").resolve().as_uri())
    for width in widths:
        firefox.set_window_rect(width=width, height=800)
        yield firefox.execute_script(f"return ({function})()", sandbox=None)


def show(tab, html):
    Path("page.html").write_text(html, encoding="utf-8")
    tab.goto(Path("page.html").resolve().as_uri())


@pytest.mark.parametrize("name", RESULTS)
def test_a_page_is_legible_everywhere(name, tab, firefox):
    result = RESULTS[name]()
    show(tab, html := result.to_html())
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", html)
    certificate = getattr(result, "certificate", None)
    assert len(html.encode()) - len(json.dumps(certificate, separators=(",", ":"))) < 2_000_000
    opening = tab.locator("article > *").evaluate_all("all => all.map((it) => it.className || it.textContent)")
    verdicts = opening[1 : opening.index("What to do next")]
    assert verdicts and all(it.startswith("verdict") for it in verdicts) and tab.inner_text(".advice")
    assert f"[{tab.inner_text('.evidence b')}]" in repr(result)
    assert tab.locator("details").count() == len(certificate["claims"] if certificate else [])
    assert tab.locator("details:has(dd:has-text('∎'))").count() == tab.locator("details").count()

    tab.locator("details").evaluate_all("all => all.forEach((it) => { it.open = true; })")
    style = tab.add_style_tag(content="/* The fonts. */")
    for fonts in FONTS:
        style.evaluate("(it, fonts) => { it.textContent = fonts; }", fonts)
        for width, scheme, media in VIEWS[-2:] if fonts else VIEWS:
            tab.set_viewport_size({"width": width, "height": 800})
            tab.emulate_media(color_scheme=scheme, media=media)
            assert tab.evaluate(FAULTS) == [], (fonts, width, scheme, media)
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"

    style.evaluate("(it) => { it.textContent = 'body.surestep { font-size: 28px }'; }")
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.emulate_media(media="screen")
    assert tab.evaluate(FAULTS) == [], "large text"
    if firefox:
        assert list(in_firefox(firefox, html.replace("<details", "<details open"), FAULTS, [520, 1100])) == [[], []]


def test_a_page_follows_the_readers_text_size(firefox):
    if not firefox:
        pytest.skip("there is no Firefox on the PATH")
    size = "() => getComputedStyle(document.querySelector('.advice')).fontSize"
    assert list(in_firefox(firefox, RESULTS["gate"]().to_html(), size, [1100])) == ["24px"]


def test_the_check_of_legibility_sees_faults(tab):
    html = RESULTS["diagnose"]().to_html().replace('class="axis"', 'class="" style="font-size: 90px; fill: #eee"')
    show(tab, html)
    faults = " ".join(tab.evaluate(FAULTS))
    assert all(fault in faults for fault in ("no label", "overlaps", "cut off", "too faint"))


def test_the_check_of_legibility_sees_lost_digits_and_commands(tab):
    html = RESULTS["baird"]().to_html()
    show(tab, html.replace("<mi>γ</mi>", "".join(f"<mi>{letter}</mi>" for letter in "gamma")))
    tab.add_style_tag(content="mn { max-width: 1ch }")
    faults = " ".join(tab.evaluate(FAULTS))
    assert "400 is clipped" in faults and "spells out a command" in faults


def test_bairds_page_shows_the_example_and_its_polynomial(tab):
    assert program("analyze", "baird", "--report", "baird.html").returncode == 0
    assert Path("baird.html").read_text(encoding="utf-8") == surestep.analyze("baird").to_html()
    tab.set_viewport_size({"width": 900, "height": 800})
    tab.goto(Path("baird.html").resolve().as_uri())
    diagram = tab.locator("figure").first
    dashes = diagram.locator(".edge").evaluate_all("all => all.map((it) => it.getAttribute('stroke-dasharray'))")
    assert (diagram.locator(".state").count(), diagram.locator(".box").count()) == (7, 1)
    assert (dashes.count("none"), len(dashes)) == (7, 7 + 7 + 6)
    # The eigenvalues are 0, five times 4/7, and -(183 ± √23089)/1400.
    proof = "".join(tab.locator("details").first.text_content().split())
    assert "z(7z−4)5(4900z2+1281z+26)" in proof
    if os.environ.get("UPDATE_DOCS"):
        hidden = "article > :not(.figures), figure:not(:nth-child(1), :nth-child(4)), figcaption"
        tab.add_style_tag(content=hidden + "{ display: none }")
        tab.locator(".figures").screenshot(path=ROOT / "docs/baird.png")


@pytest.mark.parametrize("name", ["hostile", "large"])
def test_the_saved_certificate_is_the_certificate(name, tab):
    result = RESULTS[name]()
    show(tab, result.to_html())
    with tab.expect_download() as download:
        tab.click("a.save")
    download.value.save_as(saved := download.value.suggested_filename)
    assert json.loads(Path(saved).read_text(encoding="utf-8")) == result.certificate
    assert program(*tab.inner_text("a.save + code").split()[1:]).returncode == 0


def test_several_problems_begin_with_their_verdicts_and_keep_their_proofs_apart(tab):
    assert program("analyze", "baird", "rare-risk", "--trial-steps", "0", "--report", "both.html").returncode == 0
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(Path("both.html").resolve().as_uri())
    verdicts = tab.locator("nav strong")
    assert verdicts.all_inner_texts() == ["✗ TD(0) diverges", "✗ The proposed policy is infeasible"]
    assert verdicts.last.bounding_box()["y"] < 800
    tab.locator("nav a").last.click()
    assert tab.inner_text(":target h1").startswith("rare-risk")
    names = tab.locator("a.save").evaluate_all("all => all.map((it) => it.download)")
    assert [name.rsplit("-", 1)[0] for name in names] == ["baird", "rare-risk"]

    assert "with probability about 36.6%." in tab.inner_text(":target")
    node = tab.locator(":target details .graph text", has_text="G1").first
    node.scroll_into_view_if_needed()
    place = node.bounding_box()
    tab.mouse.click(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2)
    assert tab.inner_text(":target") == "G1" and tab.locator("#result-2 :target").count() == 1


def test_a_grids_policy_is_drawn_where_it_goes(tab):
    """With y first or x first, the way from the start to the goal leads up and to the right on the screen."""
    for name in [lambda x, y: (x, y), lambda x, y: f"r{4 - y}c{x}", lambda x, y: 5 * (4 - y) + x]:
        result = surestep.solve(maze(5, name), limit=0)
        show(tab, result.to_html())
        cells = tab.locator(".cell").evaluate_all(
            """all => all.map((it) => {
                const [tile, shape] = [...it.querySelectorAll('path')].map((it) => it.getScreenCTM());
                return [Math.round(tile.e), Math.round(tile.f), Math.sign(Math.round(shape.a)),
                    Math.sign(Math.round(shape.b)), it.matches('.unvisited'), !!it.querySelector('.ending')];
            })"""
        )
        columns, rows = (sorted({cell[axis] for cell in cells}) for axis in (0, 1))
        drawn = {(columns.index(x), rows.index(y)): rest for x, y, *rest in cells}
        path = [(0, 4)]
        while not drawn[path[-1]][3] and len(path) < 25:
            path.append(tuple(np.add(path[-1], drawn[path[-1]][:2])))
        assert len(drawn) == 25 and len(path) == 9 and path[-1] == (4, 0)
        assert {place for place, (_, _, is_unvisited, _) in drawn.items() if not is_unvisited} == set(path)


def test_names_stay_text(tab):
    show(tab, RESULTS["hostile"]().to_html())
    assert HOSTILE[0] in tab.inner_text(".legend") and HOSTILE[1] in tab.inner_text("h1") and HOSTILE[1] in tab.title()


def test_a_forged_certificate_gets_no_proof():
    forged = json.loads(json.dumps(surestep.analyze("rare-risk").certificate).replace('"infeasible"', '"feasible"'))
    html = surestep.verify(forged).to_html()
    assert "Do not rely" in html and "<details" not in html


def test_a_notebook_shows_the_same_and_keeps_its_own_styles(tab):
    result = RESULTS["solve"]()
    show(tab, result.to_html())
    whole = tab.inner_text("article")
    show(tab, "<meta charset=utf-8><h1>Notes</h1>" + result._repr_html_() + pd.DataFrame({"a": [1]}).to_html())
    assert tab.inner_text("article") == whole
    assert tab.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"


def test_results_in_one_notebook_link_to_their_own_proofs(tab):
    """The classic notebook sets a root font of 10 pixels, and keeps its outputs in a narrow column."""
    outputs = "".join(RESULTS[name]()._repr_html_() for name in ["solve", "evaluate", "rare-risk"])
    style = "<style>html { font-size: 10px } body { background: #fff; width: 600px }</style>"
    show(tab, "<!doctype html><meta charset=utf-8>" + style + outputs.replace("<details", "<details open"))
    assert tab.locator(".rests a").count() > 20 and tab.evaluate(FAULTS) == []
