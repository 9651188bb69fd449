"""Each view, against the same picture drawn the slow way."""

import itertools

import pytest
import torch
from conftest import agreement, champion, config, play, random_population

from flappy.analysis.playback import Replay
from flappy.engines import make_engine
from flappy.errors import BadInput
from flappy.games import Courses
from flappy.games.snake.rules import FOREVER
from flappy.networks import Pilot


def states(name, steps, every, *settings):
    """A game with a view, and some moments of a good player's game."""
    plain = config(f"game={name}", *(s for s in settings if "board" in s)).game
    game = config(f"game={name}", "game.observation=view", *settings).game
    if name == "snake":
        player = champion(
            "game=snake", "game.board_size=6", "generations=15", "validation_episodes=8"
        )
    else:
        player = Pilot(plain.pilots[-1])
    state = game.reset(course := Courses.test(1, 3), 1)
    for _, action in Replay(make_engine(plain, player), player, course, steps).moments():
        if action is not None:
            if state.time % every == 0:
                yield game, state
            state = game.step(state, torch.tensor([[action]]))


def coverage(boxes, left, top, width, height, rows, columns):
    """The share of each cell that the boxes (left, top, right, bottom) cover. None may overlap."""
    picture, (left, top, width, height) = (
        torch.zeros(rows, columns),
        map(float, (left, top, width, height)),
    )
    boxes = [
        [*map(float, box)] for box in boxes if box[2] > left and box[0] < left + columns * width
    ]
    for row, column, box in itertools.product(range(rows), range(columns), boxes):
        x, y = left + column * width, top + row * height
        across, down = (
            min(box[2], x + width) - max(box[0], x),
            min(box[3], y + height) - max(box[1], y),
        )
        picture[row, column] += max(across, 0) * max(down, 0) / (width * height)
    return picture


@pytest.mark.parametrize("name", ["flappy", "flappy_pixel", "flappy_trees"])
def test_the_birds_view_shows_pipes_floor_and_ceiling(name):
    wide = float(config(f"game={name}").game.pipe_spacing) * 0.4
    for game, state in states(name, 400, 13, f"game.cell_width={wide:.1f}"):
        unit, far, top, bottom = game.units.unit, 10**6, game.origin, game.height
        boxes = [(-far, -far, far, top), (-far, bottom, far, far)]
        gaps = game.gap_top(state.courses, state.course[0], torch.arange(40)) / unit
        for pipe, gap in enumerate(gaps.tolist()):
            x = game.first_pipe_x + pipe * game.pipe_spacing - state.time * game.pipe_speed
            boxes += [
                (x, top, x + game.pipe_width, gap),
                (x, gap + game.gap, x + game.pipe_width, bottom),
            ]
        height, middle = (
            2 * game.gap / 11,
            int(state.y) / unit + (game.bird_top + game.bird_bottom) / 2,
        )
        left = game.bird_x + min(game.bird_back, game.bird_front)
        expected = coverage(boxes, left, middle - 5.5 * height, game.cell_width, height, 11, 5)
        assert torch.allclose(game.observe(state)[0, 0, 0], expected, atol=1e-4)


def test_the_dinos_view_shows_the_obstacles_ahead():
    total = 0
    for game, state in states("trex", 500, 11):
        boxes = [(x, y, x + w, y + h) for x, y, w, h, *_ in state.obstacles[0, 0].tolist()]
        expected = coverage(boxes, 94, 93 + 47 - 81, game.cell_width, 27, 3, 12)
        assert torch.allclose(game.observe(state)[0, 0, 0], expected, atol=1e-4)
        total += expected.sum()
    assert total > 10


def test_the_snakes_view_turns_with_its_head():
    headings = set()
    for game, state in states("snake", 80, 1, "game.board_size=6", "game.view_columns=7"):
        (x, y), food = game.position(int(state.head)), game.position(int(state.food))
        dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][int(state.heading)]
        expected = torch.zeros(4, 5, 7)
        for left, ahead in itertools.product(range(-2, 3), range(-3, 4)):
            u, v = x + ahead * dx - left * dy, y + ahead * dy + left * dx
            taken = int(state.taken[0, 0, game.cell(u, v)]) if game.on_board(u, v) else FOREVER
            lanes = [(1 if v % 2 == 0 else -1, 0), (0, -1 if u % 2 == 0 else 1)]
            along = sum(
                (east * dx + south * dy) + (south * dx - east * dy) for east, south in lanes
            )
            age = taken / int(state.length) * (taken != FOREVER)
            expected[:, left + 2, ahead + 3] = torch.tensor([taken > 0, age, 0, along / 2])
        to = (food[0] - x, food[1] - y)
        ahead, left = to[0] * dx + to[1] * dy, to[1] * dx - to[0] * dy
        expected[2, min(max(left, -2), 2) + 2, min(max(ahead, -3), 3) + 3] = 1
        assert torch.allclose(game.observe(state)[0, 0], expected)
        headings.add(int(state.heading))
    assert len(headings) == 4 and state.length > 3


@pytest.mark.parametrize(("name", "steps"), [("flappy", 40), ("trex", 240), ("snake", 20)])
def test_a_past_frame_is_what_was_seen_then(name, steps):
    settings = (
        "game.past_frames=2",
        "game.steps_apart=3",
        *["game.board_size=6"] * (name == "snake"),
    )
    seen = [game.observe(state)[0, 0].chunk(3) for game, state in states(name, steps, 1, *settings)]
    assert not seen[2][1].any() and not torch.equal(seen[-1][0], seen[-1][1])
    for time in range(6, steps):
        assert all(torch.equal(seen[time][k], seen[time - 3 * k][0]) for k in (1, 2))


@pytest.mark.parametrize(
    "job", ["game=flappy_pixel", "game=trex", "game=snake game.board_size=6 game.past_frames=1"]
)
def test_both_engines_play_a_view_alike(job):
    settings, courses = config(*job.split(), "model=conv"), Courses.test(4)
    players = random_population(settings.network, 60)
    fused, tensor = (play(settings.game, players, e, courses, 400) for e in ("fused", "tensor"))
    assert settings.game.observation == "view"
    assert agreement(fused, tensor) >= 0.99 and len(fused.steps.unique()) > 3
    low, high = settings.game.observation_bounds()
    for state, _ in Replay(make_engine(settings.game, players), players, courses[:1], 400).moments(
        25
    ):
        seen = settings.game.observe(state)[state.cause == 0]
        assert ((low <= seen) & (seen <= high)).all()


def test_the_conv_network_learns_the_pixel_bird():
    job = (
        "game=flappy_pixel",
        "model=conv",
        "max_steps=1500",
        "validation_episodes=64",
        "generations=100",
    )
    bird = champion(*job)
    assert play(config(*job).game, bird, "fused", Courses.test(100), 1500).survived.sum() >= 90


def test_a_pairings_defaults_give_way_to_the_users(flappy, train, tmp_path):
    chosen = config("game=trex", "model=conv", "algo=ga", "model.stride=1")
    assert (chosen.algo.name, chosen.model.stride, chosen.game.observation) == ("ga", 1, "view")
    assert config("model=conv").game.observation == "frame"
    with pytest.raises(BadInput, match="pairing"):
        config("pairing=trex_conv")

    train("run", "game=flappy_pixel", "model=conv", "training_steps=100")
    for again in ("model=conv", "game=flappy_pixel"):
        assert flappy("train", "resume=run", again).status == 0
    assert "conv with 117 parameters, es" in flappy("train", "init_from=run", "generations=1").out
    flappy("prove", "run").refused("floats in `past`")
