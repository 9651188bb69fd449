"""`flappy evaluate`"""

import json
from argparse import Namespace
from pathlib import Path

from flappy.analysis import evaluation
from flappy.cli.players import chosen_player
from flappy.cli.shell import command
from flappy.config.schema import RANDOM
from flappy.engines import Engine
from flappy.errors import BadInput
from flappy.games import wording
from flappy.interop import decisions
from flappy.interop.recorder import record_decisions
from flappy.networks import Policy, Population
from flappy.render import results
from flappy.render.progress import showing_progress
from flappy.runs import folder
from flappy.system import files
from flappy.system.text import counted, say

# A network that imitates these games must not be tested on them, and no test reaches this far.
_DECISIONS_SEED, _DECISIONS_GAMES = 1_000_000, 8
_MOST_RECORDED = 10_000_000  # steps


def main(given: Namespace) -> None:
    player, episodes, seed = chosen_player(given), given.episodes, given.seed
    if isinstance(player.policy, Population):
        player = player._replace(policy=player.config.tested(player.policy.genomes))
    as_json, decisions_file = given.json or given.forensics, given.decisions
    if decisions_file is not None:
        decisions.columns(player.config.game)
        episodes, seed = episodes or _DECISIONS_GAMES, _DECISIONS_SEED if seed is None else seed
    steps = None if episodes else player.config.test_steps
    config, episodes, seed = player.config, episodes or player.config.test_episodes, seed or 0
    engine = player.engine(as_json, episodes)
    with showing_progress() as progress:
        result = evaluation.evaluate(
            engine, player.policy, episodes, config.max_steps, seed, progress, steps
        )
    if not as_json:
        who = player.path or f"The {given.pilot} pilot"
        who = f"An elite of {player.path.parent}" if given.cell and player.path else who
        say(
            f"{who} on {config.game.name}: "
            f"{counted(len(result.courses), 'test course')} from seed {seed}, "
            f"{engine.name} engine on {engine.device.type}"
        )
    if decisions_file is not None:
        rows = _write_decisions(folder.expand(decisions_file), engine, player.policy, result)
        if not as_json:
            say(f"Wrote {counted(rows, 'decision')} to {decisions_file}")
    if as_json:
        print(json.dumps(result.summary() | (result.forensics() if given.forensics else {})))
        return
    for line in results.forensics(result, config.max_steps):
        say(line)
    if not result.outcome.survived.all() or wording.score_name(config.game) != "score":
        worst = result.worst_seed()
        same = [("--pilot", given.pilot), ("--game", given.game), ("--max-steps", given.max_steps)]
        same.append(("--against", given.against or (RANDOM if config.is_self_play else None)))
        same += [*(("--set", change) for change in given.set), ("--seed", worst), ("--last", 30)]
        arguments: list[object] = [player.path] if player.path else []
        arguments += [word for option in same if option[1] is not None for word in option]
        arguments += [f"--cell={','.join(map(str, given.cell))}"] if given.cell else []
        say()
        say(f"The worst game is seed {worst}:  {command('flappy', 'replay', *arguments)}")


def _write_decisions(
    path: Path, engine: Engine, policy: Policy, result: evaluation.Evaluation
) -> int:
    steps = result.outcome.steps
    if steps.sum() > _MOST_RECORDED:
        raise BadInput(
            f"--decisions takes at most {_MOST_RECORDED:,} steps, and these games have "
            f"{int(steps.sum()):,}: lower --episodes or --max-steps"
        )
    made = record_decisions(
        engine.game, engine.trace(policy, result.courses, int(steps.max()), every=1)
    )
    content = decisions.text(engine.game, made)
    if path.exists() and (not path.is_file() or path.read_bytes() not in (b"", content)):
        raise BadInput(f"{path} exists, and may be someone's recorded play; choose another name")
    files.write(path, content)
    return len(made.pressed)
