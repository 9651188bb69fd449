"""Loops that end by a value, as people write them."""

import linecache
import signal
import threading
import time
from pathlib import Path

import pytest
import torch
from conftest import assert_equal, play
from walking import assert_engines_agree, line_of, write_walk

from flappy.engines import make_engine
from flappy.errors import BadInput, BrokenContract, Notice
from flappy.games import Courses
from flappy.plugins import endless

pytestmark = pytest.mark.usefixtures("in_a_folder")


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


LOOPS = """
while (far := x > 9).any():
    x = x - torch.zeros_like(x).add_(far).add(state.x.clone().mul_(0)) * 3

n = 0
while bool((bad := x % 5 == 0).any()):
    x = torch.where(bad, x + state.courses.draw(state.course, 100 * state.time + n, 3), x)
    n += 1

for n in range(2, 40, 3):
    x = x + (x % 7 != 0) * (n % 4)
    if (x % 7 == 0).all():
        break

x = x.clone()
for n in range(30):
    if not (x % 11 != 0).any().item():
        break
    x += (x % 11 != 0) * (n // 20 + 1)
    if torch.equal(x % 11, 0 * x):
        break

moving, scale = x > 3, 1.0
while True:
    if moving.any() and scale > 0.1:
        for dx, dy in [(1, 2), (0, -1)]:
            x = x - moving * (dx + dy)
        scale *= 0.5
        moving = x > 3
    else:
        break

digits = torch.stack([x % 10, x // 10 % 10, 0 * x], -1)
first = digits[..., 0]
while (first > 2).any():
    digits[..., 2] += first > 2
    digits[..., 0] -= 2 * (first > 2)
x = x + digits[..., 2] - 1

before = None
while before is None or (x != before).any():
    before, x = x, torch.where(x % 4 == 0, x // 2 + 1, x)

steps = []
for n in range(4):
    if not (x > n).any():
        break
    steps.append(x > n)
    x = x - [1, 0, 2, 1][n] * steps[-1] * (state.steps % 5 == 0)

if state.time % 3 == 0:
    while (x > 6).any():
        x = x - TABLE[(x - 7).clamp(0, 69) * 3 % 69 + 1] * (x > 6)

y = x % 5
while (x % 4 > 0).any() or not (y == 0).all():
    x, y = x + (x % 4 > 0) + 4 * (y > 0), (y - 1).clamp(min=0)

n = x.abs()
while ((n := n // 2) > 0).any():
    x = x - (n > 0).long()

total = left = x.abs() % 6
while (left > 0).any():
    total += left > 0
    left = (left - 2).clamp(min=0)
x = x + total % 3 - 1

on, left = x > 2, x.abs() % 4
while (left > 0).any():
    x, on, left = x + (~on).long() * (left > 0), on.long(), (left - 1).clamp(min=0)

log = torch.zeros(*x.shape, 40, dtype=torch.long)
for n in range(2**40):
    if not (x.clamp(max=30) > n).any():
        break
    for d in [(1, 2), (0, 3)]:
        log[..., n] = (x.clamp(max=30) > n) * d[1]
x = x - log.sum(-1) % 2
"""


@pytest.mark.parametrize("lines", LOOPS.strip().split("\n\n"), ids=range(14))
def test_a_loop_plays_as_it_is_written(lines):
    assert_engines_agree(*write_walk(lines), steps=40)


@pytest.mark.parametrize(
    ("lines", "at", "said"),
    [
        ("while (x > 9).any():\n    x = x - (x > 9).long()\n    continue", "while", "way out"),
        ("l = []\nwhile (x > 9).any():\n    l += [x]\n    x = x - (x > 9).long()", "while", "`l`"),
        (
            "s = state\nwhile (s.x > 9).any():\n    s = s.advanced(x=s.x.clamp(max=9))",
            "while",
            "`s`",
        ),
        (
            "f = lambda: x > 9\nwhile f().any():\n    x = x - f().long()",
            "while",
            "another function",
        ),
        (
            "while (x > 9).any():\n    x = x - (x > 9) * (2 if x.sum() > 0 else 2)",
            "else 2",
            "where",
        ),
        ("k = [1]\nwhile (x > 9).any():\n    k[0] += 1\n    x = x.clamp(max=9)", "while", "`k`"),
        ("while any([(x > 9).any()]):\n    x = x.clamp(max=9)", "while", "can't be followed"),
        ("v = x[...]\nwhile (x > 9).any():\n    v = v.sub_((x > 9).long())", "while", "a view"),
    ],
)
def test_one_that_cant_be_followed_is_named_with_its_line(lines, at, said):
    game, players = write_walk(lines)
    with pytest.warns(Notice) as notes:
        assert make_engine(game, players[:1]).name == "tensor"
    assert line_of(at) in str(notes[0].message) and said in str(notes[0].message)


@pytest.mark.parametrize("job", [["target_score=null"], ["target_score=null", "engine=tensor"], []])
def test_an_endless_loop_stops_the_run_with_its_line(flappy, job, monkeypatch):
    monkeypatch.setattr(endless, "SECONDS", 0.1)
    endless_loop = "while ((x > 0) & (state.steps == 300)).any():\n"
    write_walk(f"{endless_loop}    {endless_loop}        x = x + 0")
    result = flappy(
        "train", "--config-dir", "mine", "game=walk", "max_steps=400", "population_size=4", *job
    )
    assert result.status == 2 and f"{line_of('while')}has a loop that doesn't end" in result.err


def test_a_mistake_in_a_loop_is_named_and_one_that_is_never_reached_is_not():
    lines = "n = x * 0\nwhile (n < x).any():\n    n = n + (n < x) * (TABLE[n] + 1)"
    game, players = write_walk(f"{lines}\nx = x + n % 2")
    assert_engines_agree(game, players, steps=30)
    with pytest.raises(BadInput, match=f"{line_of('TABLE[n]')}has an index out of range") as error:
        play(game, players, "fused", Courses.test(5), 200)
    assert not isinstance(error.value, BrokenContract)


LONG = "n = x.clamp(min=0)\nwhile (n < LIMIT).any():\n    n = n + (n < LIMIT)"
LONG += "\nx = x - (n >= LIMIT).long()"


def test_long_loops_are_played_in_pieces_so_that_ctrl_c_is_heard():
    game, players = write_walk(LONG, top="LIMIT = 1")
    engine = make_engine(game, players, "fused", threads=2)
    short = engine.play(players, Courses.test(3), 20)
    game.step.__globals__["LIMIT"] = (
        900_001  # it changes no result, and the kernel is tried no more
    )
    engine._compiled._try_out = lambda *_: None
    engine.refresh()
    assert_equal(engine.play(players, Courses.test(3), 20), short)

    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        engine.play(players, Courses.test(100), 100_000)  # which would take a day
    assert time.monotonic() - began < 20


def test_a_change_to_a_loops_limit_is_noticed():
    lines = "for _ in range(LIMIT):\n    if (x <= 0).all(): break\n    x = x - (x > 0).long()"
    game, players = write_walk(f"x = x + 30\n{lines}", top="LIMIT = 20")
    engine = make_engine(game, players, "fused")
    game.step.__globals__["LIMIT"] = 25
    engine.refresh()
    found = engine.play(players, Courses.test(3), 20)
    assert_equal(found, play(game, players, "tensor", Courses.test(3), 20))


def test_a_file_that_was_edited_after_it_ran_is_not_taken_for_the_running_code():
    game, players = write_walk("while (x > 9).any():\n    x = x - 3 * (x > 9)")
    path = Path("mine/game/walk.py")
    path.write_text(path.read_text().replace("3 * (x > 9)", "40 * (x > 9)"))
    linecache.clearcache()
    with pytest.warns(Notice):
        found = make_engine(game, players).play(players, Courses.test(3), 30)
    assert torch.equal(found.score, play(game, players, "tensor", Courses.test(3), 30).score)
