"""`flappy report`: what the page holds, and what it does in a real browser."""

import base64
import gzip
import io
import json
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from conftest import config, random_population
from own_games import WALK, write_game
from PIL import Image

import flappy as api
from flappy.analysis.playback import Replay, read_each
from flappy.config.sharing import command_for, local_paths, without_folders
from flappy.engines import make_engine
from flappy.games.control.pendulum import Pendulum
from flappy.games.registry import GAMES
from flappy.games.scenes import Photo
from flappy.render import results
from flappy.render.canvas import Canvas
from flappy.render.page import clips, programme
from flappy.render.shapes import plain_scene

NASTY = "</script><img src=x>"


def held(page):
    text = Path(page).read_text(encoding="utf-8")
    return json.loads(re.search('type="application/json">(.*?)</script>', text)[1])


def frames(clip):
    lines = gzip.decompress(base64.b64decode(clip["frames"])).splitlines()
    names = ("step", "caption", "score", "action", "shapes", "units", "maps")
    return [dict(zip(names, f, strict=True)) for line in lines for f in json.loads(line)["frames"]]


def recorded(job, limit, steps=30):
    settings = config(*job.split())
    player = random_population(settings.network, 1)
    replay = Replay(
        make_engine(settings.game, player, "tensor"), player, api.Courses.test(1), steps
    )
    return clips.clip(replay, limit, pictured=True), replay


@pytest.mark.parametrize(
    "job",
    ["game=trex", "model=conv", "game=snake", "game=pendulum model=recurrent senses.noise=0.1"],
)
def test_the_logits_at_each_step_give_the_engines_action(job):
    clip, replay = recorded(job, clips.Limit(100, 1e6))
    *played, end = frames(clip)
    assert end["step"] == len(played) == replay.end.time and end["action"] is None
    for frame, (state, action) in zip(played, replay.moments(), strict=False):
        logits = torch.tensor(frame["units"][-len(clip["network"]["outputs"]) :])
        chosen = replay.game.act(state, logits[None, None])[0, 0].tolist()
        assert chosen == pytest.approx(action, abs=2e-3)
        assert frame["action"][0] == results.action_words(replay.game, action)
        assert frame["score"] == replay.game.outcome(state).score.item()
        assert len(frame["units"]) == len(clip["network"]["places"])
        sizes = [len(base64.b64decode(maps)) for maps in frame["maps"]]
        assert sizes == [np.prod(shape) for _, shape in clip["network"]["maps"]]
    if job == "game=trex":
        assert [clip["network"]["actions"][n] for n in clip["network"]["outputs"]] == ["jump"]


def test_a_long_game_is_shortened_to_its_start_and_its_end_and_says_so():
    clip, replay = recorded("game=pendulum", clips.Limit(40, 1e6), steps=200)
    assert [frame["step"] for frame in frames(clip)] == [*range(41), *range(190, 201)]
    assert clip["note"] == "Shortened: after step 40, it skips 149 of 200 steps."
    assert frames(clip)[-1]["score"] == replay.game.outcome(replay.end).score.item()
    small, _ = recorded("game=pendulum model=recurrent", clips.Limit(1000, 5000), steps=200)
    assert len(small["frames"]) < 6000 and frames(small)[-2]["units"] is None


def test_heavy_pictures_share_the_room_and_a_score_may_be_nan_on_the_way():
    class Noisy(Pendulum):
        def scene(self, state):
            pixels = np.random.default_rng(state.time).integers(0, 256, (90, 120, 3), np.uint8)
            return api.Scene(4, 3, [api.Box(0, 0, 4, 3, "black", Photo(pixels))])

        def outcome(self, state):
            return api.Outcome(state.total / state.steps, state.steps, state.cause, {})

    settings = config("game=pendulum")
    game, player = Noisy(**vars(settings.game)), random_population(settings.network, 1)
    like = Replay(make_engine(game, player, "tensor"), player, api.Courses.test(1), 40)
    kinds = [programme.FIRST_COURSE, *[programme.EARLIER_CHAMPION] * 9]
    made = programme.record([programme.Item(k, player, 0, {}) for k in kinds], like, 1e5, len)
    assert 5e4 < len(json.dumps(made)) < 1.25e5 and "Shortened" in made[0]["note"]
    assert frames(made[0])[0]["score"] is None and frames(made[0])[-1]["step"] == 40


def test_an_action_of_several_choices_is_told_by_its_winners():
    class Pad(gymnasium.Env):
        observation_space = gymnasium.spaces.Discrete(2)
        action_space = gymnasium.spaces.MultiDiscrete([3, 2, 2])

        def reset(self, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, 0.0, True, False, {}

    game, logits = api.configure(game=Pad, max_steps=5).game, [-0.3, 0.1, -0.1, -0.2, 0.3]
    assert results.acting(game, logits) == [1, 4]
    assert results.action_words(game, logits) == "a0=1, a2=1"
    assert command_for(api.configure(game=Pad, max_steps=5)) is None


def test_paths_keep_only_the_names_that_tell_them_apart():
    settings = {"init_from": "/home/al/a/run", "fitness": "own:f(table=/home/al/t.csv)#0123abcd"}
    paths = [*local_paths(settings), "/home/al/b/run"]
    assert (
        without_folders(" ".join(settings.values()), paths) == "a/run own:f(table=t.csv)#0123abcd"
    )


@pytest.mark.parametrize("read", [lambda s: s.steps + s.time, lambda s: s.steps + (s.time == 2)])
def test_states_are_read_one_by_one_if_the_time_matters(read):
    states = [state for state, _ in recorded("game=pendulum", clips.Limit(1, 1), 4)[1].moments()]
    assert torch.equal(read_each(read, states), torch.stack([*map(read, states)]))


@pytest.mark.parametrize(
    "job",
    [
        "model=conv seed=3 game.gap=7 model.hidden=[6,4] max_steps=50",
        "game=trex algo=neat senses.hide=[speed] target_score=null",
        "experiment=neurosnake",
        "game=gym game.id=FrozenLake-v1 game.kwargs.map_name=8x8 algo=ga",
    ],
)
def test_the_command_gives_the_same_settings(flappy, job, monkeypatch):
    monkeypatch.setattr("flappy.games.registry.LOADED", {})  # by other tests

    def settings(words):
        lines = flappy("train", *words, "--cfg", "job").out.splitlines()
        return [line for line in lines if not re.match("#| *name:", line)]

    _, _, *words = shlex.split(command_for(config(*job.split())))
    assert settings(words) == settings(job.split()) != []


def test_no_local_path_is_in_the_page_or_the_dashboard(flappy, train, tmp_path):
    first = train("first")
    runs = [
        train(tmp_path / name, f"init_from={first}", f"seed={n}") for n, name in enumerate("ab")
    ]
    assert flappy("train", f"resume={runs[0]}", "generations=5").status == 0
    assert flappy("report", first, *runs, "--output", "page.html").status == 0
    for file in [Path("page.html"), *runs[0].glob("events.*")]:
        assert tmp_path.name.encode() not in file.read_bytes()
    assert any("init_from=first" in run["command"] for run in held("page.html")["runs"])


def test_a_function_gets_the_rest_and_python_gives_the_same_page(flappy):
    def play(network):
        return -abs(network([1.0, 2.0])[0] - 3)

    small = {"population_size": 6, "generations": 2, "test_episodes": 2, "validation_episodes": 2}
    api.train(api.configure(game=api.Function(play, 2, 1), **small), run="run")
    page = api.report("run", output="python.html")
    assert flappy("report", "run", "--output", "page.html").status == 0
    assert Path("page.html").read_text() == Path("python.html").read_text() == page.html
    (run,) = held("page.html")["runs"]
    assert run["chart"] and run["games"][0]["network"]["links"] and not run["games"][0]["frames"]


def test_a_game_with_no_scene_has_its_network_and_a_run_that_cant_play_its_curve(flappy, train):
    train("runs/walk", *write_game("walk", WALK), "engine=tensor")
    train("runs/bird")
    flappy("report", "runs/walk", "--output", "page.html")
    (run,) = held("page.html")["runs"]
    first = frames(run["games"][0])[0]
    assert first["units"] and not first["shapes"] and "no picture" in run["games"][0]["note"]
    assert "--config-dir" in run["command"] and "flock" not in str(run["games"])

    del GAMES["walk"]
    assert "--game-module" in flappy("report", "runs", "--output", "page.html").err
    page = held("page.html")
    assert len(page["runs"]) == 1 and page["notes"][0].startswith("walk has only its curve")
    assert all(study["charts"]["steps"] for study in page["studies"]) and len(page["studies"]) == 2


def test_bad_arguments_get_one_line_and_replace_nothing(flappy):
    Path("mine.html").write_text("<p>mine")
    flappy("report", "--output", "mine.html").refused("exists")
    flappy("report", "--output", "page.txt").refused(".html")
    flappy("report", "--output", "page.html").refused("no run")
    flappy("report", "gone", "--output", "page.html").refused("gone")
    assert [path.name for path in Path().iterdir()] == ["mine.html"]


@pytest.fixture
def browse():
    """Opens a file in Chromium. At the end, there must have been no error and no request."""
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    events = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)

        def opened(file, **options):
            page, address = browser.new_page(**options), Path(file).resolve().as_uri()
            page.set_default_timeout(20_000)
            page.on("console", events.append)
            page.on("pageerror", events.append)
            page.on("request", lambda request: request.url == address or events.append(request))
            page.goto(address)
            return page

        yield opened
        browser.close()
    assert not events


def loaded(page, section="#games"):
    return page.wait_for_selector(f'{section} .player[aria-busy="false"]')


def test_the_controls_work_and_each_game_ends_on_evaluates_score(flappy, train, browse):
    run = train("run", "game=trex", "max_steps=600", "algo=neat")
    flappy("report", run, "--output", "page.html")
    page = browse("page.html", reduced_motion="reduce")

    def step():
        return int(loaded(page).get_attribute("data-step"))

    for key, wanted in [("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("Home", 0)]:
        step()
        page.keyboard.press(key)
        assert step() == wanted
    page.locator("#games .scrubber").fill("20")
    page.click("#games .forward")
    assert step() == 21
    page.focus("#games .scrubber")
    for key in ("+", "Space"):
        page.keyboard.press(key)
    page.wait_for_selector('#games .player:not([data-step="21"])')
    page.click("#games .play")
    paused = step()
    page.wait_for_timeout(100)
    assert step() == paused and page.input_value("#games .speed") == "2"

    worst = json.loads(flappy("evaluate", run, "--forensics").out)["worst_seed"]
    assert f"Course {worst}, the worst" in page.inner_text("#games .choices")
    for button in page.get_by_role("button", name="Course").all():
        button.press("Enter")
        step()
        page.keyboard.press("Space")  # it plays, and doesn't press the button again
        assert page.inner_text("#games .play") == "Pause"
        page.keyboard.press("End")
        seed = re.search(r"\d+", button.inner_text())[0]
        tested = flappy("evaluate", run, "--seed", seed, "--episodes", 1, "--json").out
        assert float(loaded(page).get_attribute("data-score")) == json.loads(tested)["mean"]
    page.get_by_role("button", name="flock").click()
    assert "alive 24/24" in loaded(page).inner_text()

    last = held("page.html")["runs"][0]["championSince"][0]
    page.locator(".generations input").press("End")
    assert last > 1 and f"generation {last}," in page.inner_text(".generations")
    page.hover("#learning svg", position={"x": 55, "y": 80})
    assert "generation 1," in page.inner_text(".generations")

    _, _, *words = shlex.split(page.inner_text("#repeat code"))
    flappy("train", *words, "hydra.run.dir=again")
    assert Path("again/history.csv").read_text() == (run / "history.csv").read_text()


SHAPES = api.Scene(
    40,
    30,
    [
        api.Polygon([(2, 2), (16, 4), (9, 14)], "#ff8800"),
        api.Circle(30, 8, 5, "skyblue"),
        api.Line(4, 18, 20, 26, "#ffffff", 1.5),
        api.Box(24, 20, 36, 24, "#66cd5f", turn=20),
        api.Box(18, 2, 22, 8, "#ff0000", api.Art("#. ##"), turn=90),
        api.Text(20, 16, NASTY, "#ffffff", 1.5),
    ],
)


def test_names_stay_text_and_shapes_look_as_in_a_gif_on_a_phone_in_a_notebook(flappy, browse):
    @api.register("drawn")
    @dataclass(frozen=True)
    class Drawn(Pendulum):
        observation_names = (NASTY, "b", "c")

        def scene(self, state):
            return SHAPES

    job = {"game": "pendulum", "game.kind": "drawn", "max_steps": 3, "generations": 2}
    job |= {"engine": "tensor", "test_episodes": 2, "validation_episodes": 2, "gif_seconds": 0}
    for seed in (0, 1):
        api.train(api.configure(**job, seed=seed, name=NASTY), run=f"{seed}/{NASTY}")
    cell = api.report("0", "1")._repr_html_()
    Path("notebook.html").write_text(f'<link rel="icon" href="data:,">{cell}', encoding="utf-8")
    phone = {"viewport": {"width": 360, "height": 800}, "device_scale_factor": 2}
    page = browse("notebook.html", color_scheme="dark", **phone).frames[1]
    loaded(page)
    assert f"name={NASTY}" in page.text_content("#settings") and not page.query_selector("img")
    assert "script><img src=x>" in page.inner_text("#run-choice")
    assert page.locator("#studies .band").count() == 1 and "2 seeds" in page.inner_text("table")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    address = page.evaluate("document.querySelector('#games .scene').toDataURL()")
    theirs = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB")
    canvas = Canvas()
    ours = Image.fromarray(canvas.palette[canvas.draw(plain_scene(SHAPES, ""), 15)])
    ours, theirs = (np.array(i.resize((40, 30), Image.Resampling.BOX), int) for i in (ours, theirs))
    assert (
        np.abs(ours - theirs).mean() < 2 and np.delete(abs(ours - theirs), [15, 16], 0).max() < 60
    )


def test_an_environments_own_pictures_play(flappy, browse):
    small = ["population_size=5", "generations=1", "max_steps=6", "test_episodes=2", "threads=1"]
    flappy("train", "game=gym", "game.id=CartPole-v1", *small, "gif_seconds=0")
    assert flappy("report", "--output", "page.html").status == 0
    page = browse("page.html")
    page.wait_for_selector('#games .player[data-score="6"]')
    screen = Image.open(io.BytesIO(page.locator("#games .scene").screenshot())).convert("RGB")
    assert (202, 152, 101) in {colour for _, colour in screen.getcolors(10**6)}  # of the pole


def test_a_click_on_an_archives_map_plays_that_elite(flappy, train, browse):
    train("run", "game=maze", "episodes=1", "max_steps=40", "archive.cells=[8,8]")
    assert flappy("report", "run", "--output", "page.html").status == 0
    elites, page = api.archive("run"), browse("page.html")
    assert page.locator("#archive .field button").count() == len(elites) > 3
    box = page.locator("#archive .field").bounding_box()
    for index in (len(elites) - 1, 1):
        x, y = elites.measures[index].clamp(0.01, 0.99).tolist()
        page.click(
            "#archive .field", position={"x": x * box["width"], "y": (1 - y) * box["height"]}
        )
        player = loaded(page, "#archive")
        page.keyboard.press("End")
        assert float(player.get_attribute("data-score")) == elites.fitness[index]
        assert elites.described(index) in page.inner_text("#archive .chosen")


def test_the_page_shows_matches_and_names_no_opponents_folder(flappy, train, tmp_path):
    train("runs/a", "game=volley", "max_steps=90", "generations=12")
    train("runs/b", "game=volley", "max_steps=90", f"against={tmp_path / 'runs/a'}")
    assert flappy("report", "runs", "--output", "page.html", "--episodes", 4).status == 0
    content = held("page.html")
    assert str(tmp_path) not in json.dumps(content)
    assert "rating" in content["studies"][0]["table"]["headings"][:3]
    own = next(run for run in content["runs"] if run["name"] == "a")
    match = next(clip for clip in own["games"] if clip["label"] == "Against b")
    lead = flappy("evaluate", "runs/a", "--against", "runs/b", "--episodes", 1, "--json").out
    assert frames(match)[-1]["score"] == json.loads(lead)["mean"]
    assert own["games"][0]["label"] == "Against itself" and own["chart"]["y"] == "rating"
