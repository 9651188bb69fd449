"""Imitation. The decisions in these tests are made by bots: the pilots."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT, config, ending, load, random_population

from flappy.engines import make_engine
from flappy.games import Courses
from flappy.interop import decisions
from flappy.interop.recorder import record_decisions
from flappy.networks import Pilot, Population
from flappy.training.objectives.imitation import matches, split
from flappy.training.objectives.quiz import Quiz, Rows

RECORDED = ROOT.parent / "shared/data/trex"
TINY = ["experiment=trex_imitation", "population_size=60", "generations=5"]
HEADER = "game,speed,distance,width,height,altitude,jump"


@functools.cache
def bot_text():
    game, pilot = config("game=trex").game, Pilot("timer")
    trace = make_engine(game, pilot).trace(pilot, Courses.test(4, 10**6), 3200, every=1)
    return decisions.text(game, record_decisions(game, trace)).decode()


def table():
    return [line.split(",") for line in bot_text().splitlines()]


def saved(rows, separator=",", end="\n"):
    return end.join(separator.join(row) for row in rows) + end


def read(text):
    Path("d.csv").write_bytes(text.encode())
    return decisions.read(Path("d.csv"), config("game=trex").game)


def counted(rows, players, engine):
    quiz = Quiz.of(rows, torch.device("cpu"))
    return matches(make_engine(quiz, players, engine, "cpu"), players)


def imitate(train, name, text, *more):
    Path(f"{name}.csv").write_bytes(text.encode())
    return train(name, *TINY, f"data={name}.csv", *more)


@pytest.mark.skipif(not RECORDED.exists(), reason="needs the author's data, which is theirs")
@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_the_published_weights_match_2981_recorded_decisions(engine):
    settings = config("experiment=trex_imitation", "data=x")
    weights = json.loads((RECORDED / "published_weights.json").read_text())
    units = torch.tensor(settings.game.observation_units)
    parts = [torch.tensor(values) for values in weights.values()]
    genome = torch.cat([(parts[0] * units).flatten(), parts[1], parts[2], parts[3][None]])
    author = Population(settings.network, genome[None])
    parts = split(decisions.read(RECORDED / "decisions.csv", settings.game), units.numpy())
    assert [len(rows.pressed) for rows in parts] == [2575, 628]
    assert sum(counted(rows, author, engine).sum() for rows in parts) == 2981


@pytest.mark.parametrize("hidden", ["[5]", "[6,6,6,6,6]", "[]"])
def test_both_engines_count_as_each_network_does(hidden):
    settings = config("game=trex", f"model.hidden={hidden}")
    dinos, generator = random_population(settings.network, 70, 1), torch.Generator().manual_seed(0)
    rows = Rows(torch.randn(300, 5, generator=generator), torch.arange(300) % 3 == 0)
    right = [
        (settings.network.plain(g)(rows.seen)[:, 0] > 0) == rows.pressed for g in dinos.genomes
    ]
    for engine in ("fused", "tensor"):
        found = counted(rows, dinos, engine)
        assert torch.equal(found.sum(1), torch.stack(right).sum(1))


def test_record_imitate_and_go_on_in_self_play(flappy):
    who = ["--pilot", "timer", "--game", "trex", "--max-steps", 4000]
    assert "from seed 1000000" in flappy("evaluate", *who, "--decisions", "bot.csv").out
    made = decisions.read(Path("bot.csv"), config("game=trex").game)
    assert 0.08 < made.pressed.mean() < 0.2 and made.game.max() == 7

    job = ["experiment=trex_imitation", "data=bot.csv", "max_steps=4000", "test_episodes=100"]
    out = flappy("train", *job, "generations=120", "gif_seconds=0", "hydra.run.dir=copy").out
    summary = json.loads(Path("copy/summary.json").read_text())
    assert list(summary["imitation"]) == ["train", "held_out"]
    assert summary["imitation"]["held_out"] > 0.95 and summary["test"]["survival"] > 0.8
    assert "Held out" in out and "never to jump gets" in out and "caught" in out

    flappy(
        "train",
        "init_from=copy",
        "generations=1",
        "max_steps=4000",
        "validation_episodes=64",
        "hydra.run.dir=more",
    )
    more = load("more/champion.pt")
    assert more["config"]["data"] is None and more["validation"]["survival"] > 0.8
    flappy("evaluate", *who, "--max-steps", 300, "--decisions", "bot.csv").refused("exists")


def test_a_bird_learns_from_the_planner(flappy):
    who = ["--pilot", "planner", "--game", "flappy_trees", "--max-steps", 1200]
    flappy("evaluate", *who, "--decisions", "bot.csv")
    header = "game,offset,speed,distance,next_drop,y,in_pipe,flap"
    assert Path("bot.csv").read_text().splitlines()[0] == header
    job = ["experiment=imitation", "game=flappy_trees", "data=bot.csv", "test_episodes=50"]
    flappy("train", *job, "generations=40", "population_size=300", "hydra.run.dir=copy")
    assert json.loads(Path("copy/summary.json").read_text())["test"]["mean"] > 50


def test_held_out_games_play_no_part_in_choosing_the_champion(train):
    flipped = [[*row[:-1], str(1 - int(row[-1]))] if row[0] == "4" else row for row in table()]
    runs = imitate(train, "a", bot_text()), imitate(train, "b", saved(flipped))
    assert ending(runs[0])[:2] == ending(runs[1])[:2]
    a, b = (json.loads((run / "summary.json").read_text())["imitation"] for run in runs)
    assert a["train"] == b["train"] and a["held_out"] == pytest.approx(1 - b["held_out"])


def test_the_last_quarter_of_the_rows_is_held_out_with_one_game_or_no_such_column(flappy):
    for rows in ([row[1:] for row in table()[:101]], table()[:101]):
        train, held_out = split(read(saved(rows)), (1,) * 5)
        assert (len(train.seen), len(held_out.seen)) == (75, 25)


def test_doing_nothing_does_not_win_when_every_frame_is_logged(train):
    idle = [row for row in table()[1:] if row[-1] == "0"]
    run = imitate(
        train, "a", saved(table() + [["1", *row[1:]] for row in idle] * 10), "generations=1"
    )
    assert load(run / "champion.pt")["validation"]["score"] < 0.97
    assert float((run / "history.csv").read_text().splitlines()[1].split(",")[1]) > 0.97


def test_a_resumed_run_needs_no_file_and_ends_as_an_unbroken_one(flappy, train):
    whole, parts = (
        imitate(train, "whole", bot_text()),
        imitate(train, "parts", bot_text(), "generations=2"),
    )
    Path("parts.csv").unlink()
    assert flappy("train", f"resume={parts}", "generations=5").status == 0
    assert ending(whole)[:2] == ending(parts)[:2]


def truths(rows):
    words = {"0": "FALSE", "1": "TRUE"}
    return [[*row[:5], *(words.get(cell, cell) for cell in row[5:])] for row in rows]


VARIANTS = {
    "BOM and CRLF": lambda rows: "\ufeff" + saved(rows, end="\r\n"),
    "CR": lambda rows: saved(rows, end="\r"),
    "semicolons": lambda rows: saved(rows, ";").replace(".", ","),
    "quoted decimal commas": lambda rows: saved(
        [[f'"{c.replace(".", ",")}"' for c in r] for r in rows]
    ),
    "tabs": lambda rows: saved(rows, "\t"),
    "spaces": lambda rows: saved(rows, " , "),
    "letter case": lambda rows: saved(rows).upper(),
    "column order": lambda rows: saved([row[::-1] for row in rows]),
    "extra columns": lambda rows: saved(
        [["", *row, '"a, b\nc"' * (i > 0)] for i, row in enumerate(rows)]
    ),
    "empty rows": lambda rows: saved([line for row in rows for line in ([], row, [""] * 7)]),
    "a title": lambda rows: 'My "speed" games; jump, 2024\n\n' + saved(rows),
    "TRUE and FALSE": lambda rows: saved(truths(rows)),
    "two files joined": lambda rows: saved(rows[:9] + rows[:1] + rows[9:]),
    "no last line end": lambda rows: saved(rows).strip(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_reads_the_same_however_it_was_saved_and_takes_more_games(flappy, variant):
    clean, game = read(bot_text()), config("game=trex").game
    for ours, theirs in zip(clean, read(VARIANTS[variant](table())), strict=True):
        assert np.array_equal(ours, theirs)
    decisions.append(Path("d.csv"), game, clean)
    both = decisions.read(Path("d.csv"), game)
    assert np.array_equal(both.seen, np.concatenate([clean.seen] * 2)) and both.game.max() == 7


def test_the_champion_is_the_same_too(train):
    messy = "\ufeffTitle\r\n" + saved([row[::-1] for row in truths(table())], ";", "\r\n").replace(
        ".", ","
    )
    assert ending(imitate(train, "a", bot_text()))[:2] == ending(imitate(train, "b", messy))[:2]


GOOD = "1,6.5,100,17,35,0,1\n1,6.5,300,17,35,0,0\n"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (HEADER.replace("width", "breadth") + "\n" + GOOD, ["no column named width"]),
        (f"{HEADER}\n{GOOD}1,6.5,far,17,35,0,0\n", ["distance", "row 4", "far"]),
        (f"title\n\n{HEADER}\n{GOOD}\n1,nan,1,17,35,0,0\n", ["speed", "row 7"]),
        (f"{HEADER}\n{GOOD}1,TRUE,1,17,35,0,0\n", ["speed", "row 4"]),
        (f"{HEADER}\n{GOOD}1,6.5,100,17,,0,0\n", ["height", "row 4", "empty"]),
        (f"{HEADER}\n{GOOD},6.5,100,17,35,0,0\n", ["game", "row 4", "empty"]),
        (f"{HEADER}\n{GOOD}1,6.5,10", ["width", "row 4", "empty"]),
        (f"{HEADER}\n{GOOD}1,6.5,100,17,35,0,2\n", ["jump", "row 4"]),
        (f"{HEADER}\n{GOOD}1,6,5,100,17,35,0,1\n", ["row 4", "8 cells"]),
        (f'{HEADER}\n{GOOD}1,"6.5,100,17,35,0,1\n{GOOD}', ["row 4"]),
        (f'{HEADER}\n{GOOD}1,"1,200",100,17,35,0,1\n', ["speed", "row 2", "row 4"]),
        (f"{HEADER}\n{GOOD}1,6008,100,17,35,0,1\n", ["speed", "row 4", "decimal point"]),
        (f"{HEADER},jump\n{GOOD}", ["jump", "twice"]),
        (f"{HEADER}\n\n", ["no rows", "speed"]),
        ("", ["header", "speed"]),
        (f"{HEADER}\n" + GOOD.replace(",1\n", ",0\n"), ["jump is 0 in every row"]),
        (f"{HEADER}\n1,6,1,1,1,0,0\n2,6,1,1,1,0,1\n", ["jump is 0", "held-out"]),
    ],
)
def test_a_bad_file_gets_one_line_and_no_run(flappy, text, named):
    Path("bad.csv").write_text(text)
    flappy("train", *TINY, "data=bad.csv").refused("bad.csv", *named)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("experiment=trex_imitation", "data=FILE"),
        ("experiment=trex_imitation data=gone.csv", "no such file"),
        ("game=snake data=x.csv", "one key"),
        ("model=conv data=x.csv", "game.observation"),
        ("data=x.csv until_proved=true", "until_proved"),
    ],
)
def test_what_cannot_be_imitated_is_refused(flappy, arguments, named):
    flappy("train", *arguments.split()).refused(named)
