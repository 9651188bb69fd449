"""A user's own fitness, operators, strategy and model, from Python and from files."""

import json
import random
import shlex
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import SMALL, agreement, ending, play, random_population
from own_games import WALK, write_game
from torch import nn

import flappy as api
from flappy.engines import make_engine
from flappy.errors import Notice
from flappy.games import Courses
from flappy.plugins import labels
from flappy.training.loop import Trainer

JOB = {"population_size": 24, "episodes": 3, "max_steps": 150, "validation_episodes": 40}
JOB |= {"test_episodes": 8, "target_score": None, "gif_seconds": 0, "generations": 6}
FILES = {
    "fitness/calm.py": "def calm(outcome):\n    return outcome.steps - outcome.counters['flaps']\n",
    "mutation/jolt.py": "import torch\ndef anything(g):\n    return g + torch.randn_like(g)\n",
    "model/wide.py": "from torch import nn\ndef wide(shape, outputs, units=2):\n"
    "    return nn.Sequential(nn.Linear(shape[0], units), nn.GELU(), nn.Linear(units, outputs))\n",
    "algo/lottery.py": "import torch\nclass Lottery:\n"
    "    def __init__(self, search, scale): self.search, self.scale = search, scale\n"
    "    def ask(self): return self.scale * torch.randn(24, self.search.size)\n"
    "    def tell(self, fitness): self.scale *= 0.9\n",
}


def forget():
    """As in a new process."""
    labels._BY_LABEL.clear()
    labels._BY_NAME.clear()
    labels._FIRST_LABELS.clear()


@pytest.fixture(autouse=True)
def lab(flappy):
    for name, text in FILES.items():
        Path("lab", name).parent.mkdir(parents=True)
        Path("lab", name).write_text(text)
    yield
    forget()


def history(**settings):
    return [r.statistics for r in Trainer(api.configure(**JOB | settings)).generations()]


class Climber:
    def __init__(self, search):
        self.best, self.count, self.seen = np.zeros(search.size), search.population_size, [0]

    def ask(self):
        self.genomes = self.best + np.random.randn(self.count, len(self.best)) / len(self.seen)
        return self.genomes

    def tell(self, fitness):
        self.best = self.genomes[fitness.argmax()]
        self.seen.append(fitness.max())


class Remembering(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.cell, self.out = nn.LSTMCell(shape[0], 2), nn.Linear(2, outputs)

    def forward(self, x, memory=None):
        memory = self.cell(x, memory)
        return self.out(memory[0]), memory


PARTS = {
    "fitness": lambda o: o.steps + torch.rand(o.steps.shape),
    "whole population": lambda o: (o.steps - o.steps.float().mean()).abs().amax(1).numpy(),
    "selection": lambda fitness, count: random.choices(range(len(fitness)), k=count),
    "crossover": lambda a, b: torch.where(torch.rand_like(a) < 0.1, a, b),
    "mutation": lambda genomes: genomes.add_(torch.randn_like(genomes)),
    "algo": Climber,
    "model": nn.Sequential(nn.Linear(5, 3), nn.LayerNorm(3), nn.Dropout(), nn.Linear(3, 1)),
}


@pytest.mark.parametrize("name", PARTS)
def test_each_part_acts_and_resumes_exactly_and_leaves_the_users_random_numbers(name):
    part = {name.replace("whole population", "fitness"): PARTS[name]}
    before = torch.get_rng_state(), np.random.get_state()[1], random.getstate()
    api.train(api.configure(**JOB, **part), "whole")
    api.train(api.configure(**JOB | {"generations": 3}, **part), "split")
    assert torch.equal(before[0], torch.get_rng_state()) and before[2] == random.getstate()
    assert (before[1] == np.random.get_state()[1]).all()
    forget()
    with pytest.raises(api.BadInput, match="give it again"):
        api.resume("split", generations=6)
    if name != "model":
        assert api.evaluate(*api.load_champion("split"))["episodes"] == 8
    api.resume("split", generations=6, **part)
    assert ending(Path("split"))[::2] == ending(Path("whole"))[::2]
    assert api.history("whole")["mean_fitness"] != pytest.approx(
        [s.mean_fitness for s in history()]
    )


def test_a_copy_of_the_stock_fitness_breeds_as_the_stock_one():
    def progress(outcome):
        return outcome.steps.double() - outcome.counters["miss"] * ~outcome.survived

    assert [row[:-2] for row in history(fitness=progress)] == [row[:-2] for row in history()]


def test_each_config_keeps_its_own_lambda_and_compare_tells_them_apart():
    def costing(cost):
        return lambda outcome: outcome.steps - cost[0] * outcome.counters["flaps"]

    first, second = (api.configure(**JOB, fitness=costing([cost])) for cost in (0, 1))
    assert (
        next(Trainer(first).generations()).statistics
        != next(Trainer(second).generations()).statistics
    )
    for cost, seed in [(0, 0), (0, 1), (1, 0)]:
        api.train(api.configure(**JOB, seed=seed, fitness=costing((cost,))), f"s/{cost}/{seed}")
    assert sorted(row.runs for row in api.compare("s", episodes=2).rows) == [1, 2]


def test_an_archive_keeps_a_studys_seeds_together_and_a_changed_value_is_announced():
    archive, settings = [], {"cost": 0}

    def novel(outcome):
        archive.append(outcome.steps.max())
        return outcome.steps - settings["cost"] * outcome.counters["flaps"]

    for seed in range(2):
        api.train(api.configure(**JOB, seed=seed, fitness=novel), f"s/{seed}")
    settings["cost"] = 9
    api.train(api.configure(**JOB, fitness=novel), "s/costly")
    assert sorted(row.runs for row in api.compare("s", episodes=2).rows) == [1, 2]
    with pytest.warns(Notice) as notes:
        api.resume("s/0", generations=7)
    assert "a value that it reads, has changed" in str(notes[-1].message)


def test_drills_cost_the_same_whatever_constant_is_added_to_a_fitness():
    def fitness(constant, drills):
        trainer = Trainer(api.configure(**JOB, fitness=lambda outcome: outcome.steps + constant))
        trainer.objective.load_state_dict({"validated": [], "drills": drills})
        return trainer.objective.score(trainer.restarts.strategy.ask(), 1).fitness - constant

    drills = [{"draws": [9, 9, 0], "steps": 60}]
    assert torch.allclose(fitness(0, drills), fitness(-4096, drills))
    assert (fitness(0, drills) < fitness(0, [])).any()


class Forgetful(nn.Linear):
    def forward(self, x):
        self.last = getattr(self, "last", 0) + super().forward(x)
        return self.last


def test_a_module_that_could_not_learn_is_refused_and_a_lazy_one_trains():
    with pytest.raises(api.BadInput, match="argument `memory`"):
        api.configure(model=Forgetful(5, 1))
    with pytest.raises(api.BadInput, match="sigmoid"):
        api.train(api.configure(model=nn.Sequential(nn.Linear(5, 1), nn.Sigmoid())))
    lazy = nn.Sequential(nn.Conv2d(2, 2, 3, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.LazyLinear(1))
    job = JOB | {"game.observation": "view", "generations": 2, "max_steps": 20}
    assert api.train(api.configure(**job, model=lazy))[3].in_features == 6


@pytest.mark.parametrize("part", [{"algo": "neat"}, {"model": nn.Linear(5, 1)}])
def test_graphs_and_own_modules_imitate(part):
    rows = "speed,distance,width,height,altitude,jump\n" + "7,9,17,35,0,1\n7,300,17,35,0,0\n" * 4
    Path("me.csv").write_text(rows)
    trainer = Trainer(api.configure(game="trex", data="me.csv", **part))
    assert list(trainer.generations())[-1].statistics.champion_score == 1


def test_the_birds_flaps_are_counted_on_every_engine():
    settings, courses = api.configure(), Courses.test(3)
    birds = random_population(settings.network, 50)
    (trace,) = make_engine(settings.game, birds).trace(birds, courses, 200)
    living = torch.arange(len(trace.actions))[:, None, None] < trace.end.steps
    for engine in ("fused", "tensor"):
        flaps = play(settings.game, birds, engine, courses, 200).counters["flaps"]
        assert torch.equal(flaps, (trace.actions * living).sum(0)) and flaps.any()


def test_of_flawless_birds_the_fitter_becomes_champion():
    def calm(outcome):
        return outcome.steps - 0.5 * outcome.counters["flaps"]

    settings = api.configure(
        fitness=calm, generations=40, target_score=None, validation_episodes=256
    )
    champions = [report.snapshot.champion for report in Trainer(settings).generations()]
    flawless = [c.genome for c in champions if c.record.survival == 1 and c.record.courses == 256]
    first, last = (
        api.evaluate(settings.network.plain(genome), settings, 100, forensics=True)
        for genome in (flawless[0], champions[-1].genome)
    )
    assert last["counters"]["flaps"] < first["counters"]["flaps"] and last["survival"] > 0.95


@pytest.mark.parametrize(
    ("kind", "code", "said"),
    [
        ("fitness", lambda o: o.counters["flap"], "KeyError: 'flap'.*counters are: miss"),
        ("fitness", lambda o: o.steps.sum(), r"shape \[\], not \[P, E\] = \[24, 3\]"),
        ("fitness", lambda o: o.steps * torch.nan, "NaN for every individual"),
        ("fitness", lambda o: None, "returned None"),
        ("mutation", lambda g: g[1:], "shape"),
        ("mutation", lambda g: g / 0, "NaN or infinity"),
        ("crossover", lambda a: a, "TypeError"),
        ("selection", lambda f, n: torch.full((n,), 24), "from 0 to 23"),
        ("selection", lambda f, n: torch.rand(n), "whole numbers"),
        ("algo", lambda search: 3, "`ask` and `tell`"),
        ("model", lambda shape, outputs: nn.Linear(3, outputs), "shapes cannot be multiplied"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(kind, code, said):
    line = f"test_own_parts.py:{code.__code__.co_firstlineno}, "
    with pytest.raises(api.BadInput, match=f"the {kind} lambda, at .*{line}.*{said}"):
        history(**{kind: code})


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_run_with_no_folder_is_kept_when_it_fails_or_is_interrupted(error):
    calls = []

    def fragile(outcome):
        calls.append(None)
        if len(calls) == 4 and len(outcome.steps) == 24:
            raise error
        return outcome.steps

    with pytest.warns(Notice, match="flappy.resume"), pytest.raises((api.BadInput, error)):
        api.train(api.configure(**JOB, fitness=fragile))
    (run,) = Path("outputs").iterdir()
    assert len(api.history(run)["mean"]) == len(list(run.glob("milestones/*"))) == 3
    with pytest.warns(Notice, match="keeps values"):
        api.resume(run)
    api.train(api.configure(**JOB, fitness=fragile), "whole")
    assert ending(run) == ending(Path("whole"))


def test_files_train_as_python_does_and_a_checkpoint_never_runs_them(flappy, train):
    run = train("run", "-cd", "lab", "fitness=calm", "mutation=jolt")
    files = api.configure(
        "lab",
        **JOB | {"generations": 4, "validation_episodes": 80},
        fitness="calm",
        mutation="jolt",
    )
    assert [r.statistics.mean for r in Trainer(files).generations()] == pytest.approx(
        api.history(run)["mean"]
    )
    forget()
    Path("lab/fitness/calm.py").write_text("raise SystemExit('it was run')")
    for command in ("evaluate run", "replay run --flock", "draw run --output a.png"):
        assert flappy(*command.split()).status == 0
    flappy("train", "-cd", "lab", "resume=run", "generations=9").refused(
        "fitness=calm mutation=jolt"
    )


def test_a_failed_file_can_be_mended_and_its_run_goes_on(flappy):
    fragile = "calls = []\ndef calm(outcome):\n    calls.append(1)\n"
    fragile += "    return outcome.steps + 1 // (len(calls) != 3 or len(outcome.steps) < 24)\n"
    Path("lab/fitness/calm.py").write_text(fragile)
    result = flappy("train", "-cd", "lab", *SMALL, "fitness=calm", "generations=5")
    result.refused("lab/fitness/calm.py:4", "ZeroDivisionError")
    forget()
    Path("lab/fitness/calm.py").write_text(FILES["fitness/calm.py"])
    again = flappy(*shlex.split(result.out.split("Resume:")[1])[1:])
    assert "from generation 2" in again.out and "has been edited" in again.err and not again.status


def test_a_model_and_a_strategy_from_files_take_settings(flappy, train):
    Path("lab/model/wide.yaml").write_text("defaults: [own]\nkwargs: {units: 3}\n")
    job = ["-cd", "lab", "model=wide", "algo=lottery", "algo.kwargs.scale=2"]
    run, whole = train("run", *job), train("whole", *job, "generations=6")
    summary = json.loads((run / "summary.json").read_text())
    assert (summary["model"], summary["algo"], summary["parameters"]) == ("wide", "lottery", 22)
    forget()
    flappy("evaluate", run).refused("--model-module")
    assert "Plotted but" in flappy("compare", run, "--plot", "a.png").err and Path("a.png").exists()
    result = flappy("evaluate", run, "--json", "--model-module", "lab/model/wide.py")
    assert json.loads(result.out) == summary["test"]
    assert flappy("replay", run, "--flock", "--model-module", "lab/model/wide.py").status == 0
    assert flappy("train", "resume=run", *job, "generations=6").status == 0
    assert ending(run) == ending(whole)


@pytest.mark.parametrize(
    ("job", "named"),
    [("mutation=jolt algo=es", "no genetic"),
     ("mutation=jolt algo.mutation.gene_rate=1", "takes its place"),
     ("mutation=gone", "DIR/mutation/NAME.py"), ("model=wide normalise=true", "normalise"),
     ("algo=lottery", "scale"), ("fitness=two", "one function")],
)  # fmt: skip
def test_a_part_that_cannot_act_is_refused(flappy, job, named):
    Path("lab/fitness/two.py").write_text("def a(o): pass\ndef b(o): pass\n")
    flappy("train", "-cd", "lab", *job.split()).refused(named)
    assert not Path("outputs").exists()


def test_a_strategy_whose_state_cannot_be_saved_trains_but_does_not_resume():
    class Wrapper(Climber):
        def __init__(self, search):
            super().__init__(search)
            self.library = nn.Linear(2, 2)

    api.train(api.configure(**JOB, algo=Wrapper), "run")
    with pytest.raises(api.BadInput, match=r"library.*state_dict"):
        api.resume("run", generations=9)


class Decaying:
    def __init__(self):
        self.sigma = 3.0

    def __call__(self, genomes):
        self.sigma *= 0.5
        return genomes + self.sigma * torch.randn_like(genomes)


class SavedDecaying(Decaying):
    def state_dict(self):
        return {"sigma": self.sigma}

    def load_state_dict(self, state):
        self.sigma = state["sigma"]


def viewing(zeros):
    class Viewing:
        def __init__(self, search):
            self.mean, self.notes = zeros(search.size), []
            self.biases, self.same_notes = self.mean[-1:], self.notes

        def ask(self):
            return torch.as_tensor(self.mean) + torch.randn(24, 57) / (1 + len(self.same_notes))

        def tell(self, fitness):
            self.biases -= 1
            self.notes.append(1)

    return lambda: Viewing


def with_a_generator():
    generator = np.random.default_rng(0)
    return lambda genomes: genomes.numpy() + generator.normal(size=genomes.shape)


def with_a_class_attribute():
    class Shrinking(Climber):
        scale = 1

        def ask(self):
            Shrinking.scale /= 2
            return self.scale * super().ask()

    return Shrinking


@pytest.mark.parametrize(
    ("kind", "make", "exact"),
    [("mutation", SavedDecaying, True), ("mutation", Decaying, False),
     ("algo", viewing(torch.zeros), True), ("algo", viewing(np.zeros), True),
     ("algo", with_a_class_attribute, False), ("mutation", with_a_generator, False)],
)  # fmt: skip
def test_a_resume_is_exact_or_says_that_it_may_not_be(kind, make, exact):
    api.train(api.configure(**JOB, **{kind: make()}), "whole")
    api.train(api.configure(**JOB | {"generations": 3}, **{kind: make()}), "split")
    forget()
    with warnings.catch_warnings(action="always", category=Notice, record=True) as notes:
        api.resume("split", generations=6, **{kind: make()})
    assert (ending(Path("split"))[0] == ending(Path("whole"))[0]) == exact
    assert [
        f"your {kind} keeps values" in str(note.message)
        for note in notes
        if note.category is Notice
    ] == [True] * (not exact)


def test_a_games_file_imports_its_own_neighbours():
    for folder, goal in (("one", 1), ("two", -1)):
        write_game(
            "walk",
            "    from helper import GOAL\n" + WALK.replace("= 1  #", "= GOAL  #"),
            folder=folder,
        )
        Path(folder, "game/helper.py").write_text(f"GOAL = {goal}")
        assert api.configure(folder, game="walk").game.goal == goal


@pytest.mark.parametrize("model", [PARTS["model"], Remembering])
def test_any_module_plays_alike_on_both_engines_and_comes_back_as_itself(model):
    settings, courses = api.configure(**JOB, model=model), Courses.test(2)
    birds = random_population(settings.network, 12, scale=1)
    fused, tensor = (play(settings.game, birds, e, courses, 60) for e in ("fused", "tensor"))
    assert agreement(fused, tensor) > 0.95 and len(fused.steps.unique()) > 1
    champion = api.train(settings, "run")
    forget()
    loaded, stored = api.load_champion("run", model=model)
    assert type(loaded) is type(champion) is (model if isinstance(model, type) else type(model))
    assert api.evaluate(loaded, stored) == api.evaluate(champion, settings)


def test_another_module_with_the_same_weights_is_not_taken_for_the_configs():
    tanh, relu = (nn.Sequential(nn.Linear(5, 2), f(), nn.Linear(2, 1)) for f in (nn.Tanh, nn.ReLU))
    with pytest.raises(api.BadInput, match="something else"):
        api.evaluate(relu, api.configure(model=tanh))


def test_a_strategy_may_take_the_outcome_and_add_columns_to_the_history(tmp_path):
    class Counting:
        def __init__(self, search):
            self.size, self.told = (search.population_size, search.size), 0

        def ask(self):
            return torch.randn(self.size)

        def tell(self, fitness, outcome):
            self.told += 1
            self.history_columns = {"all_steps": outcome.steps.sum()}
            if self.told > 2:
                self.history_columns["late"] = self.told

    settings = {"population_size": 6, "max_steps": 30, "drills.kept": 0, "gif_seconds": 0}
    api.train(api.configure(algo=Counting, generations=3, **settings), run=tmp_path)
    api.resume(tmp_path, generations=4)
    history = api.history(tmp_path)
    assert history["all_steps"].tolist() == history["live_steps"].tolist()
    assert str(history["late"].tolist()) == "[nan, nan, 3.0, 4.0]"


@pytest.mark.parametrize("name", ["mean", "seconds", "=cmd()", "a,b", "Upper"])
def test_a_column_that_the_history_cant_hold_is_refused(name):
    class Naming:
        def __init__(self, search):
            self.size, self.history_columns = (search.population_size, search.size), {name: 1}

        def ask(self):
            return torch.zeros(self.size)

        def tell(self, fitness):
            pass

    with pytest.raises(api.BadInput, match="history_columns has"):
        api.train(api.configure(algo=Naming, generations=1, population_size=2))
