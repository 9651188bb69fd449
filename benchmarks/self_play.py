"""How well self-play has learnt, by opponents that it has never met.

Run: python -m benchmarks.self_play RUN ... [--published FILE.json]

A run of volley plays in the real slimevolleygym, against its built-in opponent. `--published` adds
a network of tanh layers, as {"layers": [{"weight": ..., "bias": ...}]}. A run of Connect Four plays
a random player, and one that looks a move ahead.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks import slimevolleygym_peer
from benchmarks.common import ROOT
from flappy.analysis import ratings
from flappy.analysis.significance import interval
from flappy.config.schema import Config
from flappy.config.sections import network_for
from flappy.engines import make_engine
from flappy.games import Courses, wording
from flappy.games.registry import load_module
from flappy.interop.opening import open_champion
from flappy.networks import Opponent, Population

GAMES = 1000


def in_volley(champion: Population, published: Path | None) -> dict[str, np.ndarray]:
    opponents: dict = {"the built-in opponent": None}
    if published:
        layers = json.loads(published.read_text())["layers"]
        opponents[published.stem] = [(np.array(x["weight"]), np.array(x["bias"])) for x in layers]
    own = slimevolleygym_peer.layers_of(champion.network.plain(champion.genomes[0]).state_dict())
    return {k: slimevolleygym_peer.play([own], v, GAMES)[0, :, 0] for k, v in opponents.items()}


def looking_ahead(config: Config) -> Opponent:
    """It wins if it can, or else stops a win. Otherwise the faint noise chooses its column."""
    network = replace(network_for(config.game, replace(config.model, hidden=())), noise=1e-5)  # type: ignore[call-arg]
    worth = {"own_3_here": 1000.0, "other_3_here": 10.0}
    genome = torch.tensor([*(worth.get(name, 0) for name in config.game.observation_names), 0])
    return Opponent("a player that looks a move ahead", network, genome)


def in_connect_four(config: Config, champion: Population) -> dict[str, np.ndarray]:
    game, leads = replace(config.game, opening=0), {}  # type: ignore[call-arg]
    for opponent in (Opponent.random(config.network), looking_ahead(config)):
        engine = make_engine(game, matches := champion.against(opponent))
        leads[opponent.name] = engine.play(matches, Courses.test(GAMES), 42).score[0].numpy()
    return leads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--published", type=Path)
    options = parser.parse_args()
    load_module(ROOT / "examples/connect_four/game/connect_four.py")
    for run in options.runs:
        config, champion, _ = open_champion(run)
        if config.game.kind == "volley":
            results = in_volley(champion, options.published)
        else:
            results = in_connect_four(config, champion)
        for name, leads in results.items():
            lead, tally = (
                f"{leads.mean():.2f} ± {interval(leads):.2f}",
                wording.tally(ratings.shares(leads)),
            )
            print(f"{run} against {name}: {lead}; {tally}", flush=True)


if __name__ == "__main__":
    main()
