"""evosax on a gymnax task, with the algorithm, population, network and validation of our own job.

A generation is one `jit`, with a share of the population on each core, and it stops once every
episode has. Observations are scaled by hand, and it restarts by our rule.
"""

import functools
import time
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import optax
from evosax.algorithms import CMA_ES, Open_ES
from jax.sharding import Mesh, PartitionSpec

from benchmarks import gymnax_peer, jax_ways
from benchmarks.jax_ways import Array
from flappy.config.schema import Config
from flappy.evolution.restarts import Attempt
from flappy.networks.layered import Layered

# The centre and the spread of each observed value.
_CAR = ((-0.5, 0), (0.3, 0.02))
_SCALES = {
    "acrobot": ((0,) * 6, (0.5, 0.5, 0.5, 0.5, 2, 3)),
    "pendulum": ((0, 0, 0), (0.7, 0.7, 3)),
}


class Evosax:
    def __init__(self, config: Config) -> None:
        game: Any = config.game
        assert isinstance(config.network, Layered)
        self._config, self._layers = config, config.network.layers
        self._env, self._params = gymnax.make(gymnax_peer.TASKS[game.kind][0])
        network, scale = jax_ways.networks(config.model)[1], _SCALES.get(game.kind, _CAR)
        reach = game.action_bounds[0][1] if game.action_bounds else 1

        def logits(weights: list[Array], seen: list[Array]) -> Array:
            return reach * network(
                weights, [(x - c) / s for x, c, s in zip(seen, *scale, strict=True)]
            )

        self._step = gymnax_peer.stepper(game, logits)
        algo: Any = config.algo
        sizes = config.population_size // 2 * 2, jnp.zeros(config.network.size)
        if algo.kind == "cma":
            self._es = CMA_ES(*sizes)
            self._es_params = self._es.default_params.replace(std_init=algo.sigma)
        else:  # mirrored samples, centred ranks and Adam, as in our pgpe
            optimiser, sigma = optax.adam(algo.mean_rate), optax.constant_schedule(algo.sigma)
            self._es = Open_ES(*sizes, optimizer=optimiser, std_schedule=sigma)
            self._es_params = self._es.default_params
        mesh, split, whole = (
            Mesh(np.array(jax.devices("cpu")), "x"),
            PartitionSpec("x"),
            PartitionSpec(),
        )
        sharded = functools.partial(jax.shard_map, self._returns, mesh=mesh, check_vma=False)
        self._population = sharded(in_specs=(split, whole), out_specs=split)
        self._courses = jax.jit(
            sharded(in_specs=(whole, split), out_specs=PartitionSpec(None, "x"))
        )
        self._generation = jax.jit(self._one_generation)
        self.seconds_to(-np.inf, seed=0, limit=0)  # compiles

    def _returns(self, genomes: Array, keys: Array) -> Array:
        """[P, E]. The population is the last axis while it plays, which is the faster layout."""
        weights = []
        for layer in self._layers:
            weight = genomes.T[layer.start : layer.biases.start].reshape(*layer.weight_shape, -1)
            weights += [weight, genomes.T[layer.biases]]
        starts = jax.vmap(self._env.reset_env, (0, None))(keys, self._params)[1]
        first = jax.tree.map(
            lambda x: jnp.broadcast_to(jnp.asarray(x)[..., None], (len(keys), len(genomes))),
            (starts, True, 0, 0.0),
        )
        step = jax.vmap(jax.vmap(self._step, (-1, 0)), (None, 0))

        def playing(carried: tuple) -> Array:
            _, alive, steps, _ = carried
            return alive.any() & (steps.max() < self._config.max_steps)

        end = jax.lax.while_loop(playing, functools.partial(step, weights), first)
        return end[3].T

    def _one_generation(self, key: Array, state: Any) -> tuple:
        key, asking, playing, telling = jax.random.split(key, 4)
        genomes, state = self._es.ask(asking, state, self._es_params)
        fitness = self._population(genomes, jax.random.split(playing, self._config.episodes)).mean(
            1
        )
        state, _ = self._es.tell(telling, genomes, -fitness, state, self._es_params)
        return key, state, jnp.sort(fitness)[-len(fitness) // 4 :].mean()

    def seconds_to(self, target: float, seed: int, limit: float) -> float:
        """Until its mean reaches the target on the validation courses; infinity past the limit."""
        config, began, attempt = self._config, time.perf_counter(), Attempt(stalled=True)
        key, courses = jax.random.split(jax.random.key(seed))
        courses = jax.random.split(courses, config.validation_episodes)
        while True:
            if attempt.stalled:
                mean = config.model.init.scale * jax.random.normal(key, (config.network.size,))
                state, attempt = self._es.init(key, mean, self._es_params), Attempt()
            for _ in range(config.validation.every):
                key, state, level = self._generation(key, state)
                if not attempt.stalled:
                    attempt = attempt.after(float(level), config.algo.patience or 10**9)
            if self._courses(state.mean[None], courses).mean() >= target:
                return time.perf_counter() - began
            if time.perf_counter() - began > limit:
                return np.inf
