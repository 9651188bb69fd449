import functools
import json
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import champion, config, load, perturbed, random_population
from own_games import write_game

from flappy.engines import make_engine
from flappy.errors import Unsupported
from flappy.games import Courses, Game, Outcome, State
from flappy.networks import Population
from flappy.proofs import prove
from flappy.proofs.machine import Machine
from flappy.proofs.seen import Seen
from flappy.training.loop import Trainer

# The pixel game with four gaps in place of 21, so that a proof takes milliseconds.
NARROW = ("game=flappy_pixel", "game.gap_top_step=60", "max_steps=1500", "validation_episodes=256")
ODD = ("game.pipe_speed=1.1", "game.pipe_spacing=15.5", "game.gap=8", "game.flap_speed=-1.4")


def prove_genome(game, network, genome):
    return prove(game, Population(network, genome[None]), 10**9)


@pytest.mark.parametrize(
    ("job", "sigma"),
    [
        (("model=dense",), 0.01),
        (("model=conv",), 0.1),
        ((*NARROW, "until_proved=true"), 0.15),
        ((*ODD, "model=conv"), 0.1),
    ],
    ids=["dense", "conv", "pixel", "a period of no whole steps"],
)
def test_proofs_agree_with_play(job, sigma):
    game, birds = config(*job).game, perturbed(champion(*job), 30, sigma)
    birds.genomes[:8] = perturbed(champion(*job), 8, sigma / 20).genomes
    birds.genomes[0] = champion(*job).genomes[0]
    fused, tensor = (make_engine(game, birds, name, "cpu") for name in ("fused", "tensor"))
    dies = ~fused.play(birds, Courses.test(200), 5000).survived.all(1)
    proofs = [prove_genome(game, birds.network, genome) for genome in birds.genomes]
    assert {True, False} <= {proof.immortal for proof in proofs}
    assert not any(proof.immortal for proof, dead in zip(proofs, dies, strict=True) if dead)

    mortal = [index for index, proof in enumerate(proofs) if proof.immortal is False]
    victims = Population(birds.network, birds.genomes[mortal])
    steps = [proofs[index].steps for index in mortal]
    for engine, seed in [(fused, 0), (tensor, 999)]:  # whatever follows the course
        courses = Courses.test(len(mortal), seed).scripted([proofs[i].draws for i in mortal])
        outcome = engine.play(victims, courses, max(steps))
        assert not outcome.survived.diagonal().any() and outcome.steps.diagonal().tolist() == steps


@pytest.mark.parametrize("job", [("model=dense",), ("model=conv",), NARROW])
def test_the_death_found_is_the_earliest_on_any_course(job):
    game, birds = config(*job).game, perturbed(champion(*job), 25, 0.1, seed=1)
    every = torch.cartesian_prod(*[torch.arange(4)] * 6).tolist()
    horizon = (game.units.first_pipe_x + 3 * game.units.spacing) // game.units.pipe_speed
    outcome = make_engine(game, birds).play(birds, Courses.test(4**6).scripted(every), horizon)
    earliest = outcome.steps.masked_fill(outcome.survived, horizon + 1).amin(1)
    assert (earliest <= horizon).any()
    for genome, expected in zip(birds.genomes, earliest.tolist(), strict=True):
        proof = prove_genome(game, birds.network, genome)
        assert min(proof.steps if proof.immortal is False else horizon + 1, horizon + 1) == expected


@pytest.mark.parametrize(("observation", "seen"), [("features", 1), ("lookahead", 2)])
def test_a_killing_course_ends_at_the_last_pipe_seen(observation, seen):
    settings = config(f"game.observation={observation}")
    never_flaps = torch.zeros(settings.network.size)
    proof = prove_genome(settings.game, settings.network, never_flaps)
    assert (proof.immortal, proof.steps, len(proof.draws)) == (False, 6, seen)


def test_a_death_only_behind_a_tie_is_undecided():
    """Two huge weights that cancel leave the bird's play alone, and widen the margin."""
    settings = config("model.hidden=[10]")
    small, state = champion().network.plain(champion().genomes[0]).state_dict(), {}
    state["0.weight"] = torch.cat([torch.zeros(2, 5), small["0.weight"]])
    state["0.bias"] = torch.cat([torch.zeros(2), small["0.bias"]])
    state["2.bias"] = small["2.bias"]
    verdicts = []
    for size in (1.0, 1e7):
        state["2.weight"] = torch.cat([torch.tensor([[size, -size]]), small["2.weight"]], dim=1)
        verdicts.append(
            prove_genome(settings.game, settings.network, settings.network.genome(state))
        )
    assert verdicts[0].immortal is True
    assert verdicts[1].immortal is None and "tie" in verdicts[1].reason


@pytest.mark.parametrize(
    "job",
    [(), ("game=flappy_pixel", "model.hidden=[20,9]"), ("experiment=ten_birds",)],
)
def test_the_margin_is_well_above_the_real_rounding(job):
    network = config(*job).network
    genome = random_population(network, 1, 1.5).genomes[0]
    margin, module = network.tie_margin(genome), network.plain(genome)
    seen = torch.randn(500, network.inputs, generator=torch.Generator().manual_seed(0))
    seen *= torch.logspace(-1, 2, 500)[:, None]
    error = (module(seen) - module.double()(seen.double())).abs()[:, 0]
    assert (error < margin * seen.abs().amax(1).clamp(min=1) / 5).all()


def test_until_proved_goes_on_until_the_proof_holds():
    settings = config(*NARROW, "until_proved=true", "drills.tries=1", "max_steps=200")
    training = Trainer(settings)
    notes = [report.note for report in training.generations()]
    assert training.stop_reason() == "proved" and any("death" in note for note in notes)
    assert training.objective.state_dict()["drills"]
    assert prove_genome(settings.game, settings.network, training.champion.genome).immortal


def test_prove_reports_each_verdict(flappy, train):
    run = train("good", "until_proved=true", "population_size=256", "generations=200")
    assert json.loads((run / "summary.json").read_text())["stop"] == "proved"
    result = flappy("prove", "good", "--json")
    verdict = json.loads(result.out)
    assert (result.status, list(verdict)) == (0, ["immortal", "states", "course"])
    assert verdict["immortal"] is True and verdict["course"] is None
    assert "of a tie" in flappy("prove", "good").out

    result = flappy("prove", "good", "--json", "--max-states", verdict["states"] - 1)
    assert (result.status, json.loads(result.out)["immortal"]) == (3, None)

    result = flappy("prove", "good", "--json", "--set", "game.gap=3")
    verdict = json.loads(result.out)
    assert (result.status, verdict["immortal"]) == (1, False)
    assert set(verdict["course"]) <= {4, 5, 6, 7}
    assert (
        json.loads(Path("good/changed_rules_killing_course.json").read_text())["course"]
        == verdict["course"]
    )
    assert "hit the" in flappy("replay", "good/changed_rules_killing_course.json").out
    assert load(run / "champion.pt")["validation"]["proved"]


def test_proofs_past_their_budget_are_tried_ever_more_rarely(monkeypatch):
    settings, calls = config("until_proved=true", "proof_states=10", "generations=40"), []
    training = Trainer(settings, champion().genomes[0])
    monkeypatch.setattr(
        "flappy.training.objectives.proofs.prove", lambda *a: calls.append(1) or prove(*a)
    )
    *_, last = training.generations()
    assert len(calls) == 6 and "undecided" in last.note and training.stop_reason() == "generations"


@dataclass(frozen=True)
class Marks(State):
    x: torch.Tensor
    n: torch.Tensor
    total: torch.Tensor


@dataclass(frozen=True)
class Small(Game):
    """Its rules are Python statements, which may change x, n and total, and set `dies`."""

    rules: str
    start: str = "0"
    causes, actions, observation_shape = ("lost",), ("a", "b", "c"), (1,)

    def reset(self, courses, population_size):
        draw = functools.partial(courses.draw, torch.arange(len(courses)))
        x = eval(self.start, {"draw": draw, "seeds": courses.seeds, "torch": torch})
        return Marks.start(courses, population_size, x=x, n=0, total=0.0)

    def observe(self, state):
        return torch.ones_like(state.total)[..., None]

    def step(self, state, action):
        draw = functools.partial(state.courses.draw, state.course)
        names = {**vars(state), "t": state.steps.long(), "draw": draw, "where": torch.where}
        exec(self.rules, names | {"action": action}, names)
        new = {name: names[name] for name in ("x", "n", "total")}
        return state.advanced(cause=names["dies"] | (state.cause < 0), **new)

    def outcome(self, state):
        return Outcome(state.steps, state.steps, state.cause, {})


def small(rules, start="0", biases=(1.0, 0.0, 0.0)):
    """The game, and a player whose logits are these."""
    game = Small("small", "small", 100, 1, rules, start)
    network = config("model.hidden=[]").model.network((1,), 3, False)
    return game, Population(network, torch.tensor([[0, 0, 0, *biases]]))


DUE = "due = t % 5 == 4; n = n + due"


@pytest.mark.parametrize(
    ("rules", "start", "verdict"),
    [
        ("x = (x + draw(t, 3)) % 7; total = total + 0.1; n = n + 1; dies = x > 6", "0", True),
        ("x = x + draw(t, 3, -1); dies = x < -4", "0", 5),
        (f"{DUE}; x = where(due, x + draw(n, 4), x); dies = x == 9", "0", 15),
        ("x = draw(2 * t, 4); dies = draw(2 * t + 1, x + 1) == 3", "0", 1),
        ("dies = draw(t, 5) != draw(t, 5)", "0", True),
        ("dies = (t > 0) & (draw(t, 2) != x); x = draw(t + 1, 2)", "0", "read each draw once"),
        ("dies = x == 38", "draw(0, 5) * 9 + draw(1 + draw(0, 5), 3)", 1),
        ("dies = x == 39", "draw(0, 5) * 9 + draw(1 + draw(0, 5), 3)", True),
        ("dies = (t % 7 == 3) & (t % 11 == 5) & (t > 200)", "0", 270),
        ("dies = (t % 6 == 3) & (t % 4 == 2)", "0", True),
        ("dies = draw(t, -3 - t % 2) < -2", "0", "no course was found"),
        ("dies = t == 3_000_000", "0", "budget"),
        ("n = n + 1; dies = n < 0", "0", "budget"),
    ],
)
def test_a_users_game_is_proved_by_its_own_rules(rules, start, verdict):
    game, player = small(rules, start)
    proof = prove(game, player, 2000)
    if isinstance(verdict, str):
        assert proof.immortal is None and verdict in proof.reason
    elif verdict is True:
        assert proof.immortal is True
    else:
        course = Courses.test(1, 99).scripted([proof.draws])
        played = make_engine(game, player, "tensor", "cpu").play(player, course, 1000)
        assert (proof.immortal, proof.steps, played.steps.item()) == (False, verdict, verdict)


def test_a_proof_follows_a_change_of_the_rules():
    game, player = small("dies = t % 4 == 7")
    assert prove(game, player, 1000).immortal
    object.__setattr__(game, "rules", "dies = t % 8 == 7")
    assert prove(game, player, 1000).steps == 8


def test_a_tie_of_three_actions_lets_only_the_near_ones_through():
    game, _ = small("dies = action == 2")
    players = [small("", biases=b)[1] for b in ([1.0, 1, 0], [1.0, 0, 1], [0.0, 0, 1])]
    assert [prove(game, one, 1000).immortal for one in players] == [True, None, False]


@pytest.mark.parametrize(
    ("rules", "start", "words"),
    [
        ("total = total + 0.1; dies = total > 9", "0", "floats in `total`"),
        ("dies = courses.seeds[course] == 7", "0", "courses.draw"),
        ("dies = x[..., 0, 0] == 7", "torch.zeros(len(seeds), 20, 20, dtype=int)", "too large"),
        ("dies = x == 7", "(seeds % 500 == 177).int()", "`reset` is random"),
    ],
)
def test_states_that_cannot_be_counted_are_refused(rules, start, words):
    game, player = small(rules, start)
    with pytest.raises(Unsupported, match=words):
        prove(game, player, 1000)


@pytest.mark.parametrize(
    ("value", "period"),
    [
        ("t * 4 % 6", 3),
        ("(t * 12 - 50).clamp(min=0) // 204 * 204 - t * 12", 17),
        ("t * 240 // 7 % 5", 7),
        ("(t >> 2) & 3", 16),
        ("t.clamp(max=40) + where(t < 90, t // 3, 5)", 1),
        ("steps * 8 % 3", None),  # which overflows
        ("t * t % 5", None),
        ("(t * 0.1).sin()", None),
    ],
)
def test_the_clock_has_a_period_of_whatever_the_rules_make_of_the_time(value, period):
    game, player = small(f"dies = x == {value}")
    clock = Machine(game, player, follow_ties=False).clock
    assert (clock.period if clock.start < 1000 else None) == period
    if period:
        times = torch.tensor([*range(300), *range(10**9 - 300, 10**9)])
        phases = torch.tensor([clock.phase(time) for time in times.tolist()])
        values = [eval(value, {"t": t, "where": torch.where}) for t in (times, phases)]
        assert torch.equal(*values)


@pytest.mark.parametrize("largest", [3, 2**62])
def test_no_state_is_seen_twice_or_missed(largest):
    draw, known = np.random.default_rng(0), set()
    seen = Seen(np.zeros(3, np.int64))
    for size in (1, 2, largest, 2, 4, largest):
        states = draw.choice([-size, -1, 0, 1, size], (3, 40))
        new = [tuple(state) for state in states[:, seen.add(states)].T]
        assert sorted(new) == sorted(set(map(tuple, states.T)) - known)
        known.update(new)


def test_a_subclass_is_proved_by_its_own_step():
    game, bird = config().game, champion()

    @dataclass(frozen=True)
    class Gusty(type(game)):
        def step(self, state, action):
            gust = 40 * (state.steps % 500 == 499)
            return super().step(replace(state, speed=state.speed + gust.int()), action)

    gusty = Gusty(**{field.name: getattr(game, field.name) for field in fields(game)})
    assert prove(game, bird, 10**6).immortal and prove(gusty, bird, 10**6).steps > 499


DODGE = """
    @dataclass(frozen=True)
    class Road(flappy.State):
        rock: torch.Tensor

    @flappy.register("dodge")
    @dataclass(frozen=True)
    class Dodge(flappy.Game):
        causes, actions, observation_shape = ("hit",), ("left", "middle", "right"), (1,)

        def reset(self, courses, population_size):
            return Road.start(courses, population_size, rock=0)

        def observe(self, state):
            return state.rock[..., None] - 1.0

        def step(self, state, action):
            rock = state.courses.draw(state.course, state.steps, 3)
            return state.advanced(cause=action == state.rock, rock=rock)

        def outcome(self, state):
            return flappy.Outcome(state.steps, state.steps, state.cause, {})
"""


def test_a_users_game_trains_until_proved_and_its_killing_course_replays(flappy):
    job = [*write_game("dodge", DODGE), "gif_seconds=0", "validation_episodes=64"]
    module = ("--game-module", "mine/game/dodge.py")
    assert "Proved" in flappy("train", *job, "until_proved=true", "hydra.run.dir=good").out
    assert flappy("prove", "good", *module).status == 0
    flappy("train", *job, "model.init.scale=0", "algo=ga", "generations=1", "hydra.run.dir=bad")
    assert flappy("prove", "bad", *module).status == 1
    assert "hit" in flappy("replay", "bad/killing_course.json", *module).out
