import json

import pytest
import torch
from conftest import DATA, agreement, assert_same_state, champion, config, perturbed, play

from flappy.analysis.evaluation import evaluate
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.games.trex.settings import COUNT, KIND, WIDTH, Y
from flappy.networks import Actions, Pilot

TRACES = json.loads((DATA / "trex/traces.json").read_text())
QUICK = ("game=trex", "validation_episodes=64", "seed=104")


def draws(obstacles):
    """Chromium's obstacles as a script. A draw that is out of range wraps, and fails the test."""
    script, kinds = [], [-1, -2]
    for obstacle in obstacles:
        kind = obstacle["kind"]
        script.append(kind - (kinds[-1] == kinds[-2] < kind))
        height = [100, 75, 50].index(obstacle["y"]) if kind == 2 else 0
        script += [obstacle["count"], height, int(obstacle["offset"] > 0), obstacle["gap"]]
        kinds.append(kind)
    return script


@pytest.mark.parametrize(("engine", "frames"), [("fused", 18_000), ("tensor", 4000)])
def test_chromiums_traces(engine, frames):
    """Trace i is individual i on course i. By frame 4,000 there have been birds too."""
    game, count = config("game=trex").game, len(TRACES)
    courses = Courses.test(count).scripted([draws(trace["obstacles"]) for trace in TRACES])
    keys = torch.cat([Actions.of(trace["actions"].ljust(18_000, "0")).actions for trace in TRACES])

    def fused_states():
        for segment in make_engine(game, Actions(keys)).trace(Actions(keys), courses, 18_000, 10):
            yield segment.end.select(torch.arange(count)[:, None] * (count + 1))

    @torch.inference_mode()
    def tensor_states():
        state = game.reset(courses, 1).select(torch.arange(count)[:, None])
        for time in range(frames):
            state = game.step(state, keys[:, time, None])
            if state.time % 10 == 0:
                yield state

    states = list(fused_states() if engine == "fused" else tensor_states())
    ys, outcome = torch.cat([state.y for state in states], dim=1), game.outcome(states[-1])
    for i, trace in enumerate(TRACES):
        assert ys[i, : len(trace["y"])].tolist() == trace["y"][: frames // 10], i
        if trace["frames"] > frames:
            continue
        assert (outcome.steps[i], outcome.score[i]) == (trace["frames"], trace["score"]), i
        assert outcome.survived[i] != trace["crashed"]


def test_the_kernel_steps_as_the_tensors_do():
    game = config("game=trex", "game.start_speed=9", "game.top_speed=30").game
    generator, courses = torch.Generator().manual_seed(0), Courses.test(8)
    keys = torch.randint(3, (150, 500), generator=generator, dtype=torch.uint8)
    held = Actions(keys.gather(1, (torch.rand(150, 500, generator=generator) < 0.12).cumsum(1)))
    traces = (make_engine(game, held, e).trace(held, courses, 500, 50) for e in ("fused", "tensor"))
    for (*_, compiled), (*_, state) in zip(*traces, strict=True):
        assert_same_state(state, compiled)
    assert state.spawned.max() >= 3 and len(state.cause.unique()) >= 2


@pytest.mark.parametrize("observation", ["classic", "lookahead"])
def test_trained_populations_play_alike(observation):
    job = (*QUICK, f"game.observation={observation}", "max_steps=800", "generations=20")
    game, dinos = config(*job).game, perturbed(champion(*job), 40, 0.1)
    fused, tensors = (play(game, dinos, e, Courses.test(5), 800) for e in ("fused", "tensor"))
    assert agreement(fused, tensors) >= 0.99 and 0 < fused.survived.double().mean() < 1


def test_what_classic_sees():
    game = config("game=trex").game
    state = game.reset(Courses.test(1).scripted([[1, 1, 0, 0, 300]]), 1)
    units = torch.tensor(game.observation_units)
    assert (game.observe(state)[0, 0] * units).tolist() == pytest.approx([6, 600, 30, 40, 0])
    for _ in range(182):
        state = game.step(state, torch.zeros(1, 1))
    assert (game.observe(state)[0, 0] * units).tolist() == pytest.approx([6.182, 569, 25, 50, 0])


def test_courses_follow_the_spawning_rules():
    game, pilot = config("game=trex").game, Pilot("timer")
    kinds, seen = [[] for _ in range(40)], set()
    for _, _, state in make_engine(game, pilot).trace(pilot, Courses.test(40), 9000, every=15):
        for course, obstacles in enumerate(state.obstacles[0].tolist()):
            if state.spawned[0, course] > len(kinds[course]):
                newest = [row for row in obstacles if row[WIDTH]][-1]
                kinds[course].append(newest[KIND])
                seen.add((newest[KIND], newest[COUNT], newest[Y]))
                assert newest[KIND] != 2 or state.time > 2500
                assert newest[KIND] != 1 or newest[COUNT] == 1 or state.time > 1000
    assert len(seen) == 9
    assert not any(a == b == c for k in kinds for a, b, c in zip(k, k[1:], k[2:], strict=False))


def test_the_defaults_learn_to_survive():
    game, dino = config("game=trex").game, champion("game=trex")
    result = evaluate(make_engine(game, dino), dino, 1000, 18_000).summary()
    assert result["survival"] >= 0.995 and result["max"] == 5238


def test_forensics_name_the_obstacle(flappy):
    who = ["--pilot", "timer", "--game", "trex", "--set", "game.start_speed=30"]
    report = json.loads(flappy("evaluate", *who, "--set", "game.top_speed=30", "--forensics").out)
    by_obstacle = report["deaths_by_obstacle"]
    for cause, word in [("small_cactus", "small"), ("large_cactus", "large"), ("bird", "bird")]:
        assert report["deaths"][cause] == sum(n for name, n in by_obstacle.items() if word in name)
    assert sum(by_obstacle.values()) > 100
