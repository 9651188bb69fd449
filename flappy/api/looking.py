"""Looking at runs. What these return shows by itself at the end of a notebook's cell."""

import base64
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from torch import nn

from flappy.analysis import comparison, past_champions
from flappy.analysis.archives import Elites
from flappy.analysis.comparison import Row, Table, TestSet
from flappy.analysis.playback import Replay
from flappy.analysis.studies import find_runs, studies
from flappy.api.champions import Place, TestSeed, champion_of, facing
from flappy.config.schema import Config
from flappy.engines import make_engine
from flappy.engines.function_engine import FunctionEngine
from flappy.errors import BadInput, notify
from flappy.games import Courses, StepLimit
from flappy.parsing.checked import parse
from flappy.parsing.plain import dump
from flappy.render import curves as plots
from flappy.render import drawing, figures, gif, rankings, results
from flappy.render.figures import Figure
from flappy.render.page import document
from flappy.render.page.document import Page
from flappy.runs import folder
from flappy.runs import history as stored_history
from flappy.system import files
from flappy.system.torch_state import standard_torch
from flappy.training.loop import stored_flock
from flappy.workers.pool import closing_workers

Labels = Mapping[Any, str] | None
TestEpisodes = Annotated[int, Field(ge=2, le=10**6)]


def history(run: Place | None = None) -> dict[str, np.ndarray]:
    """Return the columns of a run's history.csv by name; by default, of the newest run.

    It adds `steps` and `seconds`, which are the totals so far.
    """

    place = folder.find_champion(None if run is None else os.fspath(run)).parent
    if (
        not (place / stored_history.FILE).exists()
        or not folder.find(os.fspath(run or place)).exists()
    ):
        raise BadInput(f"{run or place} is no run with a {stored_history.FILE}")
    return stored_history.read(place)


@standard_torch()
def curves(
    *runs: Place,
    x: str = "generations",
    y: str = "champion",
    group: bool = True,
    labels: Labels = None,
    title: str | None = None,
    output: Place | None = None,
) -> Figure:
    """Plot the learning curves of runs, or of folders of runs, as a matplotlib figure.

    `x` is generations, steps or seconds, and `y` is champion, mean, coverage or qd_score. With
    `group`, runs that differ only in their seed make one line. `labels` maps a line's name, or its
    folder, to a new name. `output` is a .png, .svg or .pdf file to save it in.
    """

    found, unplayable = find_runs([os.fspath(run) for run in runs])
    for path in unplayable.keys() - {str(run.path) for run in found}:
        notify(f"passed over {path}: {unplayable[path]}")
    figure = plots.plot(studies(found, group, _by_name(labels)), x, y, title)
    return _saved(figure, output, plots.MARK)


@standard_torch()
def draw(
    champion: Place | nn.Module | None = None,
    config: Config | None = None,
    *,
    generation: int | None = None,
    network: bool = False,
    output: Place | None = None,
) -> Figure:
    """Draw the network of a run's champion, or of a module with its `config`, as a figure.

    For a run with an archive, draw its heat map, unless `network` or `generation` is given.
    """

    config, genome, path = champion_of(champion, config, generation)
    if path and generation is None:
        return _saved(
            drawing.of_a_run(config, genome, path, None, None, network), output, drawing.MARK
        )
    return _saved(drawing.draw(config, genome), output, drawing.MARK)


@standard_torch()
def archive(run: Place | None = None) -> Elites:
    """Return a run's archive; by default, the newest run's.

    It has `measures` [N, M], `fitness` [N], `coverage`, `qd_score`, `module(i)` for elite number i,
    and `at(measures)`, which gives that number for a cell.
    """

    return Elites.beside(folder.find_champion(None if run is None else os.fspath(run)))


@dataclass(frozen=True, repr=False)
class Animation:
    gif: bytes
    ending: str

    def __repr__(self) -> str:
        return self.ending

    def _repr_html_(self) -> str | None:
        if not self.gif:
            return None
        return f'<img src="data:image/gif;base64,{base64.b64encode(self.gif).decode()}">'


@closing_workers()
@standard_torch()
def replay(
    champion: Place | nn.Module | None = None,
    config: Config | None = None,
    *,
    seed: int = 0,
    seconds: float = 10,
    generation: int | None = None,
    milestones: bool = False,
    against: Place | nn.Module | None = None,
    output: Place | None = None,
) -> Animation:
    """Film a run's champion, or a module with its `config`, on the test course `seed`.

    `generation` shows an earlier champion, and `milestones` three side by side. `output` is a .gif
    file to save it in. `against` is as in `evaluate`.
    """

    if output is not None:
        files.check_destination(folder.expand(os.fspath(output)), ".gif", mark=gif.MARK)
    seconds = parse(Annotated[float, Field(ge=0.1, le=600)], dump(seconds), "seconds")
    course = Courses.test(1, parse(TestSeed, dump(seed), "seed"))
    config, genome, path = champion_of(champion, config, generation)
    player = facing(config, against).players(genome)
    engine = make_engine(
        config.game, player, "tensor" if config.engine == "tensor" else "auto", "cpu"
    )
    if isinstance(engine, FunctionEngine):
        if output or milestones:
            raise BadInput("a Function draws its own pictures, so there is nothing to film")
        return Animation(b"", engine.show(player, course, config.max_steps))
    engine.judge(player, course, config.max_steps)
    games = [Replay(engine, player, course, config.max_steps, f"seed {seed}")]
    if not milestones:
        content = gif.film(games[0], seconds, 1, gif.MARK)
    elif path and generation is None:
        games = past_champions.replays(past_champions.early_middle_late(path), games[0])
        content = gif.side_by_side(games, seconds, 1, gif.MARK)
    else:
        raise BadInput("milestones=True needs a run folder, and takes no generation")
    if output is not None:
        files.write(folder.expand(os.fspath(output)), content)
    return Animation(content, "\n".join(map(results.ending, games)))


@dataclass(frozen=True, repr=False)
class Comparison:
    tables: Sequence[Table]  # one for each game
    grouped: bool

    @property
    def rows(self) -> list[Row]:
        return [row for table in self.tables for row in table.rows]

    def __repr__(self) -> str:
        rankings.show(self.tables, self.grouped, text := io.StringIO())
        return text.getvalue()

    def _repr_html_(self) -> str:
        return rankings.as_html(self.tables, self.grouped)


@closing_workers()
@standard_torch()
def compare(
    *runs: Place,
    group: bool = True,
    labels: Labels = None,
    episodes: int = 1000,
    seed: int = 0,
    max_steps: int | None = None,
) -> Comparison:
    """Rank runs, or folders of runs, on the same test courses, as `flappy compare` does.

    For two groups, it also says how sure their difference is.
    """

    tests = TestSet(
        parse(TestEpisodes, dump(episodes), "episodes"),
        parse(StepLimit | None, dump(max_steps), "max_steps"),
        parse(TestSeed, dump(seed), "seed"),
    )
    found, unplayable = find_runs([os.fspath(run) for run in runs])
    if not any(run.config for run in found):
        raise BadInput(f"no run to compare: {next(iter(unplayable.values()))}")
    for path, reason in unplayable.items():
        notify(f"passed over {path}: {reason}")
    sorted_out = studies(found, group, _by_name(labels))
    return Comparison(comparison.compare(sorted_out, [], tests, lambda activity: None), group)


@closing_workers()
@standard_torch()
def report(*runs: Place, output: Place | None = None, episodes: int | None = None) -> Page:
    """Make one web page of runs, or of folders of runs, as `flappy report` does.

    By default it is of the newest run. `output` is a .html file to save it in.
    """

    if not all(isinstance(run, Place) for run in runs):
        raise BadInput('report takes run folders; train(config, run="my_run") makes one')
    count = parse(TestEpisodes | None, dump(episodes), "episodes")
    places, file = [os.fspath(run) for run in runs], None if output is None else os.fspath(output)
    return document.report(places, file, count, stored_flock, lambda activity: None)


def _by_name(labels: Labels) -> dict[str, str]:
    return {str(old): str(new) for old, new in (labels or {}).items()}


def _saved(figure: Figure, output: Place | None, mark: str) -> Figure:
    if output is not None:
        figures.check_destination(path := folder.expand(os.fspath(output)), mark)
        figures.save(figure, path, mark)
    return figure
