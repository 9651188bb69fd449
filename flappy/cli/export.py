"""`flappy export`"""

from flappy.analysis.evaluation import evaluate
from flappy.cli.hints import announcing_compilation
from flappy.engines import make_engine
from flappy.errors import BadInput
from flappy.games.courses import Courses
from flappy.games.snake import neurosnake
from flappy.runs import archive, checkpoints, folder, recordings
from flappy.view.text import say

_GAMES = 20  # neurosnake also keeps the best of 20


def export(run: str | None, output: str) -> None:
    path, place = folder.find_champion(run), folder.expand(output)
    config, champion = checkpoints.load_champion(path)
    try:
        brain = neurosnake.write_brain(config.game, champion.network, champion.genomes[0])
    except BadInput as reason:
        raise BadInput(f"{path} can't go to neurosnake: {reason}") from None
    for name in (neurosnake.BRAIN, neurosnake.GAME):
        if (place / name).exists():
            raise BadInput(f"{place / name} exists already: choose another --output")

    game = neurosnake.RULES  # whatever board it was trained on
    with announcing_compilation():
        engine = make_engine(game, champion)
        scores = evaluate(engine, champion, _GAMES, game.default_max_steps).outcome.score[0]
        seed = int(scores.argmax())
        trace = engine.trace(champion, Courses.test(1, seed), game.default_max_steps)
        folder.make(place)
        recordings.save(recordings.Recording.of(game, seed, [], trace), place / neurosnake.GAME)
    archive.save(brain, place / neurosnake.BRAIN)
    say(f"Brain:  {place / neurosnake.BRAIN}")
    say(
        f"Game:   {place / neurosnake.GAME} (score {scores[seed]}, the best of {_GAMES} test games)"
    )
