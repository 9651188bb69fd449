"""GIFs, the flock and the window."""

import importlib.util
import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pygame
import pytest
from conftest import DATA, GAMES, ROOT, config, random_population
from PIL import Image, ImageSequence
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import flappy as api
from flappy.analysis.playback import Replay
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.interop import decisions
from flappy.interop.opening import open_champion
from flappy.networks import Opponent, Pilot
from flappy.render import gif, window
from flappy.render.canvas import Canvas, fitting_scale
from flappy.render.human_game import HumanGame
from flappy.render.layout import FlockLayout
from flappy.render.terminal import picture

EVERY_GAME = [*GAMES, "snake", "trex"]


def seconds(path):
    return sum(frame.info["duration"] for frame in ImageSequence.Iterator(Image.open(path))) / 1000


@pytest.mark.parametrize("game", EVERY_GAME)
def test_a_gif_shows_the_scenes_and_ends_on_evaluates_score(flappy, train, game):
    run = train("run", f"game={game}", "max_steps=400", "gif_seconds=0.5")
    assert Image.open(run / "best.gif").n_frames > 2
    mean = json.loads(flappy("evaluate", run, "--seed", 3, "--episodes", 1, "--json").out)["mean"]
    assert (
        f"score {mean:g} after"
        in flappy("replay", run, "--seed", 3, "--gif", "a.gif", "--seconds", 1).out
    )

    settings, player, _ = open_champion(str(run))
    end = Replay(make_engine(settings.game, player), player, Courses.test(1, 3), 400).end
    canvas, scene = Canvas(), settings.game.scene(end)
    pixels = canvas.draw(scene, fitting_scale(scene, *gif.LARGE[:2]))
    expected = canvas.palette[canvas.captioned(pixels, f"score {mean:g} at step {end.time}")]
    *_, last = (
        np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open("a.gif"))
    )
    assert np.array_equal(last, expected)


def test_a_gif_of_an_immortal_bird_ends_and_keeps_the_games_pace(flappy):
    who = ["--pilot", "planner", "--max-steps", 200_000]
    assert "after 200,000 steps" in flappy("replay", *who, "--gif", "a.gif").out
    assert seconds("a.gif") == pytest.approx(20 + 2)
    for game, steps, speed in [("flappy", 100, 5), ("flappy", 10, 0.5), ("flappy_trees", 120, 1)]:
        flappy(
            "replay",
            *who[:2],
            "--game",
            game,
            "--max-steps",
            steps,
            "--speed",
            speed,
            "--gif",
            "a.gif",
        )
        assert seconds("a.gif") == pytest.approx(2 + 2)


def test_a_long_replay_takes_flat_memory():
    game, pilot, peaks = config("game=trex").game, Pilot("timer"), []
    engine = make_engine(game, pilot)
    for steps in (10_000, 300_000):
        tracemalloc.start()
        moments = Replay(engine, pilot, Courses.test(1), steps).moments(every=200)
        assert max(state.time for state, _ in moments) == steps
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0] + 200_000


def test_tensorboard_has_the_champions_gif(train):
    run = train("run", "gif_seconds=1")
    *_, image = EventAccumulator(str(run)).Reload().Images("champion")
    assert image.encoded_image_string == (run / "best.gif").read_bytes() and image.step == 4


@pytest.mark.parametrize("game", ["flappy", "snake", "trex"])
def test_the_flock_thins_out_and_is_counted(flappy, train, game):
    settings = config(f"game={game}")
    flock = random_population(settings.network, 30)
    show = Replay(make_engine(settings.game, flock, device="cpu"), flock, Courses.test(1), 300)
    layout, alive = FlockLayout(settings.game, 3, 2), []
    for state, _ in show.moments(every=5):
        alive.append(int((state.cause == 0).sum()))
        assert layout.caption(state).startswith(f"alive {alive[-1]}/30")
        scene = layout.scene(state)
        if game == "snake":
            assert (scene.width, scene.height) == (62, 41)
        else:
            players = [box for box in scene.boxes if box.art and "w" in box.art.pixels[:190]]
            assert len(players) == (state.steps == state.time).sum()
    assert alive[0] == 30 > alive[-1] and alive == sorted(alive, reverse=True)

    run = train("run", f"game={game}")
    assert " of 24 " in flappy("replay", run, "--flock", "--gif", "f.gif", "--seconds", 0.3).out


@pytest.mark.parametrize("game", EVERY_GAME)
@pytest.mark.parametrize(("columns", "rows"), [(78, 21), (20, 5), (1, 1)])
def test_the_terminal_picture_fits(game, columns, rows):
    game = config(f"game={game}").game
    lines = picture(game.scene(game.reset(Courses.test(1), 1)), columns, rows).plain.split("\n")
    assert len(lines) <= rows and max(map(len, lines)) <= columns
    assert columns == 1 or "".join(lines).strip()


@pytest.fixture
def keys(monkeypatch):
    """Types into the window: `keys({frame: "name"})`. A frame lasts one step of the game."""
    captions, draw = [], window.Window.draw

    def remember(self, scene, caption, *more, **options):
        captions.append(caption)
        return draw(self, scene, caption, *more, **options)

    def script(presses):
        def flip(self):
            if name := presses.get(
                len(captions), "q" if len(captions) > max(presses) + 500 else None
            ):
                for kind in (pygame.KEYDOWN, pygame.KEYUP):
                    pygame.event.post(pygame.event.Event(kind, key=pygame.key.key_code(name)))

        monkeypatch.setattr(window.Window, "flip", flip)
        captions.clear()
        return captions

    monkeypatch.setattr(window, "_SIZE", (500, 300))
    monkeypatch.setattr(window.Window, "draw", remember)
    monkeypatch.setattr(
        window.Pace, "due", lambda self, steps_per_second: int(steps_per_second > 0)
    )
    return script


def test_the_window_pauses_steps_speeds_up_and_goes_on(flappy, keys):
    captions = keys({3: "space", 6: "right", 8: "up", 9: "space", 11: "n", 13: "q"})
    out = flappy("replay", "--pilot", "planner", "--window").out
    assert [int(caption.split()[3]) for caption in captions] == [
        1,
        2,
        3,
        4,
        4,
        4,
        5,
        5,
        5,
        5,
        6,
        1,
        2,
    ]
    assert "paused" in captions[5] and "speed 2x" in captions[-1] and "seed 1" in captions[-1]
    assert out.splitlines()[-1] == "flappy, seed 0: score 58 after 1,000 steps, still alive"


@pytest.mark.parametrize(
    "job",
    ["model=conv", "game=snake", "game=snake model=conv game.board_size=5", "game=trex",
     "experiment=neurosnake",
     "game.observation=frame", "model.hidden=[]", "model.hidden=[40,3]",
     "model=recurrent", "algo=neat game.observation=frame", "algo=neat",
     "algo=neat model.recurrent=true game=snake", "model=conv model.hidden=[6,4]"],
)  # fmt: skip
def test_the_panel_draws_any_network(flappy, train, keys, job):
    tiny = ["generations=1", "max_steps=5", "population_size=3", "engine=tensor"]
    run = train("run", *job.split(), *tiny)
    for options in ([], ["--flock", "--last", 2] if "recurrent" in job else ["--flock"]):
        captions = keys({8: "q"})
        assert flappy("replay", run, "--window", *options).status == 0 and len(captions) == 8


@pytest.mark.parametrize(("game", "pilot"), [("flappy_pixel", "planner"), ("trex", "timer")])
def test_a_person_who_presses_the_pilots_keys_plays_its_game(game, pilot):
    game, pilot, course = config(f"game={game}").game, Pilot(pilot), Courses.test(1, 7)
    match = HumanGame(game, course, pilot, ghost=True, noted=game)
    for state, action in Replay(make_engine(game, pilot), pilot, course, 400).moments():
        assert match.state.y.flatten().tolist() == [state.y] * 2
        piloted = 100 <= state.time < 200
        match.step("space" if action and not piloted else None, (), piloted)
    own = match.decisions()
    assert own.pressed.sum() > 0 and len(own.pressed) <= 300


def test_the_arrows_steer_the_snake_across_the_screen():
    match = HumanGame(config("game=snake").game, Courses.test(1), None)
    for key in ["left", "up", "left", None, "down", "up"]:  # the first and the last point backward
        match.step(key, (), piloted=False)
    assert match.game.position(int(match.state.head)) == (9, 11)


def test_play_appends_the_persons_decisions_but_not_the_last_ones(flappy, keys):
    game = config("game=flappy_pixel").game
    for games in (1, 2):
        captions = keys({2: "space", 30: "space", 60: "space", 90: "space", 200: "q"})
        out = flappy("play", "flappy_pixel", "--seed", 1, "--record", "me.csv").out
        assert "press a key" in captions[0] and "Enter plays again" in captions[-1]
        made = decisions.read(Path("me.csv"), game)
        assert made.game.max() == games - 1 and made.pressed.sum() == 3 * games  # 90 was too late
    assert flappy(*out.split("Imitate it:")[1].split()[1:], "generations=2").status == 0


def test_tab_hands_over_to_a_champion_and_back(flappy, keys):
    captions = keys({1: "tab", 60: "tab", 120: "q"})
    flappy("play", "snake", "--pilot", DATA / "neurosnake", "--ghost", "--seed", 0)
    _, score, _, ghost, *_ = captions[59].split()
    assert score == ghost != "0" and "the champion is playing" in captions[59]
    assert "you are playing" in captions[-1] and "Enter plays again" in captions[-1]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("replay --pilot planner --gif a.png", ".gif"),
        ("replay --pilot planner --gif no/a.gif", "no folder"),
        ("replay --pilot planner --gif a.gif --games 2", "--games"),
        ("replay --pilot planner --gif a.gif --window", "--window"),
        ("replay --pilot planner --seconds 3", "--gif"),
        ("replay --pilot planner --speed 0", "--speed"),
        ("replay --pilot planner --speed nan", "--speed"),
        ("replay --pilot planner --flock", "--flock"),
        ("play pong", "pong"),
        ("play trex --pilot planner", "timer"),
        ("play snake --ghost", "--pilot RUN"),
        ("play snake --record me.csv", "one key"),
        ("play trex --record other.csv", "speed"),
        (f"play trex --pilot {DATA / 'neurosnake'}", "plays snake"),
    ],
)
def test_bad_arguments_get_one_line(flappy, arguments, named):
    Path("other.csv").write_text("name,age\n")
    flappy(*arguments.split(maxsplit=3 if "/neuro" in arguments else -1)).refused(named)
    assert [path.name for path in Path().iterdir()] == ["other.csv"]


def test_no_pygame_or_no_display_gets_one_line(flappy, monkeypatch):
    if sys.platform == "linux":
        pygame.quit()
        for name in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.delenv(name, raising=False)
        flappy("play", "flappy").refused("no display")
        pygame.quit()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    flappy("replay", "--window").refused("install pygame-ce")


def test_help_answers_without_torch():
    code = "import sys; from flappy import cli; cli.run([]); sys.exit('torch' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert all(name in out.stdout for name in ("train", "replay", "play", "compare", "export"))


def test_the_flock_of_a_run_that_ends_on_a_restart_is_the_trained_one(flappy, train):
    runs = train("plain"), train("restarting", "restart_every=4")
    for run in runs:
        flappy("replay", run, "--flock", "--seconds", 2, "--gif", run / "flock.gif")
    assert len({(run / "flock.gif").read_bytes() for run in runs}) == 1


@pytest.mark.parametrize(
    "job", ["game=flappy_trees", "game=flappy_pixel", "game=flappy game.first_pipe_x=300"]
)
def test_best_gif_shows_the_champion_scoring_at_a_size_for_a_slide(train, job, monkeypatch):
    captions, captioned = [], Canvas.captioned
    monkeypatch.setattr(Canvas, "captioned", lambda *a: captions.append(a[2]) or captioned(*a))
    run = train(
        "run",
        *job.split(),
        "gif_seconds=3",
        "max_steps=600",
        "population_size=300",
        "generations=12",
    )
    assert (
        min(Image.open(run / "best.gif").size) >= 300
        and max(Image.open(run / "best.gif").size) >= 550
    )
    assert seconds(run / "best.gif") > 4 and captions[0] == "score 0" != captions[-2]


def test_a_person_plays_connect_four_against_a_champion(flappy, train, keys):
    train("run", "--config-dir", str(ROOT / "examples/connect_four"), "game=connect_four")
    captions = keys({1: "x", 40: "4", 80: "9", 120: "q"})
    flappy(
        "play",
        "connect_four",
        "--against",
        "run",
        "--set",
        "game.opening=0",
        "--seed",
        1,
        "--speed",
        100,
    )
    assert all("you are playing yellow" in c and "your move" in c for c in captions[30::45])

    job = api.load_champion("run")[1]
    rules, other = replace(job.game, opening=0), Opponent.random(job.network)
    match = HumanGame(rules, Courses.test(1, 1), None, opponent=other)
    for key, stones in [(None, 1), (None, 1), ("9", 1), ("4", 2), (None, 3), (None, 3)]:
        match.step(key, (), piloted=False)
        assert match.state.stones.abs().sum() == stones
    assert (match.state.stones[0, 0] == -1).nonzero().item() // 6 == 3


@pytest.mark.parametrize("seed", [0, 1])
def test_the_arrows_move_a_persons_slime_across_the_screen_on_either_side(seed):
    job = config("game=volley")
    match = HumanGame(job.game, Courses.test(1, seed), None, opponent=Opponent.random(job.network))
    for _ in range(6):
        match.step(None, {"left"}, piloted=False)
    side, start = ("left", -12) if seed else ("right", 12)
    assert job.game.describe(match.state)[side] == pytest.approx(start - 3.5)
