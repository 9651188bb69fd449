import subprocess
import sys

from conftest import ROOT


def test_the_kernels_compile_for_x86_windows_and_macos():
    command = [sys.executable, "-m", "benchmarks.cross_compile"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for kernel in ("game=trex", "model=conv", "game=snake", "game=racer"):
        assert kernel in result.stdout


# Single free pages lie to one side of a large array, so that a kernel's parts land far apart.
LINKING = """
import mmap, numpy, torch, flappy, llvmlite.binding as llvm
from flappy.compiler.cpu.machine_code import Processor, compile_for, linked
from flappy.compiler.step_tracer import trace_step
from flappy.networks import Population

llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
config, x86 = flappy.configure(game="double_pole"), Processor("x86_64-unknown-linux-gnu", "haswell")
nobody = Population(config.network, torch.zeros(1, config.network.size))
code = compile_for(trace_step(config.game, nobody, 1000), x86)
pages = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(2000)]
large = numpy.empty(3 * 2**30, numpy.uint8)
for page in pages[-60::2]:
    page.close()
engines = [linked(code, x86) for _ in range(30)]
print(len({engine.get_function_address("play") for engine in engines}))
"""


def test_an_x86_kernel_links_wherever_its_parts_land():
    assert subprocess.check_output([sys.executable, "-c", LINKING], text=True) == "30\n"
