"""Lines, circles, polygons, text and turned boxes, as pixels and in the terminal."""

import math

import numpy as np
import pytest
import torch
from conftest import ROOT

import flappy as api
from flappy import Box, Circle, Line, Polygon, Scene, Text
from flappy.errors import Unsupported
from flappy.render.canvas import Canvas
from flappy.render.shapes import moved, plain_scene
from flappy.render.terminal import picture

WHITE = "#ffffff"


def ink(*shapes, scale=10):
    """How much of each pixel is white."""
    canvas = Canvas()
    pixels = canvas.draw(plain_scene(Scene(20, 10, shapes, "#000000"), "game"), scale)
    return canvas.palette[pixels][..., 0] / 255


@pytest.mark.parametrize(
    ("shape", "area", "centre"),
    [
        (Circle(7, 4, 3, WHITE), 9 * math.pi, (7, 4)),
        (Circle(0, 5, 2, WHITE), 2 * math.pi, (8 / 3 / math.pi, 5)),
        (Line(2, 2, 10, 8, WHITE, 1), 10 + math.pi / 4, (6, 5)),
        (Line(2, 2, 14, 7, WHITE), 1.3, (8, 4.5)),
        (Polygon([(2, 1), (11, 1), (2, 7)], WHITE), 27, (5, 3)),
        (Polygon(torch.tensor([(2, 1), (11, 1), (2, 7)]), WHITE), 27, (5, 3)),
        (Box(6, 4, 14, 6, WHITE, turn=30), 16, (10, 5)),
    ],
)
def test_a_shape_covers_its_area_in_its_place_with_soft_edges(shape, area, centre):
    covered = ink(shape)
    y, x = (np.indices(covered.shape) + 0.5) / 10
    assert covered.sum() / 100 == pytest.approx(area, rel=0.03, abs=0.2)
    assert [np.average(axis, weights=covered) for axis in (x, y)] == pytest.approx(centre, abs=0.05)
    assert ((covered > 0.2) & (covered < 0.8)).any()
    (plain,) = plain_scene(Scene(20, 10, [shape]), "game").boxes
    if centre[0] > 1:
        assert np.abs(ink(moved(plain, 3, 1)) - np.roll(covered, (10, 30), (0, 1))).mean() < 1e-3


def test_a_box_turns_clockwise_and_text_is_centred():
    turned = ink(Box(6, 4.5, 14, 5.5, WHITE, turn=45))
    assert turned[70, 120] == 1 and turned[30, 120] == 0
    rows, columns = ink(Text(12, 4, torch.tensor(2048), WHITE, 3)).nonzero()
    assert (columns.min() + columns.max()) / 2 == pytest.approx(120, abs=2)
    assert (rows.min() + rows.max()) / 2 == pytest.approx(40, abs=2)


def test_shapes_that_are_empty_or_far_away_draw_nothing():
    far = [Circle(1e30, 0, 1, WHITE), Line(-1e30, -5, 1e30, -5, WHITE), Text(1e9, 0, "a", WHITE)]
    assert not ink(*far, Polygon([], WHITE), Text(5, 5, "", WHITE)).any()
    assert ink(Circle(10, 5, 1e9, WHITE)).all()
    assert ink(Circle(10, 5005, 5000, WHITE)).mean() == pytest.approx(0.5, abs=0.01)


def test_soft_edges_leave_room_in_the_palette_for_a_late_colour():
    random = np.random.default_rng(0)
    colours = ["#" + random.bytes(3).hex() for _ in range(40)]
    dots = [Circle(*random.uniform(0, 10, 2), 1, colours[n % 40]) for n in range(400)]
    canvas = Canvas()
    pixels = canvas.draw(plain_scene(Scene(10, 10, [*dots, Box(0, 0, 1, 1, "#f0402f")]), "g"), 20)
    assert canvas.palette[pixels[0, 0]].tobytes().hex() == "f0402f"


def test_the_terminal_writes_text_as_letters_and_obeys_none_of_it():
    tiles = [Box(0, 0, 4, 2, "#334455"), Text(1, 1, 2048, WHITE), Text(3, 1, "[b]\x1b界", WHITE)]
    rows = picture(plain_scene(Scene(4, 2, tiles), "g"), 40, 10).plain.split()
    (line,) = (row for row in rows if "2" in row)
    assert line == "█" * 8 + "2048" + "█" * 14 + r"[b]\x1b界" + "█" * 5


@pytest.mark.parametrize(
    ("scene", "named"),
    [
        (Scene(1, 1, [Circle(math.nan, 0, 1, WHITE)]), "in a Circle, a number is NaN"),
        (Scene(1, 1, [Line(0, 0, 1, 1, "blu")]), "in a Line, unknown color"),
        (Scene(1, 1, [Box(0, 0, 1, 1, (255, 0, 0))]), "in a Box, a colour is a text"),
        (Scene(1, 1, [Polygon([0, 0, 1, 1], WHITE)]), "in a Polygon"),
        (Scene(1, 1, [[Circle(0, 0, 1, WHITE)]]), "a list is no Box"),
        (Scene(0, 1, []), "above 0"),
        ([], "no flappy.Scene"),
    ],
)
def test_a_scene_that_cant_be_drawn_says_why(scene, named):
    with pytest.raises(Unsupported, match=f"mine's scene can't be drawn: .*{named}"):
        plain_scene(scene, "mine")


def test_all_the_racers_cars_are_on_one_track_with_the_leaders_rays():
    game = api.configure(ROOT / "examples/racer", game="racer").game
    state = game.reset(api.Courses.test(1), 3)
    for _ in range(10):
        state = game.step(state, torch.tensor([[[0, 0.2]], [[0, 1.0]], [[0, 0.5]]]))
    shapes = game.scene(state).boxes
    assert len({box[:4] for box in shapes if isinstance(box, Box)}) == 3
    rays = [line for line in shapes if isinstance(line, Line)]
    assert {line[:2] for line in rays} == {tuple((state.position[1, 0] + 70).tolist())}
    lengths = [math.dist(line[:2], line[2:4]) for line in rays]
    assert lengths == pytest.approx(state.ranges[1, 0].tolist(), abs=1e-3)
