import json
from pathlib import Path

import pytest
import torch
from conftest import config, load
from own_games import WALK, write_game, write_subclass

import flappy as api
from flappy.parsing.plain import dump

BLIND = "def observe(self, state):\n    return super().observe(state) * 0"
MODULE = ["--game-module", "mine/game/sub.py"]


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


def test_a_blind_bird_scores_nothing(flappy):
    job = [*write_subclass("flappy_trees", BLIND), "generations=5", "hydra.run.dir=run"]
    assert not flappy("train", *job, "gif_seconds=0").err
    assert (summary("run")["stop"], summary("run")["engine"]) == ("generations", "fused")
    assert summary("run")["test"]["mean"] < 1
    assert flappy("prove", "run", *MODULE).status == 1


@pytest.mark.parametrize(
    ("game", "method"),
    [
        *((g, m) for g in ("flappy", "snake", "trex") for m in ("reset", "observe", "act", "step")),
        *[("flappy", "gap_top"), ("snake", "_food"), ("trex", "speed"), ("trex", "choosing")],
    ],
)
@pytest.mark.filterwarnings("ignore::flappy.errors.Notice")  # at its list of calls
def test_a_subclass_plays_its_own_method(flappy, game, method):
    body = f"calls = []\ndef {method}(self, *given):\n    self.calls.append(1)\n"
    small = {"game.board_size": 2} if game == "snake" else {}
    write_subclass(game, f"{body}    return super().{method}(*given)")
    settings = api.configure("mine", game="sub", max_steps=20, **small)
    arena = api.Arena(settings)
    settings.game.calls.clear()
    arena.fitness(torch.zeros(2, arena.size))
    assert settings.game.calls
    assert not getattr(settings.game, "survivors_tie", False)


def test_a_subclass_with_its_own_score_or_words_keeps_the_kernel(flappy, train):
    body = """
        def fate(self, cause):
            return "gone"
        def outcome(self, state):
            return replace(super().outcome(state), score=-state.steps)
    """
    run = train("run", *write_subclass("flappy", body))
    assert summary(run)["engine"] == "fused" and summary(run)["test"]["max"] < 0


def test_a_method_replaced_on_our_own_class_is_played(monkeypatch):
    bird = api.train(config())
    monkeypatch.setattr(type(config().game), "act", lambda game, state, logits: 0 * state.steps)
    assert api.evaluate(bird, config())["mean"] == 0


def test_a_registered_kind_and_a_users_file_win_over_ours(flappy, train):
    write_game("snake", WALK.replace('"walk"', '"snake"'))
    run = train("run", "--config-dir", "mine", "game=snake")
    assert load(run / "champion.pt")["config"]["game"]["goal"] == 1
    Path("mine/game/flappy_trees.yaml").write_text("defaults: [flappy_trees]\ngap: 140\n")
    game = api.configure("mine", game="flappy_trees").game
    assert (game.gap, game.width) == (140, 910)


@pytest.mark.parametrize(
    ("body", "edit", "said"),
    [
        (BLIND, (".yaml", "kind: sub"), "`kind: sub`"),
        ("gravity = 2", (".py", "nothing"), "gravity, which belongs in its YAML"),
        ("wind: float", (".py", "@dataclass(frozen=True)"), "@dataclass"),
    ],
)
def test_a_subclass_that_would_be_ignored_is_refused(flappy, body, edit, said):
    job, path = write_subclass("flappy", body), Path("mine/game/sub").with_suffix(edit[0])
    path.write_text(path.read_text().replace(edit[1], ""))
    flappy("train", *job).refused(said)


def test_a_games_fields_are_checked_and_stored(flappy):
    fields = """
        size: tuple[int, int] = (1, 2)
        wind: Fraction = field(default=0, compare=False)
        table: torch.Tensor = None
    """
    write_subclass("flappy", fields)
    settings = api.configure("mine", game="sub", **{"game.wind": 0.1})
    assert settings.game.wind * 10 == 1 and dump(settings)["game"]["wind"] == 0.1
    for size, said in [([5], "game.size has too few"), ([5, 6, 7], "at most 2 items, not .5, 6")]:
        with pytest.raises(api.BadInput, match=said):
            api.configure("mine", game="sub", **{"game.size": size})
