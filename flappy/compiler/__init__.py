"""The compiler: from a game's tensor code and a network to one loop that plays whole episodes.

1. tracing/ runs the user's code once on one episode, and notes what happens to each number.
2. scalar/ is what it writes: a program of single numbers, arrays and loops, with no Python left.
3. step_tracer.py joins `observe`, the network, `act` and `step` into one such program.
4. cpu/ turns that into machine code with LLVM, and gpu/ into Triton. Each runs many episodes side
   by side.
5. compiled_game.py keeps the result, and traces again when the rules have changed.

engines/judge.py holds the kernel to the tensor code. docs/compiler.md says what compiles.
"""
