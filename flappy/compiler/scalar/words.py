"""Operations on 64 truth values at once, as the bits of an int64."""

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar.division import shift_right
from flappy.compiler.scalar.program import BOOL, I32, I64, Program, Value

BITS, ONES = 64, 2**64 - 1


def word(program: Program, bits: int) -> Value:
    return program.constant((bits + 2**63) % 2**64 - 2**63, I64)


def _operation(op: str, x: Value, y: Value) -> Value:
    return x.program.make(op, I64, (x, y))


def both(x: Value, y: Value) -> Value:
    x, y = (y, x) if x.is_constant else (x, y)
    if x.is_constant:
        return word(x.program, x.detail & y.detail)
    return y if y.is_always(0) else x if y.is_always(-1) or x is y else _operation("and", x, y)


def either(x: Value, y: Value) -> Value:
    x, y = (y, x) if x.is_constant else (x, y)
    if x.is_constant:
        return word(x.program, x.detail | y.detail)
    return y if y.is_always(-1) else x if y.is_always(0) or x is y else _operation("or", x, y)


def inverse(x: Value) -> Value:
    if x.is_constant:
        return word(x.program, ~x.detail)
    if x.op == "xor" and x.args[1].is_always(-1):
        return x.args[0]
    return _operation("xor", x, word(x.program, ONES))


def choice(mask: Value, yes: Value, no: Value) -> Value:
    """The bits of `yes` where the mask has ones, and elsewhere those of `no`."""
    if yes is no:
        return yes
    if yes.is_always(-1):
        return either(mask, no)
    if no.is_always(-1):
        return either(inverse(mask), yes)
    if not no.is_constant and yes is inverse(no):
        return _operation("xor", mask, no)
    return either(both(mask, yes), both(inverse(mask), no))


def shifted(x: Value, places: int) -> Value:
    """Toward the high bits; or toward the low ones, if `places` is negative. Zeros come in."""
    if x.is_constant:
        return word(x.program, x.detail << places if places > 0 else (x.detail & ONES) >> -places)
    op = "shl" if places > 0 else "lshr"
    return _operation(op, x, word(x.program, abs(places))) if places else x


def spread(flag: Value, bits: int = ONES) -> Value:
    """These bits if the flag is true, and otherwise none."""
    return a.select(flag, word(flag.program, bits), word(flag.program, 0))


def single_bit(index: Value, number: int) -> Value:
    """Word `number` of a row of words, in which only bit `index` is set."""
    one = _operation("shl", word(index.program, 1), a.convert(index, I64))  # by its low 6 bits
    return a.select(a.equal(word_number(index), number), one, word(index.program, 0))


def word_number(index: Value) -> Value:
    return shift_right(index, 6)


def bit(x: Value, index: Value) -> Value:
    """Bit `index % 64`."""
    low_bits = a.convert(_operation("lshr", x, a.convert(index, I64)), I32)
    return a.cast(a.bitwise_and(low_bits, 1), BOOL)


def count(x: Value) -> Value:
    return a.convert(x.program.make("popcount", I64, (x,), None, (0, BITS)), I32)
