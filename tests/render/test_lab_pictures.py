"""Drawings, milestones and learning curves."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import config, load, random_population
from graph_reference import random_graph
from matplotlib.colors import to_rgb
from PIL import Image

import flappy as api
from flappy.errors import Notice
from flappy.render import rankings
from flappy.runs import milestones


class Terminal(io.StringIO):
    def isatty(self):
        return True


def texts(figure):
    return {text.get_text().strip() for text in figure.findobj(lambda x: hasattr(x, "get_text"))}


@pytest.mark.parametrize(
    ("job", "shown"),
    [
        ("senses.hide=[speed]", {"gap top", "speed (hidden)", "flap if > 0"}),
        ("model.hidden=[40,3] game=snake", {"an action's score"}),
        ("model=conv", {"layer 1: each filter, over channel 1"}),
        ("model=conv game=snake model.filters=[3,2] model.stride=1 model.hidden=[9]", set()),
        ("game.observation=frame model.hidden=[]", {"flap if > 0: its weights, over each channel"}),
        ("model=recurrent model.cell=gru game=acrobot", {"from the step before"}),
        ("algo=neat model.recurrent=true game=double_pole", {"long angle", "push"}),
        ("algo=neat game.observation=frame", set()),
    ],
)
def test_any_champion_is_drawn(job, shown):
    settings = config(*job.split())
    network, genome = settings.network, random_population(settings.network, 1).genomes[0]
    genome = network.genome(random_graph(network, 5)) if "neat" in job else genome
    figure = api.draw(network.plain(genome), settings)
    assert shown <= texts(figure)
    pixels = np.asarray(Image.open(io.BytesIO(figure._repr_png_())), int)
    for warmth in (1, -1):  # orange and blue
        assert (warmth * (pixels[..., 0] - pixels[..., 2]) > 30).sum() > 100


def test_the_wiring_of_a_graph_is_the_network_that_plays():
    network, seen = config("algo=neat", "game=acrobot").network, torch.randn(6)
    for seed in range(20):
        unscaled = network.plain(network.with_weights(torch.zeros(1, network.size))[0]).state_dict()
        graph = random_graph(network, seed) | {k: v for k, v in unscaled.items() if "put_" in k}
        wired = network.wiring(genome := network.genome(graph))
        values = np.r_[seen, np.zeros(len(wired.columns) - 6)]
        for node in np.argsort(wired.columns)[6:]:
            into = wired.target == node
            total = wired.biases[node] + wired.weight[into] @ values[wired.source[into]]
            values[node] = total if wired.columns[node] == wired.columns.max() else np.tanh(total)
        assert values[-3:] == pytest.approx(network.plain(genome)(seen[None])[0].tolist(), abs=1e-5)


def test_the_command_draws_each_format_and_replaces_only_its_own_files(flappy, train):
    train("run")
    for name, start in [
        ("a.png", b"\x89PNG"),
        ("a.svg", b"<?xml"),
        ("a.pdf", b"%PDF"),
        ("a.pdf", b"%PDF"),
    ]:
        assert flappy("draw", "run", "--output", name).status == 0
        assert Path(name).read_bytes().startswith(start)
    Path("photo.png").write_bytes(b"mine")
    flappy("draw", "run", "--output", "photo.png").refused("exists")


def test_a_milestone_is_the_champion_as_it_was_then(flappy, train):
    job = ["game=flappy_pixel", "max_steps=600", "population_size=8"]
    run, short = train("run", *job, "generations=22"), train("short", *job, "generations=6")
    assert list(milestones.kept(run)) == [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20]
    assert sum(map(milestones.is_milestone, range(1, 10**5))) < 50
    with pytest.warns(Notice, match="champion of generation 6"):
        then, last = (api.load_champion(run, generation)[0].state_dict() for generation in (7, 22))
    assert all(
        torch.equal(v, load(short / "champion.pt")["state_dict"][k]) for k, v in then.items()
    )
    assert all(torch.equal(v, load(run / "champion.pt")["state_dict"][k]) for k, v in last.items())
    assert flappy("replay", run, "--generation", 6).out == flappy("replay", short).out
    flappy("replay", run, "--generation", 23).refused("only 22")

    out = flappy("replay", run, "--milestones", "--gif", "a.gif", "--seconds", 0.5).out
    assert "generation 1:" in out and "generation 22:" in out and out.count("generation") == 3
    assert Image.open("a.gif").width > 2 * Image.open("a.gif").height

    shutil.copy(milestones.path(run, 20), milestones.path(short, 20))  # as a crash may leave one
    flappy("train", "resume=short", "generations=8")
    assert max(milestones.kept(short)) == 8


def test_a_study_is_plotted_against_each_axis_and_says_how_sure_it_is(flappy, train, monkeypatch):
    for size in (4, 40):
        for seed in range(3):
            train(f"s/{size}/{seed}", f"population_size={size}", f"seed={seed}")
    labels = {"population_size=4": "_few $1$", "s/40": "many"}
    for x in ("generations", "steps", "seconds"):
        figure = api.curves("s", x=x, labels=labels)
        assert {r"_few \$1\$", "many"} <= texts(figure) and "median of 3 runs" in str(texts(figure))
    few, many = figure.axes[0].lines
    runs = [api.history(f"s/40/{seed}") for seed in range(3)]
    assert many.get_xdata()[-1] == max(run["seconds"][-1] for run in runs)
    assert many.get_ydata()[-1] == np.median([run["champion_score"][-1] for run in runs])
    greys = [np.dot(to_rgb(line.get_color()), [0.3, 0.59, 0.11]) for line in (few, many)]
    assert abs(greys[0] - greys[1]) > 0.3 and few.get_linestyle() != many.get_linestyle()

    out = flappy("compare", "s", "--group", "--episodes", 20, "--label", "s/40", "<b>").out
    assert (
        "Too few seeds" in out and "different numbers of steps" in out and "training steps" in out
    )
    table = api.compare("s", episodes=20, labels={"s/40": "<b>"})
    assert repr(table) == out and "&lt;b&gt;" in table._repr_html_()
    assert table.rows[0].live_steps == np.mean([run["steps"][-1] for run in runs])
    assert (
        json.loads(flappy("compare", "s", "--group", "--json").out)["tables"][0]["difference"]["p"]
        >= 0.1
    )
    monkeypatch.setenv("COLUMNS", "80")
    rankings.show(table.tables, True, narrow := Terminal())
    assert "population_size=4" in narrow.getvalue() and "also shows" in narrow.getvalue()
    assert (
        f"±{rankings.all_cells(table.tables[0], True)[0]['test score'].split('±')[1]}"
        in narrow.getvalue()
    )
    flappy("compare", "s", "--label", "nobody", "x").refused("nobody")
    Path("s/4/0/timing.csv").unlink()
    flappy("compare", "s", "--plot", "a.pdf", "--x", "seconds", "--episodes", 2).refused(
        "timing.csv"
    )
