"""`flappy report`"""

from argparse import Namespace

from flappy.cli.shell import announcing_compilation
from flappy.render.page.document import report
from flappy.render.progress import showing_progress
from flappy.system.text import say
from flappy.training.loop import stored_flock


def main(given: Namespace) -> None:
    with announcing_compilation(), showing_progress() as progress:
        page = report(given.runs, given.output, given.episodes, stored_flock, progress)
    say(f"Wrote {given.output} ({len(page.html) / 1000:,.0f} kB). Open it in a browser.")
