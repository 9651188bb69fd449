"""The compiled loop: flocks of birds observe, decide and step together until they die."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from flappy.games import ALIVE
from flappy.games.bird.brains import Brain
from flappy.games.bird.kernel import Flock, step_flock
from flappy.games.bird.pipes import dangerous, move, pipes_at, score_after
from flappy.games.bird.rules import BirdRules, BirdState
from flappy.games.bird.settings import Units
from flappy.games.courses import CourseArrays, Courses, draw_one
from flappy.games.interfaces import Advance
from flappy.games.rollout import NO_ACTIONS
from flappy.kernels import inlined, kernel


class Birds(NamedTuple):
    """Every episode's state between calls, each [P * E]."""

    course: np.ndarray
    steps: np.ndarray
    cause: np.ndarray
    y: np.ndarray
    speed: np.ndarray
    flaps: np.ndarray


@inlined
def _gap_top(u: Units, courses: CourseArrays, course: int, pipe: int) -> int:
    return u.gap_top_min + u.gap_top_step * draw_one(courses, course, max(pipe, 0), u.gap_choices)


@kernel
def _draw_window(u: Units, courses: CourseArrays, first_pipe: int, tops: np.ndarray) -> None:
    for course in range(len(tops)):
        for row in range(tops.shape[1]):
            tops[course, row] = _gap_top(u, courses, course, first_pipe + row)


@inlined
def _load_bird(flock: Flock, lane: int, birds: Birds, episode: int) -> None:
    flock.episode[lane], flock.cause[lane] = episode, ALIVE
    flock.y[lane], flock.speed[lane] = birds.y[episode], birds.speed[episode]
    flock.flaps[lane] = birds.flaps[episode]


@inlined
def _store_bird(flock: Flock, lane: int, birds: Birds, time: int) -> None:
    episode = flock.episode[lane]
    birds.steps[episode], birds.cause[episode] = time, flock.cause[lane]
    birds.y[episode], birds.speed[episode] = flock.y[lane], flock.speed[lane]
    birds.flaps[episode] = flock.flaps[lane]


@inlined
def _shift_window(
    u: Units, courses: CourseArrays, birds: Birds, flock: Flock, count: int, score: int
) -> None:
    last = len(flock.gap_tops) - 1
    for row in range(last):
        for lane in range(count):
            flock.gap_tops[row, lane] = flock.gap_tops[row + 1, lane]
    pipe = score + last - flock.next_row
    if len(courses.seeds) < count:  # birds share courses, so draw once for each
        for course in range(len(courses.seeds)):
            flock.scratch[course] = _gap_top(u, courses, course, pipe)
        for lane in range(count):
            flock.gap_tops[last, lane] = flock.scratch[birds.course[flock.episode[lane]]]
    else:
        for lane in range(count):
            course = birds.course[flock.episode[lane]]
            flock.gap_tops[last, lane] = _gap_top(u, courses, course, pipe)


@functools.cache
def _compiled_loop(brain: type[Brain]) -> Callable[..., None]:
    seat, decide = brain.seat, brain.decide

    def loop(
        u: Units,
        courses: CourseArrays,
        birds: Birds,
        flock: Flock,
        memory: Any,
        first_individual: int,
        live: np.ndarray,
        start: int,
        stop: int,
        actions: np.ndarray,
    ) -> None:
        episodes, lanes = len(courses.seeds), len(flock.y)
        for first in range(0, len(live), lanes):
            pipes = pipes_at(u, start)
            count = min(lanes, len(live) - first)
            for lane in range(count):
                episode = live[first + lane]
                _load_bird(flock, lane, birds, episode)
                seat(memory, lane, episode // episodes - first_individual)
                for row in range(len(flock.gap_tops)):
                    pipe = pipes.score + row - flock.next_row
                    flock.gap_tops[row, lane] = _gap_top(u, courses, birds.course[episode], pipe)

            for time in range(start, stop):
                decide(u, memory, flock, count, pipes)
                if len(actions):
                    for lane in range(count):
                        actions[time - start, flock.episode[lane]] = flock.logit[lane] > 0

                score, pipes = pipes.score, move(u, pipes)
                if pipes.score > score:
                    _shift_window(u, courses, birds, flock, count, pipes.score)
                if not step_flock(u, flock, count, dangerous(u, pipes)):
                    continue

                # The last bird takes each dead one's lane, so the live ones stay packed.
                for lane in range(count - 1, -1, -1):
                    if flock.cause[lane] != ALIVE:
                        _store_bird(flock, lane, birds, time + 1)
                        count -= 1
                        if lane < count:
                            episode = flock.episode[count]
                            _store_bird(flock, count, birds, time + 1)
                            _load_bird(flock, lane, birds, episode)
                            seat(memory, lane, episode // episodes - first_individual)
                            for row in range(len(flock.gap_tops)):
                                flock.gap_tops[row, lane] = flock.gap_tops[row, count]
                if count == 0:
                    break

            for lane in range(count):
                _store_bird(flock, lane, birds, stop)

    loop.__qualname__ = f"{brain.__name__}_loop"  # a cache entry for each brain
    return kernel(loop)


class BirdRollout:
    lanes = 320  # since most die early, and leave the lanes to the few

    def __init__(self, rules: BirdRules, brain: Brain, individuals: int, courses: Courses) -> None:
        self._rules, self._brain, self._courses = rules, brain, courses
        self._loop = _compiled_loop(type(brain))
        u = rules.units
        starts = np.array([0, ALIVE, u.start_y, 0, 0], np.int32)
        course = np.tile(np.arange(len(courses)), individuals)
        self.birds = Birds(course, *starts[:, None].repeat(len(course), axis=1))
        self.step_cost = brain.step_cost
        self.steps, self.cause = self.birds.steps, self.birds.cause

    def player(self, episodes: range) -> Advance:
        first, last = episodes[0] // len(self._courses), episodes[-1] // len(self._courses)
        flock = Flock.empty(self._brain.lanes, self._brain.window)
        memory = self._brain.memory(slice(first, last + 1))
        fixed = (self._rules.units, self._courses.arrays(), self.birds, flock, memory, first)

        def advance(live: np.ndarray, start: int, stop: int, actions: np.ndarray | None) -> None:
            self._loop(*fixed, live, start, stop, NO_ACTIONS if actions is None else actions)

        return advance

    def state(self, time: int) -> BirdState:
        shape = (-1, len(self._courses))
        birds = {
            k: torch.from_numpy(v.reshape(shape).copy()) for k, v in self.birds._asdict().items()
        }
        u, window = self._rules.units, self._rules.window
        tops = np.empty((len(self._courses), len(window)), np.int32)
        _draw_window(u, self._courses.arrays(), score_after(u, time) + window.start, tops)
        gap_tops = torch.from_numpy(tops).expand(len(birds["y"]), -1, -1)
        return BirdState(time=time, courses=self._courses, gap_tops=gap_tops, **birds)
