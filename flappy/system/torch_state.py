"""torch's global settings: the ones that we compute under, and putting the caller's back."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

_ONEDNN: Any = torch.backends.mkldnn
_CUDNN: Any = torch.backends.cudnn
# The switches that let a GPU multiply with 10-bit fractions (TF32). torch 2.9 renamed them.
_GPU_PARTS: list[Any] = [torch.backends.cuda.matmul]
if torch.__version__ >= (2, 9):  # type: ignore[operator]
    _PRECISION, _FULL = "fp32_precision", ("ieee",) * 3
    _GPU_PARTS += [_CUDNN.conv, _CUDNN.rnn]
else:
    _PRECISION, _FULL = "allow_tf32", (False,) * 2  # type: ignore[assignment]
    _GPU_PARTS += [_CUDNN]
_FIRST_PROCESS = os.getpid()


class TorchState(NamedTuple):
    dtype: torch.dtype
    threads: int
    onednn: bool
    nnpack: bool
    gpu_precision: tuple[str | bool, ...]

    @staticmethod
    def now() -> "TorchState":
        precision = tuple(getattr(part, _PRECISION) for part in _GPU_PARTS)
        (nnpack,) = torch.backends.nnpack.set_flags(False)  # it has no getter
        torch.backends.nnpack.set_flags(nnpack)
        dtype, threads = torch.get_default_dtype(), torch.get_num_threads()
        return TorchState(dtype, threads, _ONEDNN.enabled, nnpack, precision)

    @contextmanager
    def applied(self) -> Iterator[None]:
        before = TorchState.now()
        self._apply()
        try:
            yield
        finally:
            before._apply()

    def _apply(self) -> None:
        torch.set_default_dtype(self.dtype)
        _ONEDNN.enabled = self.onednn
        torch.backends.nnpack.set_flags(self.nnpack)
        _CUDNN.allow_tf32 = self.gpu_precision[-1] in ("tf32", True)  # torch.export reads this one
        for part, precision in zip(_GPU_PARTS, self.gpu_precision, strict=True):
            setattr(part, _PRECISION, precision)
        if torch.get_num_threads() != self.threads:  # setting it is slow
            torch.set_num_threads(self.threads)


@contextmanager
def standard_torch(threads: int | None = None) -> Iterator[None]:
    """Compute in float32 on the CPU, whatever the caller has set, and restore that afterwards.

    `threads` is how many share one operation; None leaves it as it is. A child process gets one,
    because OpenMP hangs after a fork if the parent has used it. oneDNN is off, because on Arm it
    doesn't run well from several threads at once. So is NNPACK, which would take its place, and
    whose convolutions of whole numbers are not whole.
    """
    if os.getpid() != _FIRST_PROCESS or multiprocessing.parent_process():
        threads = 1
    state = TorchState(torch.float32, threads or torch.get_num_threads(), False, False, _FULL)
    with state.applied(), ExitStack() as modes:
        if not torch.empty(0).is_cpu:
            modes.enter_context(torch.device("cpu"))
        if torch.is_inference_mode_enabled():
            modes.enter_context(torch.inference_mode(False))
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            modes.enter_context(torch.autocast(device, enabled=False))
        yield


def sum_rows(rows: Tensor) -> Tensor:
    """Sum by halving, in place: unlike `sum`, the order doesn't depend on the thread count."""
    while len(rows) > 1:
        half = len(rows) // 2
        rows[:half] += rows[-half:]
        rows = rows[: len(rows) - half]
    return rows[0]
