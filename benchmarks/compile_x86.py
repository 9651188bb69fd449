"""Compile kernels of every kind for x86, on any machine. LLVM ends the process if it can't.

Run: python -m benchmarks.compile_x86
"""

import llvmlite.binding as llvm
import torch

from benchmarks.common import config
from flappy.compiler.cpu.machine_code import Processor, compile_for
from flappy.compiler.step_tracer import trace_step
from flappy.networks import Population

JOBS = [
    "game=trex model=recurrent",
    "model=conv",
    "game=snake game.observation=classic",
    "game=racer algo=pgpe_fine model.hidden=[67,67]",
]
PROCESSORS = ["x86-64", "haswell", "skylake-avx512"]  # SSE2, AVX2 and AVX-512
TRIPLE = "x86_64-unknown-linux-gnu"


def main() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    for job in JOBS:
        settings = config(*job.split())
        nobody = Population(settings.network, torch.zeros(1, settings.network.size))
        step = trace_step(settings.game, nobody, horizon=10**9, look_ups=True)
        for processor in PROCESSORS:
            compile_for(step, Processor(TRIPLE, processor))
        print(f"{job}: compiled for {', '.join(PROCESSORS)}")


if __name__ == "__main__":
    main()
