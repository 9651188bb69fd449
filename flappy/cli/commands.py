"""The commands' arguments and help."""

from typing import Annotated

import typer

app = typer.Typer(add_completion=False, help="Evolve networks that play Flappy Bird.")

Run = Annotated[
    str | None, typer.Argument(help="A run folder or a checkpoint; by default, the newest run.")
]
Seed = Annotated[int | None, typer.Option(min=0, max=2**60, help="The first test course: 0.")]
MaxSteps = Annotated[
    int | None, typer.Option(min=1, max=10**9, help="A game's step limit; by default, the run's.")
]
Pilot = Annotated[str | None, typer.Option(help="tracker, eased or planner, in place of a RUN.")]
GameName = Annotated[
    str | None, typer.Option(help="For --pilot: flappy (default), flappy_pixel or flappy_trees.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", help="Change a rule (game.gap=5), or the engine, device or threads."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


@app.command()
def train() -> None:
    """Train a population. Takes Hydra overrides, such as model=conv."""
    # Listed for --help only: its arguments are Hydra's, so `run` passes them on unparsed.


@app.command()
def evaluate(
    run: Run = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="How many games; by default, the run's.")
    ] = None,
    max_steps: MaxSteps = None,
    seed: Seed = None,
    changes: Changes = None,
    pilot: Pilot = None,
    game: GameName = None,
    as_json: Json = False,
    forensics: Annotated[
        bool, typer.Option("--forensics", help="Like --json, with the forensics added.")
    ] = False,
) -> None:
    """Score a champion or a pilot on test courses, and examine its deaths."""
    from flappy.cli.evaluate import evaluate
    from flappy.cli.players import Request

    request = Request(run, pilot, game, changes or [], max_steps)
    evaluate(request, episodes, seed or 0, as_json or forensics, forensics)


@app.command()
def replay(
    run: Annotated[
        str | None,
        typer.Argument(help="A run folder, checkpoint or recording; by default, the newest run."),
    ] = None,
    seed: Seed = None,
    games: Annotated[int, typer.Option(min=1, max=10**6, help="How many games in a row.")] = 1,
    last: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Show only this many final steps, and list them."),
    ] = None,
    max_steps: MaxSteps = None,
    changes: Changes = None,
    pilot: Pilot = None,
    game: GameName = None,
    record: Annotated[
        str | None, typer.Option(help="Write the game to this .json file, and exit.")
    ] = None,
) -> None:
    """Watch a champion, a pilot or a recording in the terminal."""
    from flappy.cli.players import Request
    from flappy.cli.replay import replay

    replay(Request(run, pilot, game, changes or [], max_steps), seed, games, last, record)


@app.command()
def prove(
    run: Run = None,
    max_states: Annotated[
        int | None,
        typer.Option(min=1, max=10**12, help="The budget; by default, the run's: a billion."),
    ] = None,
    changes: Changes = None,
    record: Annotated[
        str | None, typer.Option(help="Where a killing course goes; by default, beside RUN.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Prove that a champion survives every possible course, or find one that kills it."""
    from flappy.cli.players import Request
    from flappy.cli.prove import prove

    return prove(Request(run, changes=changes or []), max_states, record, as_json)
