"""Compile every CPU kernel for x86, on any machine. LLVM ends the process if it can't.

Run: python -m benchmarks.compile_x86
"""

import os
import re
import tempfile
from typing import Any

import llvmlite.binding as llvm
import numba
import torch
from numba.core import event

JOBS = ["game=snake"]
COMPILED_JOBS = ["game=trex", "model=conv", "game=forager model.hidden=[64]"]
PROCESSORS = ["x86-64", "haswell", "skylake-avx512"]  # SSE2, AVX2 and AVX-512
TRIPLE = "x86_64-unknown-linux-gnu"


def nobody_in(job: str) -> tuple[Any, Any]:
    """A game and a player. flappy is imported only now that numba has an empty cache."""
    from benchmarks.common import config
    from flappy.models import Population

    settings = config(*job.split())
    return settings.game, Population(settings.network, torch.zeros(1, settings.network.size))


def compile_steps() -> None:
    from flappy.compiler.cpu.machine_code import Processor, compile_for
    from flappy.compiler.step_tracer import trace_step

    for job in COMPILED_JOBS:
        step = trace_step(*nobody_in(job), horizon=10**9, look_ups=True)
        for processor in PROCESSORS:
            compile_for(step, Processor(TRIPLE, processor))
        print(f"{job}: compiled for {', '.join(PROCESSORS)}")


def kernels() -> list[Any]:
    """Compiled afresh for this machine, since the cache keeps no LLVM code."""
    from flappy.engines import make_engine

    with event.install_recorder("numba:compile") as recorder:
        for job in JOBS:
            game, player = nobody_in(job)
            make_engine(game, player, "fused", "cpu")
    compiled = {record.data["dispatcher"] for _, record in recorder.buffer}
    return [dispatcher for dispatcher in compiled if dispatcher.targetoptions.get("nogil")]


def main() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.set_option("", "--non-global-value-max-name-size=1000000")  # or long names get mixed up
    target = llvm.Target.from_triple(TRIPLE)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = cache
        for kernel in kernels():
            (code,) = kernel.inspect_llvm().values()
            # Later LLVMs compile these, so they must be looked for.
            if refused := re.search(r"llvm\.(minimum|maximum)\.", code):
                raise SystemExit(f"LLVM 15 can't compile {refused[0]} for x86")
            code = re.sub(r'"target-(cpu|features)"="[^"]*"', "", code)
            for processor in PROCESSORS:
                machine, module = target.create_target_machine(processor), llvm.parse_assembly(code)
                module.triple, module.data_layout = target.triple, str(machine.target_data)
                module.verify()
                machine.emit_object(module)
            print(f"{kernel.__qualname__}: compiled for {', '.join(PROCESSORS)}")
        compile_steps()


if __name__ == "__main__":
    main()
