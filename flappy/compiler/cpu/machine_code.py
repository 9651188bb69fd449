"""From a step to a function that Python can call, by way of a cache of machine code."""

import ctypes
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

from flappy.compiler.cpu import kernel
from flappy.compiler.cpu.cache import announce_compilation, cache_folder
from flappy.compiler.step import Step

_POINTER, _INT = ctypes.c_void_p, ctypes.c_int32
_PLAY = ctypes.CFUNCTYPE(None, *[_POINTER] * 3, *[_INT] * 6, _POINTER)  # it releases the GIL
_CHECKSUM_BYTES = 32
_COMPILING = threading.Lock()
_MOST_LOADED, _MOST_FILES = 64, 2000  # a curriculum may bring new rules in every generation


class Kernel(NamedTuple):
    play: Callable[..., None]  # kernel.py describes it
    lanes: int
    memory_bytes: int
    owner: object  # of the machine code


class Processor(NamedTuple):
    triple: str
    name: str
    features: str = ""

    @staticmethod
    def here() -> "Processor":
        features = ""
        with suppress(RuntimeError):  # LLVM can't list them on every system
            features = llvm.get_host_cpu_features().flatten()
        return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)

    def lanes(self, step: Step) -> int:
        """Several registers' worth, so that one is worked on while another's result is due.

        Fewer for a long step, which would be slow to compile, and for weights that would crowd the
        processor's cache.
        """
        numbers = sum(len(part) for c in step.columns for part in kernel.in_lanes(step, c))
        if step.operations <= 1500 and numbers <= 600 and not step.loops:
            return 16
        return 8 if (step.operations <= 3000 and numbers <= 4000) or "+avx2" in self.features else 4

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    def machine(self) -> llvm.TargetMachine:
        """A small code model needs all within 2 GB, which llvmlite promises only on Arm."""
        model = ("pic", "small") if self.is_arm else ("static", "jitdefault")
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.name, self.features, 2, *model, jit=True)


def compile_for(step: Step, processor: Processor) -> bytes:
    """An object file. The step has been simplified already, so LLVM's optimiser is not run."""
    code = str(kernel.build(step, processor.lanes(step), processor.is_arm))
    machine, module = processor.machine(), llvm.parse_assembly(code)
    module.triple, module.data_layout = processor.triple, str(machine.target_data)
    module.verify()
    # Preparing a long step takes LLVM seconds, and gains nothing. On Arm, its scheduler would
    # reorder the step to save registers, which makes it a quarter slower.
    with _options({"disable-cgp": True, "enable-misched": not processor.is_arm}):
        return machine.emit_object(module)


@contextmanager
def _options(wanted: dict[str, bool]) -> Iterator[None]:
    """LLVM's options hold for the whole process, so they are put back afterwards."""

    def apply(options: dict[str, bool]) -> None:
        for name, value in options.items():
            llvm.set_option("", f"-{name}={int(value)}")

    with _COMPILING:
        apply(wanted)
        try:
            yield
        finally:
            apply({name: name.startswith("enable") for name in wanted})


_LOADED: dict[str, Kernel] = {}


def kernel_for(step: Step) -> Kernel:
    if step.digest not in _LOADED:
        if len(_LOADED) >= _MOST_LOADED:
            _LOADED.clear()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        processor = Processor.here()
        engine = linked(_cached_code(step, processor), processor)
        play, size = map(engine.get_function_address, ("play", "memory_bytes"))
        memory_bytes = ctypes.CFUNCTYPE(ctypes.c_int64)(size)()
        _LOADED[step.digest] = Kernel(_PLAY(play), processor.lanes(step), memory_bytes, engine)
    return _LOADED[step.digest]


def linked(code: bytes, processor: Processor) -> llvm.ExecutionEngine:
    """Load an object file into memory. LLVM ends the process if an address doesn't fit."""
    (module := llvm.parse_assembly("")).triple = processor.triple
    engine = llvm.create_mcjit_compiler(module, processor.machine(), use_lmm=processor.is_arm)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _cached_code(step: Step, processor: Processor) -> bytes:
    """A file's name is a digest of all that went into it, and its checksum comes first."""
    name = hashlib.sha256(repr((step.digest, processor, llvm.llvm_version_info)).encode())
    path = Path(cache_folder() or os.devnull, f"{name.hexdigest()[:32]}.o")
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(code := stored[_CHECKSUM_BYTES:]).digest() == stored[:_CHECKSUM_BYTES]:
            return code
    announce_compilation()
    code = compile_for(step, processor)
    with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as beside:
        (whole := Path(beside, path.name)).write_bytes(hashlib.sha256(code).digest() + code)
        whole.replace(path)
        for old in sorted(path.parent.glob("*.o"), key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()
    return code
