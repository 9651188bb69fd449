"""`flappy export`"""

from argparse import Namespace

from flappy.analysis.evaluation import evaluate
from flappy.cli.shell import announcing_compilation
from flappy.engines import make_engine
from flappy.errors import BadInput
from flappy.games import Courses
from flappy.interop import neurosnake, onnx, opening
from flappy.runs import folder, pt_files, recordings
from flappy.system.text import say

_GAMES = 20  # neurosnake also keeps the best of 20


def main(given: Namespace) -> None:
    (_to_onnx if given.to == "onnx" else _to_neurosnake)(given)


def _to_onnx(given: Namespace) -> None:
    config, champion, path = opening.open_champion(given.run, check_rules=False)
    shapes = onnx.write(config, champion.genomes[0], folder.expand(given.output))
    say(f"Wrote {given.output} (from {path})")
    for name, shape in shapes.items():
        say(f"  {name}: {'bool' if name == 'legal' else 'float32'} [{', '.join(map(str, shape))}]")
    say(f"To play: {onnx.rule(config.game)}.")


def _to_neurosnake(given: Namespace) -> None:
    (config, champion, path), place = opening.open_champion(given.run), folder.expand(given.output)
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
        opening.save_recording(
            recordings.Recording.of(engine, seed, [], trace), place / neurosnake.GAME
        )
    pt_files.save(brain, place / neurosnake.BRAIN)
    say(f"Brain:  {place / neurosnake.BRAIN} (from {path})")
    say(
        f"Game:   {place / neurosnake.GAME} (score {scores[seed]}, the best of {_GAMES} test games)"
    )
