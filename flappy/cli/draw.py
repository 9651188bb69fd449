"""`flappy draw`"""

from argparse import Namespace

from flappy.interop.opening import open_champion
from flappy.render import drawing, figures
from flappy.runs import folder
from flappy.system.text import say


def main(given: Namespace) -> None:
    figures.check_destination(output := folder.expand(given.output), drawing.MARK)
    config, champion, path = open_champion(given.run, check_rules=False)
    figure = drawing.of_a_run(
        config, champion.genomes[0], path, given.generation, given.cell, given.network
    )
    figures.save(figure, output, drawing.MARK)
    say(f"Wrote {given.output} (from {path.parent if config.archive.measures else path})")
