"""`flappy report`"""

from argparse import Namespace

from flappy.cli.shell import announcing_compilation
from flappy.render.page.contents import contents
from flappy.render.page.document import MARK, document
from flappy.render.progress import showing_progress
from flappy.runs import folder
from flappy.system import files
from flappy.system.text import say
from flappy.training.loop import stored_flock


def main(given: Namespace) -> None:
    files.check_destination(output := folder.expand(given.output), ".html", mark=MARK)
    with announcing_compilation(), showing_progress() as progress:
        page = document(contents(given.runs, given.episodes, stored_flock, progress)).encode()
    files.write(output, page)
    say(f"Wrote {given.output} ({len(page) / 1000:,.0f} kB). Open it in a browser.")
