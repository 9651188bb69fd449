"""Compile kernels of every kind for x86, Windows and macOS. LLVM ends the process if it can't.

Run: python -m benchmarks.cross_compile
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
PROCESSORS = {
    "SSE2": Processor("x86_64-unknown-linux-gnu", "x86-64"),
    "AVX-512": Processor("x86_64-unknown-linux-gnu", "skylake-avx512"),
    "AVX2 on Windows": Processor("x86_64-pc-windows-msvc-elf", "haswell"),  # as llvmlite has it
    "Arm on macOS": Processor("arm64-apple-darwin23.0.0", "apple-m1"),
}


def main() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    for job in JOBS:
        settings = config(*job.split())
        nobody = Population(settings.network, torch.zeros(1, settings.network.size))
        step = trace_step(settings.game, nobody, horizon=10**9, look_ups=True)
        for processor in PROCESSORS.values():
            compile_for(step, processor)
        print(f"{job}: compiled for {', '.join(PROCESSORS)}")


if __name__ == "__main__":
    main()
