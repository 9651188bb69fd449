"""Compile games' Triton kernels for an H100, with no GPU, and say what each needs.

Run: python -m benchmarks.compile_gpu [JOB ...]
Beside a CPU build of torch, it needs: pip install ".[triton]"
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

from benchmarks.common import OWN_GAMES, config
from flappy.compiler.gpu.rollout import WARP, GpuRollout, without_coalescing
from flappy.compiler.step_tracer import trace_step
from flappy.games import Courses
from flappy.networks import Population

JOBS = [
    "game=flappy",
    "model=conv",
    "game=trex",
    "model.hidden=[32,32]",
    *(f"game={name}" for name in OWN_GAMES),
]


class AbsentH100:
    """Enough of a driver for Triton to compile just what a launch would."""

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", 90, WARP)


def usage(job: str, record: bool) -> str:
    settings = config(*job.split())
    nobody = Population(settings.network, torch.zeros(1, settings.network.size))
    step = trace_step(settings.game, nobody, 2**20, look_ups=True)
    first = settings.game.reset(Courses.test(1), 1)
    rollout = GpuRollout(settings.game, step, torch.device("cpu"), nobody, first)
    arguments, options = rollout.arguments(0, 1, torch.zeros(int(record), dtype=torch.int32))
    with without_coalescing():
        kernel = rollout.kernel.warmup(*arguments, **options | {"BLOCK": WARP}, grid=(1,))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "play.cubin")).write_bytes(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", path]
        report = dict(re.findall(r"(REG|STACK):(\d+)", subprocess.check_output(command, text=True)))
    return f"{report['REG']} registers, {report['STACK']} bytes of stack"


def main() -> None:
    triton.runtime.driver.set_active(AbsentH100())
    for job in sys.argv[1:] or JOBS:
        began, needs = time.perf_counter(), usage(job, record=job == "game=trex")
        print(f"{job}, sm_90: {needs}, {time.perf_counter() - began:.1f} s", flush=True)


if __name__ == "__main__":
    main()
