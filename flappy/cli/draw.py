"""`flappy draw`"""

from argparse import Namespace

from flappy.analysis import past_champions
from flappy.interop.opening import open_champion
from flappy.render import drawing, figures
from flappy.runs import folder
from flappy.system.text import say


def main(given: Namespace) -> None:
    figures.check_destination(output := folder.expand(given.output), drawing.MARK)
    config, champion, path = open_champion(given.run, check_rules=False)
    genome = champion.genomes[0]
    if given.generation:
        genome = past_champions.at_generation(path, given.generation).genome
    figures.save(drawing.draw(config, genome), output, drawing.MARK)
    say(f"Wrote {given.output} (from {path})")
