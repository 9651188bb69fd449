"""TensorBoard's event file.

It is written directly and not by torch's SummaryWriter, whose thread writes later, so that a
checkpoint knows how much of it to keep and a full disk is an error here and now.
"""

import io
import os
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import make_histogram

from flappy.config.schema import Config
from flappy.config.sharing import local_paths, without_folders
from flappy.games import wording
from flappy.parsing.plain import dump, flatten
from flappy.runs.checkpoints import EventsPosition
from flappy.runs.listing import EVENTS
from flappy.runs.report import Report
from flappy.system import files
from flappy.system.text import harmless

_BINS = 20
_TAGS = {
    "best": "score/best",
    "mean": "score/mean",
    "worst": "score/worst",
    "champion_score": "score/champion",
    "best_fitness": "fitness/best",
    "mean_fitness": "fitness/mean",
    "survival": "population/survival",
    "mutation_size": "population/mutation_size",
    "diversity": "population/diversity",
}
_MEASURES = {"rating": "lead/rating"} | {
    k: f"archive/{k}" for k in ("coverage", "qd_score", "outside")
}


class Dashboard:
    def __init__(
        self, folder: Path, config: Config, generations: int, kept: EventsPosition | None
    ) -> None:
        for path in folder.glob(EVENTS):
            ours = kept and path.name == kept.file and not path.is_symlink()
            if kept and ours and path.stat().st_size > kept.length:
                os.truncate(path, kept.length)
        self._tags = {
            name: tag.replace("score/", f"{wording.score_name(config.game)}/")
            for name, tag in _TAGS.items()
            if name != "survival" or wording.has_survival(config.game)
        }
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        self.log = files.Log(folder / f"events.out.tfevents.{seconds}.{nanoseconds:09}")
        self._writer = RecordWriter(self.log)
        self._write(0, file_version="brain.Event:2")
        # Tells a server that is already running to forget this step and later ones.
        step = generations + 1 if kept else 0
        self._write(step, session_log=SessionLog(status=SessionLog.START))
        trial = f"{folder.resolve().name}-{zlib.crc32(bytes(folder.resolve())):08x}"
        self._write(step, summary=hparams_pb(_hyperparameters(config), trial_id=harmless(trial)))

    @property
    def position(self) -> EventsPosition:
        return EventsPosition(self.log.path.name, self.log.length)

    def add(self, report: Report) -> None:
        scalars = {tag: getattr(report.statistics, name) for name, tag in self._tags.items()}
        scalars |= {_MEASURES.get(k, f"population/{k}"): v for k, v in report.measures.items()}
        summary = _scalars({**scalars, "throughput/steps_per_second": report.steps_per_second})
        if len(fitness := report.fitness[np.isfinite(report.fitness)]):
            edges = np.linspace(fitness.min(), fitness.max(), _BINS + 1)
            summary.value.add(tag="fitness/histogram", histo=make_histogram(fitness, edges))
        self._write(report.generation, summary=summary)

    def add_picture(self, generation: int, tag: str, file: bytes) -> None:
        """A PNG; or a GIF, which the browser plays. torch's `add_video` needs moviepy."""
        width, height = Image.open(io.BytesIO(file)).size
        image = Summary.Image(width=width, height=height, colorspace=3, encoded_image_string=file)
        self._write(generation, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def add_results(
        self, generation: int, test: Mapping[str, Any], findings: Mapping[str, Any]
    ) -> None:
        scalars = {
            f"test/{name}": test[name] for name in ("mean", "min", "survival") if name in test
        }
        final = {key.replace(".", "/"): value for key, value in flatten(findings).items()}
        scalars |= {tag: value for tag, value in final.items() if tag not in _MEASURES.values()}
        self._write(generation, summary=_scalars(scalars))

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())


def _scalars(values: Mapping[str, float]) -> Summary:
    return Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in values.items()])


def _hyperparameters(config: Config) -> dict[str, Any]:
    """TensorBoard takes numbers and text, so lists and null go as text. People share its files."""
    settings = flatten(dump(config))
    paths = list(local_paths(settings))
    texts = {key: value for key, value in settings.items() if not isinstance(value, int | float)}
    return settings | {k: harmless(without_folders(str(v), paths)) for k, v in texts.items()}
