"""Records what a real GPU gives for each form of each opcode, on edge values. Needs CuPy and sm_90 or later.

    python3 tests/sim/record_opcodes.py > tests/sim/data/opcodes.txt

An exact instruction is kept as a digest of its 1024 results. With --all, every result is listed instead, which
shows where a digest went wrong. An approximate one keeps its first results, to be compared with a tolerance.
"""

import itertools
import sys
from pathlib import Path

import numpy as np

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
ROUNDINGS = ["rn", "rz", "rm", "rp"]
INTEGERS = ["s16", "u16", "s32", "u32", "s64", "u64"]
WORDS = INTEGERS[2:]
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]


def integers(bits):
    top = 1 << (bits - 1)
    values = [0, 1, 2, 3, 5, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 256, 0x1C07, -1, -2, -7, -129]
    values += [top - 1, top, top + 1, top // 2 + 1, 0x0123456789ABCDEF, 0xFEDCBA9876543210, 0x1000001, 2**53 + 0x801]
    return [value % (2 * top) for value in values]


def reals(exponent_bits, fraction_bits):
    """Zeros, subnormals, ties, the ends of the integer types, the largest values, infinities and NaNs."""
    one, unit = (2 ** (exponent_bits - 1) - 1) << fraction_bits, 1 << fraction_bits
    infinity, sign = (2**exponent_bits - 1) << fraction_bits, 1 << (exponent_bits + fraction_bits)

    def near(value):
        fraction, exponent = np.frexp(value)
        return max(1, min(one + (int(exponent) - 2) * unit + round(float(fraction) * 2 * unit), infinity - 2))

    both = [0, 1, unit - 1, one, near(0.5), near(2.5), infinity - 1, infinity, near(2**31), near(1 / 3)]
    positive = [unit, one + 1, one - 1, near(1.5), near(3), near(100.7), near(65520), near(2**63), near(1 + 2**-11)]
    return [*both, *(sign | bits for bits in both), *positive, near(3e-6), infinity | unit // 2, sign | infinity | 5]


def paired(values):
    return [low | values[(5 * index + 3) % 32] << 16 for index, low in enumerate(values)]


TABLES = {f"i{bits}": integers(bits) for bits in (16, 32, 64)}
TABLES |= {"f16": reals(5, 10), "bf16": reals(8, 7), "f32": reals(8, 23), "f64": reals(11, 52)}
TABLES |= {"f16x2": paired(TABLES["f16"]), "bf16x2": paired(TABLES["bf16"])}


def width(kind):
    return "p" if kind == "pred" else 32 if kind.endswith("x2") else max(int(kind.lstrip("bsuf")), 16)


def table(kind):
    return kind if kind in TABLES else "i32" if kind == "pred" else f"i{width(kind)}"


def form(opcode, result, *inputs, rough=False, tail=""):
    operands = ", ".join(f"{name}{width(kind)}" for name, kind in zip("dabc", [result, *inputs], strict=False))
    if result == "f64" or opcode.startswith(("neg.f32", "abs.f32")):  # PTX does not say which NaN these give.
        tail += (
            f"; setp.nan.{result} dq, d{width(result)}, d{width(result)}; @dq mov.b{width(result)} d{width(result)}, 0"
        )
    return [table(kind) for kind in [*inputs, "b32", "b32"][:3]], f"{opcode} {operands}{tail}", result if rough else ""


def plain(text, kind="b32"):
    return [table(kind)] * 3, text, ""


def spellings(*choices):
    return (".".join(filter(None, words)) for words in itertools.product(*choices))


def same_type(count, kinds, *choices, rough=False):
    return (form(f"{op}.{kind}", *[kind] * (count + 1), rough=rough) for kind in kinds for op in spellings(*choices))


def integer_forms():
    yield from same_type(2, INTEGERS, ["add", "sub", "mul.lo", "mul.hi", "div", "rem", "min", "max"])
    yield from same_type(3, INTEGERS, ["mad.lo", "mad.hi", "sad"])
    yield from same_type(1, INTEGERS[::2], ["abs", "neg"])
    yield from same_type(2, ["s32"], ["add.sat", "sub.sat"])
    yield from same_type(3, ["s32"], ["mad.hi.sat"])
    yield from same_type(2, ["s32", "u32"], ["mul24"], ["lo", "hi"])
    yield from same_type(3, ["s32", "u32"], ["mad24"], ["lo", "hi"])
    yield from same_type(3, ["s32", "u32"], ["dp4a", "dp2a.lo", "dp2a.hi"], ["s32", "u32"])
    for kind, wide in zip(INTEGERS, WORDS, strict=False):
        yield form(f"mul.wide.{kind}", wide, kind, kind)
        yield form(f"mad.wide.{kind}", wide, kind, kind, wide)
    for n, (first, then) in itertools.product((32, 64), [("add", "addc"), ("sub", "subc")]):
        chain = f"{first}.cc.u{n} d{n}, a{n}, b{n}; {then}.cc.u{n} d{n}, d{n}, c{n}; {then}.u{n} d{n}, d{n}, a{n}"
        yield plain(chain, f"b{n}")
    yield plain("mad.lo.cc.u32 d32, a32, b32, c32; madc.hi.cc.u32 d32, a32, b32, d32; madc.lo.u32 d32, a32, c32, d32")


def bit_forms():
    yield from same_type(2, ["pred", "b16", "b32", "b64"], ["and", "or", "xor"])
    yield from same_type(1, ["pred", "b16", "b32", "b64"], ["not"])
    yield from same_type(1, ["b16", "b32", "b64"], ["cnot"])
    yield from same_type(1, ["b32", "b64"], ["brev"])
    yield from same_type(3, ["b32"], ["prmt", *spellings(["shf"], ["l", "r"], ["wrap", "clamp"])])
    yield from same_type(2, ["b32"], ["bmsk"], ["wrap", "clamp"])
    yield from (form(f"shl.{kind}", kind, kind, "u32") for kind in ("b16", "b32", "b64"))
    yield from (form(f"shr.{kind}", kind, kind, "u32") for kind in INTEGERS)
    yield from (form(f"bfe.{kind}", kind, kind, "u32", "u32") for kind in WORDS)
    yield from (form(f"{op}.{kind}", "u32", kind) for op in ("bfind", "bfind.shiftamt") for kind in WORDS)
    for n in (32, 64):
        yield from (form(f"{op}.b{n}", "u32", f"b{n}") for op in ("popc", "clz"))
        yield [f"i{n}", "i32", "i32"], f"bfi.b{n} d{n}, a{n}, 0x5555555555, b32, c32", ""
        yield form(f"selp.b{n}", f"b{n}", f"b{n}", f"b{n}", "pred")
    yield plain("lop3.b32 d32, a32, b32, c32, 0x6a")
    yield plain("and.b32 b32, b32, 31; rem.s32 c32, c32, 9; fns.b32 d32, a32, b32, c32")
    yield plain("mov.b64 {a16, b16, c16, d16}, a64; mov.b64 d64, {c16, a16, b16, b16}", "b64")


def real_forms():
    yield from same_type(2, ["f32"], ["add", "sub", "mul"], ROUNDINGS, ["", "ftz", "sat"])
    yield from same_type(2, ["f64"], ["add", "sub", "mul"], ROUNDINGS)
    for count, names in [(1, ["sqrt", "rcp"]), (2, ["div"]), (3, ["fma"])]:
        yield from same_type(count, ["f32"], names, ROUNDINGS, ["", "ftz"])
        yield from same_type(count, ["f64"], names, ROUNDINGS)
    yield from same_type(3, ["f32"], ["fma.rn.sat", "mad.rn"])
    yield from same_type(2, ["f32", "f64", *HALVES], ["min", "max"])
    yield from same_type(2, ["f32", "f16"], ["min", "max"], ["ftz", "NaN"])
    yield from same_type(1, ["f32", "f64", *HALVES], ["neg", "abs"])
    yield from same_type(2, ["f32", "f64"], ["copysign"])
    yield from same_type(2, HALVES, ["add", "sub", "mul"])
    yield from same_type(2, HALVES[:2], ["add", "mul"], ["ftz", "sat"])
    yield from same_type(3, HALVES, ["fma.rn", "fma.rn.relu"])
    functions = ["rcp", "sqrt", "rsqrt", "ex2", "lg2"]
    yield from same_type(1, ["f32"], functions, ["approx", "approx.ftz"], rough=True)
    yield from same_type(1, ["f32", "f16"], ["tanh.approx"], rough=True)
    yield from same_type(1, ["f16"], ["ex2.approx"], rough=True)
    yield from same_type(2, ["f32"], ["div"], ["approx", "full", "full.ftz"], rough=True)
    yield from same_type(1, ["f64"], ["rsqrt.approx", "rsqrt.approx.ftz", "rcp.approx.ftz"], rough=True)
    for name in ("sin", "cos"):  # These promise nothing far from zero.
        yield ["f32"] * 3, f"min.f32 a32, a32, 3.0; max.f32 a32, a32, -3.0; {name}.approx.f32 d32, a32", "f32"


def comparison_forms():
    ordered = ["eq", "ne", "lt", "le", "gt", "ge"]
    for kind in [*INTEGERS, "f32", "f64", "f16", "bf16"]:
        extra = [*(f"{name}u" for name in ordered), "num", "nan"] if "f" in kind else []
        extra += ["lo", "ls", "hi", "hs"] if kind == "u32" else []
        yield from (form(f"setp.{name}.{kind}", "pred", kind, kind) for name in ordered + extra)
    yield from (plain(f"setp.lt.{logic}.s32 dp|dq, a32, b32, !cp") for logic in ("and", "or", "xor"))
    yield plain("setp.le.f16x2 dp|dq, a32, b32", "f16x2")
    yield form("setp.lt.ftz.f32", "pred", "f32", "f32")
    pairs = [("u32", "s64"), ("f32", "f32"), ("f16", "f16"), ("f16x2", "f16x2"), ("u32", "f16x2"), ("bf16x2", "bf16x2")]
    yield from (form(f"set.ge.{to}.{kind}", to, kind, kind) for to, kind in pairs)
    yield from (form(f"slct.b32.{kind}", "b32", "b32", "b32", kind) for kind in ("s32", "f32"))
    classes = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"]
    yield from (form(f"testp.{name}.{kind}", "pred", kind) for name in classes for kind in ("f32", "f64"))


def conversion_forms():
    def convert(modifiers, to, kind):
        return (form(f"{op}.{to}.{kind}", to, kind) for op in spellings(["cvt"], modifiers))

    wholes = [f"{rounding}i" for rounding in ROUNDINGS]
    for to, kind in itertools.permutations(["s8", "u8", *INTEGERS], 2):
        fits = int(to[1:]) > int(kind[1:]) and (to[0], kind[0]) != ("u", "s")
        yield from convert([""] if fits else ["", "sat"], to, kind)
    for real, kind in itertools.product(["f16", "f32", "f64"], ["s8", "u8", *INTEGERS]):
        yield from convert(ROUNDINGS if kind in WORDS else ["rn"], real, kind)
        yield from convert(wholes if kind in WORDS else ["rzi"], kind, real)
    for narrow, wide in [("f16", "f32"), ("f16", "f64"), ("f32", "f64"), ("bf16", "f32")]:
        yield from convert(ROUNDINGS, narrow, wide)
        yield from convert([""], wide, narrow)
    for real in ("f16", "f32", "f64"):
        yield from convert([*wholes, "sat"], real, real)
    for modifier, to in [("rpi.ftz", "s32"), ("ftz", "f32"), ("ftz", "f64"), ("rn.relu", "f16")]:
        yield from convert([modifier], to, "f32")
    yield from (form(f"cvt.rn.{to}.f32", to, "f32", "f32") for to in ("f16x2", "bf16x2"))


def memory_and_warp_forms():
    atomics = [*spellings(["add", "min", "max"], ["s32", "u32", "u64"]), "min.s64", "inc.u32", "dec.u32", "add.f32"]
    atomics += [*spellings(["and", "or", "xor", "exch", "cas"], ["b32", "b64"]), "add.noftz.f16", "add.noftz.f16x2"]
    for name in atomics:
        kind = name.split(".")[-1]
        n = width(kind)
        operands = f"a{n}, [own], b{n}" + (f", c{n}" if "cas" in name else "")
        yield plain(f"st.global.b{n} [own], a{n}; atom.global.{name} {operands}; ld.global.b{n} d{n}, [own]", kind)
    for kind in ("s8", "u8", "s16", "u16", "s32", "u32"):
        yield plain(f"st.global.b64 [own], a64; ld.global.{kind} d64, [own+4]", "b64")
    for mode, segment in itertools.product(["up", "down", "bfly", "idx"], ["0", "31", "0x181f", "0x1003"]):
        yield plain(f"shfl.sync.{mode}.b32 d32|dp, a32, b32, {segment}, -1")
    yield from (
        plain(f"setp.ne.b32 ap, a32, b32; or.pred ap, ap, bp; vote.sync.{mode}.pred dp, !ap, -1")
        for mode in ("all", "any", "uni")
    )
    yield plain("vote.sync.ballot.b32 d32, cp, -1")
    yield plain("and.b32 a32, a32, b32; match.any.sync.b32 d32, a32, -1")
    yield plain("and.b64 a64, a64, b64; match.all.sync.b64 d32|dp, a64, -1", "b64")
    reductions = [*spellings(["add", "min", "max"], ["s32", "u32"]), *spellings(["and", "or", "xor"], ["b32"])]
    yield from (plain(f"or.b32 a32, a32, b32; redux.sync.{name} d32, a32, -1") for name in reductions)
    yield from (plain(f"bar.red.{name}, 0, ap") for name in ("popc.u32 d32", "and.pred dp", "or.pred dp"))
    yield from (plain(f"mov.u32 d32, %lanemask_{name}") for name in ("eq", "lt", "le", "gt", "ge"))


def video_forms():
    signs = ["u32.u32.u32", "s32.s32.s32", "u32.s32.u32", "s32.u32.s32"]
    names = ["vadd", "vsub", "vabsdiff", "vmin", "vmax"]
    for index, name in enumerate(names):
        yield from (plain(f"{name}.{sign}.sat d32, a32, b32") for sign in signs)
        yield plain(f"{name}.{signs[index % 4]}.add d32, a32.b1, b32.h1, c32")
        yield plain(f"{name}.{signs[index % 2]}.sat d32.b2, a32.h0, b32.b0, c32")
        yield plain(f"{name}.{signs[index % 2]} d32.h1, a32.b3, b32, c32")
    yield from (plain(f"vadd.{sign}.{then} d32, a32.h0, b32.b0, c32") for sign in signs for then in ("min", "max"))
    for name, sign, mode in itertools.product(["vshl", "vshr"], ["u32.u32", "s32.s32"], ["clamp", "wrap", "sat.clamp"]):
        yield plain(f"{name}.{sign}.u32.{mode} d32, a32.h0, b32.b0")
    for sign, mode in itertools.product(signs[:3], ["", ".sat", ".po.shr7", ".sat.shr15"]):
        yield plain(f"vmad.{sign}{mode} d32, a32.h0, b32.h0, c32")
    yield from (plain(f"vmad.{sign}{mode} d32, a32, b32, c32") for sign in signs[:2] for mode in ("", ".sat", ".shr15"))
    yield from (
        plain(f"vmad.s32.s32.s32.sat d32, {inputs}") for inputs in ("-a32.b0, b32.h0, c32", "a32.h0, b32.b0, -c32")
    )
    for index, test in enumerate(["eq", "ne", "lt", "le", "gt", "ge"]):
        sign = signs[index % 4][4:]
        yield plain(f"vset.{sign}.{test}.add d32, a32.h0, b32, c32")
        yield from (plain(f"vset{n}.{sign}.{test}{['', '.add'][index % 2]} d32, a32, b32, c32") for n in (2, 4))
    for name, (n, chosen) in itertools.product(
        [*names, "vavrg"], [(2, "d32.h1, a32.h20, b32.h13"), (4, "d32.b310, a32.b0527, b32.b4416")]
    ):
        yield plain(f"{name}{n}.u32.u32.u32 d32, a32, b32, c32")
        yield plain(f"{name}{n}.s32.s32.s32.sat d32, a32, b32, c32")
        yield plain(f"{name}{n}.u32.u32.u32.add d32, a32, b32, c32")
        yield plain(f"{name}{n}.u32.s32.u32.sat {chosen}, c32")
        yield plain(f"{name}{n}.s32.s32.s32.add {chosen}, c32")


def forms():
    families = [integer_forms, bit_forms, real_forms, comparison_forms, conversion_forms, memory_and_warp_forms]
    return [found for family in [*families, video_forms] for found in family()]


def module_text():
    frame = (Path(__file__).parent / "data/opcode.ptx").read_text()
    kernels = (frame.replace("NAME", f"k{i}").replace("INSTRUCTION", text) for i, (_, text, _) in enumerate(forms()))
    return HEADER + "".join(kernels)


def digest(results):
    state = 0
    for value in results:
        state = (state ^ state >> 29 ^ value) * 0x9E3779B97F4A7C15 % 2**64
    return state


def main():
    import cupy

    cupy.zeros(1)
    module = cupy.cuda.function.Module()
    module.load(module_text().encode())
    print(f"# Made by record_opcodes.py on an {cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}.")
    for name, values in TABLES.items():
        print(f"table\t{name}\t{' '.join(f'{value:x}' for value in values)}")
    for index, (tables, text, rough) in enumerate(forms()):
        inputs, out = cupy.array(np.array([TABLES[name] for name in tables], "u8")), cupy.zeros(1024, "u8")
        module.get_function(f"k{index}")((1,), (1024,), (inputs, out))
        results = out.get().tolist()
        kept = results[: 256 if text.startswith("div") else 32] if rough else [digest(results)]
        kept = results if "--all" in sys.argv else kept
        print(f"{rough or 'exact'}\t{' '.join(tables)}\t{text}\t{' '.join(f'{value:x}' for value in kept)}")


if __name__ == "__main__":
    main()
