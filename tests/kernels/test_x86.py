import subprocess
import sys

from conftest import ROOT


def test_the_kernels_compile_for_x86():
    command = [sys.executable, "-m", "benchmarks.compile_x86"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for kernel in ("DenseBrain", "ConvBrain", "Snake", "Trex", "count_positive", "game=forager"):
        assert kernel in result.stdout
