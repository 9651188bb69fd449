"""Whole episodes in one Triton kernel: a bird to a thread, with its weights in registers.

The rules and the network's shape are compile-time constants, so every loop over a tuple unrolls.
The step and the observations are those of rules.py. Tensors stand to the left of constants in a
sum, or the interpreter takes the result for a constant.
"""

# mypy: disable-error-code="assignment"

import triton
import triton.language as tl

from flappy.games.bird import rules

FLOOR, CEILING = tl.constexpr(rules.FLOOR), tl.constexpr(rules.CEILING)
UPPER_PIPE, LOWER_PIPE = tl.constexpr(rules.UPPER_PIPE), tl.constexpr(rules.LOWER_PIPE)
LOOK_EVERY = tl.constexpr(8)  # steps between a block's looks at whether anyone is alive


@triton.jit(do_not_specialize=["episodes", "courses", "scripted", "score", "x", "start", "stop"])
def fly(
    weights: tl.tensor,  # [P, D] genomes; for a conv network, [P, terms]
    row_of_y: tl.tensor,  # two tables of the conv Layout
    gap_of_top: tl.tensor,
    seeds: tl.tensor,  # [E]
    script: tl.tensor,  # [E, scripted]
    birds: tl.tensor,  # [4, P * E]: steps, cause, y and speed, at `start` and then at the end
    actions: tl.tensor,  # [stop - start, P * E], if RECORD
    episodes: tl.int32,
    courses: tl.int32,
    scripted: tl.int32,
    score: tl.int32,  # the pipes at `start`
    x: tl.int32,
    start: tl.int32,
    stop: tl.int32,
    U: tl.tuple,
    PLAN: tl.tuple,
    RECORD: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    episode = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    real = episode < episodes
    episode = tl.minimum(episode, episodes - 1)
    steps, cause = tl.load(birds + episode), tl.load(birds + episodes + episode)
    y, speed = tl.load(birds + 2 * episodes + episode), tl.load(birds + 3 * episodes + episode)

    course = (episode % courses).to(tl.int64)
    draws = (tl.load(seeds + course), script + course * scripted, scripted)
    tops = ()
    for slot in tl.static_range(PLAN.window):
        tops += (_gap_top(draws, score + (slot - PLAN.next_slot), U),)
    own = weights + (episode // courses).to(tl.int64) * PLAN.size
    genes = ()
    if PLAN.observation != "frame":
        for gene in tl.static_range(PLAN.size):
            genes += (tl.load(own + gene),)

    time = start
    while (time < stop) & (tl.max((cause == 0).to(tl.int32)) > 0):
        for now in range(time, tl.minimum(time + LOOK_EVERY, stop)):
            if PLAN.observation == "frame":
                logit = _conv(own, row_of_y, gap_of_top, y, score, x, tops, U, PLAN)
            else:
                logit = _dense(genes, _observe(y, speed, x, tops, U, PLAN), PLAN)
            if RECORD:
                tl.store(actions + (now - start) * episodes + episode, logit > 0, real)

            x -= U.pipe_speed
            if x <= U.score_x:
                score, x = score + 1, x + U.spacing
                newest = _gap_top(draws, score + (PLAN.window - 1 - PLAN.next_slot), U)
                tops = tops[1:] + (newest,)  # noqa: RUF005 - Triton has no * in tuples
            alive = cause == 0
            new_y, new_speed, new_cause = _step(y, speed, logit > 0, score, x, tops, U, PLAN)
            y, speed = tl.where(alive, new_y, y), tl.where(alive, new_speed, speed)
            steps, cause = steps + alive.to(tl.int32), tl.where(alive, new_cause, cause)
        time += LOOK_EVERY

    tl.store(birds + episode, steps, real)
    tl.store(birds + episodes + episode, cause, real)
    tl.store(birds + 2 * episodes + episode, y, real)
    tl.store(birds + 3 * episodes + episode, speed, real)


@triton.jit
def _mix(x: tl.tensor) -> tl.tensor:
    """As in courses.py; uint32 drops the high bits by itself."""
    x = (x ^ (x >> 16)) * 0x21F0AAAD
    x = (x ^ (x >> 15)) * 0x735A2D97
    return x ^ (x >> 15)


@triton.jit
def _gap_top(draws: tl.tuple, pipe: tl.tensor, U: tl.tuple) -> tl.tensor:
    seed, script, scripted = draws
    pipe = tl.maximum(pipe, 0) + tl.zeros_like(seed).to(tl.int32)
    bits = _mix(_mix(_mix(pipe.to(tl.uint32)) ^ seed.to(tl.uint32)) ^ (seed >> 32).to(tl.uint32))
    drawn = (bits.to(tl.int64) * U.gap_choices >> 32).to(tl.int32)
    written = tl.load(script + pipe, pipe < scripted, -1).to(tl.int32)
    return tl.where(written < 0, drawn, written % U.gap_choices) * U.gap_top_step + U.gap_top_min


@triton.jit
def _step(
    y: tl.tensor,
    speed: tl.tensor,
    flap: tl.tensor,
    score: tl.tensor,
    x: tl.tensor,
    tops: tl.tuple,
    U: tl.tuple,
    PLAN: tl.tuple,
) -> tl.tuple:
    speed = tl.where(flap, U.flap_speed, speed + U.gravity)
    y += speed
    if not U.ceiling_kills:
        y, speed = tl.maximum(y, U.ceiling), tl.where(y < U.ceiling, 0, speed)
    in_the_last = (score > 0) & (x - U.spacing >= U.danger_min)
    in_a_pipe = in_the_last | (x <= U.danger_max)
    depth = y - tl.where(in_the_last, tops[PLAN.next_slot - 1], tops[PLAN.next_slot])
    cause = tl.where(in_a_pipe & (depth < U.safe_min), UPPER_PIPE, 0)
    cause = tl.where(in_a_pipe & (depth > U.safe_max), LOWER_PIPE, cause)
    return y, speed, tl.where(y > U.floor, FLOOR, tl.where(y < U.ceiling, CEILING, cause))


@triton.jit
def _ratio(length: tl.tensor, whole: tl.constexpr) -> tl.tensor:
    return length.to(tl.float32) * (1 / whole)


@triton.jit
def _observe(
    y: tl.tensor, speed: tl.tensor, x: tl.tensor, tops: tl.tuple, U: tl.tuple, PLAN: tl.tuple
) -> tl.tuple:
    top = tops[PLAN.next_slot]
    if PLAN.observation == "features":
        seen = (
            _ratio(y, U.height),
            tl.clamp(_ratio(speed, -2.5 * U.flap_speed), -1, 1),
            _ratio(x - U.bird_x, U.width),
            _ratio(top, U.height),
            _ratio(top + U.gap, U.height),
        )
    elif PLAN.observation == "lookahead":
        seen = (
            _ratio(y - top - U.safe_middle, U.gap),
            _ratio(speed, -U.flap_speed),
            _ratio(x - U.bird_x, U.spacing),
            _ratio(tops[PLAN.next_slot + 1] - top, U.gap),
            _ratio(y, U.height),
            (x <= U.danger_max).to(tl.float32),
        )
    else:
        seen = (
            tl.clamp(_ratio(x + U.pipe_width, 3.5 * U.unit), -200, 200),
            tl.clamp(_ratio(y - top - U.safe_middle, 4.0 * U.unit), -200, 200),
        )
    return seen


@triton.jit
def _dense(genes: tl.tuple, values: tl.tuple, PLAN: tl.tuple) -> tl.tensor:
    for layer in tl.static_range(len(PLAN.widths)):
        values = _layer(genes, values, PLAN.starts[layer], PLAN.widths[layer], PLAN.after[layer])
    return values[0]


@triton.jit
def _layer(
    genes: tl.tuple, inputs: tl.tuple, START: tl.constexpr, WIDTH: tl.constexpr, AFTER: tl.constexpr
) -> tl.tuple:
    outputs = ()
    for unit in tl.static_range(WIDTH):
        total = genes[START + WIDTH * len(inputs) + unit]
        for i in tl.static_range(len(inputs)):
            total += genes[START + unit * len(inputs) + i] * inputs[i]
        if AFTER == "tanh":
            total = 2 / (1 + tl.exp(-2 * total)) - 1
        elif AFTER == "sigmoid":
            total = 1 / (1 + tl.exp(-total))
        elif AFTER == "relu":
            total = tl.maximum(total, 0.0)
        outputs += (total,)
    return outputs


@triton.jit
def _conv(
    terms: tl.tensor,
    row_of_y: tl.tensor,
    gap_of_top: tl.tensor,
    y: tl.tensor,
    score: tl.tensor,
    x: tl.tensor,
    tops: tl.tuple,
    U: tl.tuple,
    PLAN: tl.tuple,
) -> tl.tensor:
    """As conv_brain.py: a term for each pipe in the frame, and one for the bird."""
    L = PLAN.layout
    logit, bird_term = tl.zeros_like(y).to(tl.float32), tl.zeros_like(y) + L.first_bird_term
    for slot in tl.static_range(PLAN.window):
        pipe_x = x.to(tl.int64) + ((slot - PLAN.next_slot) * U.spacing - U.ceiling)
        # Shifted to be positive wherever it matters, since Triton's // rounds toward zero.
        scaled = 2 * pipe_x * L.grid.columns + (1 + 2 * L.grid.pipe_columns) * U.width
        left = (scaled // (2 * U.width)).to(tl.int32) - L.grid.pipe_columns
        visible = (left > -L.grid.pipe_columns) & (left < L.grid.columns)
        visible &= score + slot >= PLAN.next_slot
        gap = tl.load(gap_of_top + (tops[slot] - U.gap_top_min))
        pipe_term = (left + L.grid.pipe_columns - 1) * L.gaps + gap + L.first_pipe_term
        logit += tl.load(terms + pipe_term, visible, 0.0)
        beside = visible & (left >= L.first_beside_column) & (left <= L.grid.bird_column + L.reach)
        place = (left - L.first_beside_column) * L.gaps + gap
        bird_term = tl.where(beside, place * L.grid.rows + L.first_beside_term, bird_term)
    in_field = tl.minimum(tl.maximum(y, U.ceiling), U.floor)  # the dead may be outside
    return logit + tl.load(terms + bird_term + tl.load(row_of_y + (in_field - U.ceiling)))
