"""`flappy prove`"""

import json
import sys
from argparse import Namespace
from pathlib import Path

from flappy.cli.players import chosen_player
from flappy.cli.shell import announcing_compilation, command
from flappy.engines import make_engine
from flappy.errors import DONE, FOUND_A_DEATH, UNDECIDED, BadInput, Unsupported
from flappy.games import Courses, Game
from flappy.interop import opening
from flappy.networks import Population
from flappy.proofs import Proof, prove
from flappy.render.progress import showing_progress
from flappy.runs import folder, recordings
from flappy.runs.listing import CHAMPION
from flappy.system import interrupts
from flappy.system.text import counted, say


def main(given: Namespace) -> int:
    record, as_json = given.record, given.json
    if others := [change for change in given.set if not change.startswith(("game.", "senses."))]:
        raise BadInput(
            f"--set {others[0]} has no effect: a proof runs the fused engine on one core"
        )
    config, champion, path = chosen_player(given)
    assert isinstance(champion, Population) and path
    budget = given.max_states or config.proof_states
    stem = "" if path.name == CHAMPION else f"{path.stem}_"
    changed = " ".join(given.set)
    stem += "changed_rules_" if changed else ""
    destination = folder.expand(record) if record else path.with_name(f"{stem}killing_course.json")
    if record:
        opening.check_recording_destination(destination)

    try:
        with announcing_compilation(quiet=as_json):
            prove(game := config.game, champion, budget=1)
    except Unsupported as reason:
        raise BadInput(f"{path} can't be proved: {reason}") from None
    if not as_json:
        with_changes = f" with {changed}" if changed else ""
        say(f"Searching every state that {path} can reach in {game.name}{with_changes}.")
    with interrupts.raising(), showing_progress() as progress:
        proof = prove(
            game, champion, budget, lambda n: progress(f"searched {n:,} of {budget:,} states")
        )

    in_its_terms = getattr(game, "course_values", list)
    course = in_its_terms(proof.draws) if proof.immortal is False else None
    saved = course is not None and _record(game, champion, proof, course, destination)
    if as_json:
        print(json.dumps({"immortal": proof.immortal, "states": proof.states, "course": course}))
    elif proof.immortal:
        say(f"Immortal: it survives every course. Searched {counted(proof.states, 'state')}.")
        say(
            f"Each action was followed wherever a logit was within {proof.margin:.2g} of a tie."
            if proof.margin
            else "That holds for the fused engine on this machine; others may round differently."
        )
    elif proof.immortal is None:
        say(f"Undecided after {counted(proof.states, 'state')}: {proof.reason}.")
    else:
        say(f"Mortal: it dies at step {proof.steps:,}, found in {counted(proof.states, 'state')}.")
        say(f"The killing course: {course}")
        if saved:
            say(f"Replay:  {command('flappy', 'replay', destination, '--last', 30)}")
    return {True: DONE, False: FOUND_A_DEATH, None: UNDECIDED}[proof.immortal]


def _record(
    game: Game, champion: Population, proof: Proof, course: list[float], destination: Path
) -> bool:
    """Save the killing course. If that fails, say so and go on, since the verdict still holds."""
    with announcing_compilation(quiet=True):
        engine = make_engine(game, champion, "fused")
    trace = engine.trace(champion, Courses.test(1).scripted([proof.draws]), proof.steps)
    recording = recordings.Recording.of(engine, 0, course, trace)
    try:
        opening.save_recording(recording, destination)
    except BadInput as error:
        say(f"The killing course was not saved: {error}; --record names another file.", sys.stderr)
        return False
    return True
