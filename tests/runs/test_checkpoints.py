import json
import math
import random
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from conftest import load

from flappy.errors import BadInput
from flappy.runs import pt_files


class Payload:
    def __reduce__(self):
        return (open, ("ran", "w"))


def edited(edit):
    def damage(path):
        content = load(path)
        edit(content)
        torch.save(content, path)

    return damage


def flip(path, position=None, bit=0):
    data = bytearray(path.read_bytes())
    data[data.index(b"state_dict") if position is None else position] ^= 1 << bit
    path.write_bytes(data)


def compress(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("archive/data.pkl", bytes(10**7))


def weight(value):
    return edited(lambda c: c["state_dict"].update({"0.weight": value}))


DAMAGE = {
    "missing": (Path.unlink, "no such file"),
    "empty": (lambda p: p.write_bytes(b""), "empty"),
    "cut short": (lambda p: p.write_bytes(p.read_bytes()[:2000]), "cut short"),
    "flipped bit": (flip, "damaged"),
    "text": (lambda p: p.write_text("hello"), "not a flappy checkpoint"),
    "zip bomb": (compress, "not a flappy checkpoint"),
    "a tensor": (lambda p: torch.save(torch.ones(3), p), "not a flappy checkpoint"),
    "a state_dict": (lambda p: torch.save({"layer.weight": torch.ones(3)}, p), "not a flappy"),
    "newer": (edited(lambda c: c.update(format=2)), "newer format"),
    "NaN": (weight(torch.full((8, 5), math.nan)), "NaN"),
    "wrong shape": (weight(torch.ones(5, 8)), "shape"),
    "huge view": (weight(torch.ones(1).expand(10**6, 10**6)), "shape"),
    "sparse": (weight(torch.ones(8, 5).to_sparse()), "0.weight"),
    "pickled object": (edited(lambda c: c.update(extra=Payload())), "pickled"),
    "target": (edited(lambda c: c["config"]["model"].update(_target_="this.s")), "_target_"),
    "kind": (edited(lambda c: c["config"]["game"].update(kind="this.s")), "game.kind"),
    "interpolation": (edited(lambda c: c["config"].update(seed="${oc.env:SECRET}")), "seed"),
    "no config": (edited(lambda c: c.update(config=None)), "config"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_checkpoint_gets_one_line(flappy, train, kind, monkeypatch):
    monkeypatch.setenv("SECRET", "12345")
    damage, cause = DAMAGE[kind]
    run = train("run", "generations=1")
    damage(run / "champion.pt")
    damage(run / "last.pt")
    for command in ("evaluate run", "replay run", "prove run", "train init_from=run"):
        flappy(*command.split()).refused("run/champion.pt", cause)
    flappy("train", "resume=run").refused("run/last.pt", cause)
    assert not Path("ran").exists() and not Path("outputs").exists() and "this" not in sys.modules


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda c: c["strategy"]["population"][3].fill_(math.nan), "NaN"),
        (lambda c: c["strategy"].update(population=torch.ones(3, 57)), "population"),
        (lambda c: c["strategy"].pop("population"), "population"),
        (lambda c: c["totals"].update(generations=-4), "totals.generations"),
        (lambda c: c["validation"].update(score=math.nan), "validation.score"),
        (lambda c: c["objective"].update(validated="x"), "validated"),
    ],
)
def test_a_bad_training_state_is_refused(flappy, train, edit, cause):
    edited(edit)(train("run") / "last.pt")
    flappy("train", "resume=run", "generations=9").refused("last.pt", cause)


def test_text_in_a_checkpoint_stays_text(flappy, train, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    run, trap = train("run"), "${oc.env:SECRET}"

    def plant(content):
        content["config"]["name"] = content["config"]["game"]["name"] = trap
        content.get("events", {}).update(file="../victim", length=0)

    edited(plant)(run / "champion.pt")
    edited(plant)(run / "last.pt")
    Path("victim").write_text("whole")
    commands = ["evaluate run --set game.gap=7", "train resume=run generations=5"]
    for command in [*commands, "train init_from=run generations=1 validation_episodes=9"]:
        result = flappy(*command.split())
        assert result.status == 0 and trap in result.out
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not any(b"hunter2" in path.read_bytes() + bytes(path) for path in files)
    assert Path("victim").read_text() == "whole"


def test_no_flipped_bit_or_cut_changes_a_checkpoint_unnoticed(train, tmp_path):
    whole, path = train("run") / "champion.pt", tmp_path / "bad.pt"
    data, rng = whole.read_bytes(), random.Random(0)

    def content(path):
        loaded = pt_files.load(path)
        return loaded | {"state_dict": {k: v.tolist() for k, v in loaded["state_dict"].items()}}

    expected = content(whole)
    for position in range(len(data)):
        path.write_bytes(data)
        flip(path, position, rng.randrange(8))
        with suppress(BadInput):
            assert content(path) == expected  # the bit was in a date, or in padding
    for length in [*range(0, len(data), 16), *range(len(data) - 100, len(data))]:
        path.write_bytes(data[:length])
        with pytest.raises(BadInput):
            pt_files.load(path)


def test_a_champion_saved_again_with_edited_weights_plays_with_them(flappy, train):
    path = train("run") / "champion.pt"
    edited(lambda c: (c["state_dict"]["2.weight"].zero_(), c["state_dict"]["2.bias"].fill_(-1)))(
        path
    )
    assert json.loads(flappy("evaluate", "run", "--json").out)["deaths"]["floor"] == 20

    data = path.read_bytes()
    flip(path, data.index(load(path)["state_dict"]["0.weight"].numpy().tobytes()))
    flappy("evaluate", "run").refused("damaged")


def test_a_resume_keeps_a_champion_that_the_user_edited(flappy, train):
    path = train("run") / "champion.pt"
    edited(lambda c: c["state_dict"]["2.bias"].add_(1))(path)
    mine = path.read_bytes()
    out = flappy("train", "resume=run", "generations=6").err
    (copy,) = Path("run").glob("champion_edited_*.pt")
    assert copy.read_bytes() == mine != path.read_bytes() and str(copy) in out
