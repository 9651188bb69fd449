"""`flappy evaluate`"""

import json

from flappy.analysis import evaluation
from flappy.cli.hints import command
from flappy.cli.players import Request
from flappy.view import results
from flappy.view.text import counted, say


def evaluate(
    request: Request, episodes: int | None, seed: int, as_json: bool, forensics: bool
) -> None:
    player = request.player()
    config, engine = player.config, player.engine(quiet=as_json)
    episodes = episodes or config.test_episodes
    if not as_json:
        say(
            f"{player.name} on {config.game.name}: {counted(episodes, 'test course')} from seed "
            f"{seed}, {engine.name} engine on {engine.device.type}"
        )
    result = evaluation.evaluate(engine, player.policy, episodes, config.max_steps, seed)
    if as_json:
        print(json.dumps(result.summary() | (result.forensics() if forensics else {})))
        return
    for line in results.forensics(result, config.max_steps):
        say(line)
    if not result.outcome.survived.all():
        worst = result.worst_seed()
        arguments = [*request.arguments(player), "--seed", worst, "--last", 30]
        say(f"The worst game is seed {worst}:  {command('flappy', 'replay', *arguments)}")
