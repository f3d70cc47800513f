"""Records what a Hopper GPU gives for the tensor-core, copy and cluster instructions, as data/tensor.txt.

    python tests/sim/record_tensor.py > tests/sim/data/tensor.txt

A line holds the instructions, a tensor map, and pairs of inputs and the digest of their results. tensor_test.cpp makes
the same inputs, and expands the same shorthand.
"""

import ctypes
import itertools
import re
from pathlib import Path

import numpy as np

HEADER = ".version 8.5\n.target sm_90a\n.address_size 64\n"
# A word is (random & first) | second. These keep the exponents in a range; `wide` takes in subnormals and NaNs.
MASKS = {
    "any": (0xFFFFFFFF, 0),
    "zero": (0, 0),
    "f16": (0x9FFF9FFF, 0x20002000),
    "f16-tiny": (0x87FF87FF, 0),
    "f16-sparse": (0x84008400, 0),
    "bf16": (0x83FF83FF, 0x3C003C00),
    "bf16-tiny": (0x83FF83FF, 0x1C001C00),
    "bf16-huge": (0x81FF81FF, 0x5E005E00),
    "bf16-sparse": (0x80C080C0, 0),
    "f32": (0x87FFFFFF, 0x38000000),
    "f32-tiny": (0x80FFFFFF, 0),
    "f64": (0x807FFFFF, 0x3F800000),
    "s32-edge": (0x0000FFFF, 0x7FFF0000),
}
INPUTS = {
    "f16": ["f16 f16 C", "f16 f16 zero", "f16-tiny f16 C", "f16-sparse any C", "any any any", "zero f16 f32-tiny"],
    "bf16": ["bf16 bf16 C", "bf16-tiny bf16-tiny zero", "bf16-tiny bf16-tiny f32-tiny", "bf16-huge bf16-huge C"],
    "f64": ["f64 f64 f64"],
    "s8": ["any any any", "any any s32-edge"],
}
INPUTS["bf16"] += ["bf16-sparse any f32-tiny", "any any any"]
INPUTS["tf32"] = INPUTS["bf16"]
INPUTS["u8"] = INPUTS["s8"]
BITS = {"f16": 16, "bf16": 16, "tf32": 32, "f32": 32, "f64": 32, "s8": 8, "u8": 8, "s32": 32}  # in 32 of a register


def form(text, inputs=("any any any",), tensor=""):
    return text, tensor, inputs


def fragment(name, elements, kind):
    name = {"a": "x", "b": "y", "d": "z"}[name] if kind == "f64" else name
    return f"{{{name}0..{name}{elements * BITS[kind] // 1024 - 1}}}"


def inputs_for(kind, sums):
    return [each.replace("C", "f16" if sums == "f16" else "f32") for each in INPUTS[kind]]


def mma_forms():
    shapes = {
        ("f16", "f16"): ["16 8", "16 16"],
        ("f16", "f32"): ["16 8", "16 16"],
        ("bf16", "f32"): ["16 8", "16 16"],
        ("tf32", "f32"): ["16 4", "16 8"],
        ("f64", "f64"): ["8 4", "16 4", "16 8", "16 16"],
        ("s8", "s32"): ["8 16", "16 16", "16 32"],
        ("u8", "s32"): ["16 32"],
    }
    for (kind, sums), sizes in shapes.items():
        for m, k in (map(int, size.split()) for size in sizes):
            d = fragment("d", m * 8, sums)
            operands = f"{d}, {fragment('a', m * k, kind)}, {fragment('b', 8 * k, kind)}, {d}"
            for extra in {"s8": ["", ".satfinite"], "f64": ["", ".rz"] if m == 8 else [""]}.get(kind, [""]):
                types = f"{sums}.{kind}.{'s8' if kind == 'u8' else kind}.{sums}"
                yield form(f"mma.sync.aligned.m{m}n8k{k}.row.col{extra}.{types} {operands}", inputs_for(kind, sums))


def wmma_forms():
    sides = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
    cases = [
        (*pair, side) for pair in [("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("s8", "s32")] for side in sides
    ]
    for kind, sums, (m, n, k) in [*cases, ("tf32", "f32", (16, 16, 8)), ("f64", "f64", (8, 8, 4))]:
        shape = f"m{m}n{n}k{k}"
        a = fragment("a", 512 if kind == "f16" else m * k, kind)
        b = fragment("b", 512 if kind == "f16" else n * k, kind)
        d = fragment("d", m * n, sums)
        types = f"{sums}.{sums}" if kind == "f16" else f"{sums}.{kind}.{kind}.{sums}"
        for left, right in [("row", "col"), ("col", "row")]:
            text = (
                f"wmma.load.a.sync.aligned.{left}.{shape}.shared.{kind} {a}, [s], 48; "
                f"wmma.load.b.sync.aligned.{right}.{shape}.global.{kind} {b}, [g+-8192], 32; "
                f"wmma.load.c.sync.aligned.{left}.{shape}.{sums} {d}, [g], 40; "
                f"wmma.mma.sync.aligned.{left}.{right}.{shape}.{types} {d}, {a}, {b}, {d}; "
                "bar.sync 0; setp.lt.u32 p, i, 32; "
                f"@p wmma.store.d.sync.aligned.{right}.{shape}.shared.{sums} [s], {d}, 32"
            )
            yield form(text, inputs_for(kind, sums)[: 2 if left == "row" else 1])


def tile_forms():
    row = "mul.lo.u32 r, i, 5; and.b32 r, r, 127; mad.lo.u32 r, r, 48, s"
    for count, transposed in itertools.product([1, 2, 4], ["", ".trans"]):
        yield form(f"{row}; ldmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16 {{d0..d{count - 1}}}, [r]")
        yield form(f"{row}; stmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16 [r], {{d0..d{count - 1}}}")
    yield form("movmatrix.sync.aligned.m8n8.trans.b16 d0, a0")
    for rounding in ("rna", "rna.satfinite", "rn", "rz"):
        text = "; ".join(f"cvt.{rounding}.tf32.f32 d{n}, d{n}" for n in range(4))
        yield form(text, ["any any any", "any any f32-edge", "any any f32-ties"])


MASKS |= {"f32-edge": (0x80803FFF, 0x7F7FC000), "f32-ties": (0xFF803000, 0)}


def wgmma_forms():
    def product(kind, sums, n, a, tail, layout=(1, 16, 1024, 0), inputs=None):
        swizzle, leading, stride, start = layout
        k = 256 // BITS[kind]
        bits = swizzle << 62 | stride // 16 << 32 | leading // 16 << 16 | start // 16
        text = (
            f"add.u64 da, da, {bits:#x}; add.u64 db, db, {bits:#x}; wgmma.fence.sync.aligned; "
            f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.{sums}.{kind}.{kind} "
            f"{fragment('d', 16 * n, sums)}, {a}, db, {tail}; "
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0"
        )
        return form(text, inputs or inputs_for(kind, sums))

    for kind, sums in [("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("tf32", "f32"), ("s8", "s32"), ("u8", "s32")]:
        scales = "" if sums == "s32" else ", 1, 1"
        flips = ", 0" if BITS[kind] == 16 else ""
        yield product(kind, sums, 64, "da", f"1{scales}{flips * 2}")
        yield product(kind, sums, 24, "{a0..a3}", f"0{scales}{flips}", inputs=inputs_for(kind, sums)[:1])
    plain = ["f16 f16 f32"]
    yield product("f16", "f32", 8, "da", "1, -1, 1, 0, 0", inputs=plain)
    yield product("f16", "f32", 32, "{a0..a3}", "1, -1, -1, 1", inputs=plain)
    for layout in [(0, 128, 256, 0), (0, 1024, 128, 48), (3, 16, 256, 0), (2, 16, 512, 32), (1, 16, 1024, 96)]:
        yield product("f16", "f32", 64, "da", "1, 1, 1, 0, 0", layout, plain)
    for layout in [(0, 128, 256, 0), (3, 256, 1024, 0), (2, 2048, 512, 0), (1, 16, 1024, 2048)]:
        yield product("f16", "f32", 64, "da", "1, 1, 1, 1, 1", layout, plain)
    yield product("f16", "f16", 128, "da", "1, 1, 1, 0, 1", (1, 4096, 1024, 0), ["f16 f16 f16"])


def copy_forms():
    for size, source in [("ca 4", ""), ("ca 8", ", r"), ("cg 16", ""), ("cg 16", ", r"), ("ca 16", ", p")]:
        level, count = size.split()
        yield form(
            f"rem.u32 r, i, {int(count) + 1}; setp.lt.u32 p, r, 5; "
            f"cp.async.{level}.shared.global [own], [gown], {count}{source}; cp.async.wait_all"
        )
    test = "mbarrier.test_wait.parity.shared.b64 p, [bar], {0}; selp.b32 d{1}, 1, 0, p"
    steps = ["init.shared.b64 [bar], 5", "arrive.noComplete.shared.b64 t, [bar], 2", "arrive_drop.shared.b64 _, [bar]"]
    steps += [
        "arrive.expect_tx.shared.b64 _, [bar], 48",
        "arrive.shared.b64 u, [bar]",
        "complete_tx.shared.b64 [bar], 48",
    ]
    steps += ["arrive.shared.b64 _, [bar], 3", "arrive.shared.b64 _, [bar]"]
    text = "; ".join(f"mbarrier.{step}; {test.format(0, n)}" for n, step in enumerate(steps))
    yield form(f"@!first bra end; {text}; mbarrier.pending_count.b64 d8, t; end: mov.u32 r, 0")

    done = "mbarrier::complete_tx::bytes"

    def arrives(count, copy):
        return f"@first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {count}; {copy}; AWAIT"

    def leaves(copy):
        return f"@first {copy}; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0"

    other = "setp.eq.and.u32 p, i, 0, !second; mapa.shared::cluster.u32 r, own, 1; mapa.shared::cluster.u32 k, bar, 1"
    yield form(arrives(400, f"@first cp.async.bulk.shared::cluster.global.{done} [s+32], [g+48], 400, [bar]"))
    multicast = f"cp.async.bulk.shared::cluster.global.{done}.multicast::cluster [s], [g], 64, [bar], h"
    yield form(arrives(64, f"{other}; mov.b16 h, 2; @p {multicast}"))
    yield form(arrives(96, f"{other}; @p cp.async.bulk.shared::cluster.shared::cta.{done} [r], [s+160], 96, [k]"))
    yield form(arrives(2048, f"{other}; @!second st.async.shared::cluster.{done}.v4.b32 [r], {{d0..d3}}, [k]"))
    yield form(arrives(512, f"{other}; @!second red.async.relaxed.cluster.shared::cluster.{done}.add.u32 [r], d0, [k]"))
    yield form(f"{other}; @!second atom.shared::cluster.max.s32 d1, [r], d0; @!second st.shared::cluster.b32 [r+4], d1")
    yield form(
        f"{other}; getctarank.shared::cluster.u32 d0, r; mov.u32 d1, %cluster_nctarank; mov.u32 d2, %nclusterid.x"
    )
    yield form("elect.sync d0|p, 0xffffffff; selp.b32 d1, 1, 0, p")
    yield form(leaves("cp.async.bulk.global.shared::cta.bulk_group [g+16], [s+64], 208"))
    for operation, inputs in [("add.f32", "f32"), ("min.s32", "any"), ("add.u64", "any"), ("add.noftz.f16", "f16")]:
        copy = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{operation} [g], [s], 256"
        yield form(leaves(copy), [f"{inputs} any {inputs}"])

    # A map is: the type, swizzle and fill, and then each axis's size, stride, box and step.
    for tensor, corner, count in [
        ("1 0 0  1000 0 64 1", "960", 128),
        ("7 0 0  30 0 16 1  20 128 8 1", "20, -3", 512),
        ("7 0 1  30 0 16 1  20 128 8 1", "-4, 15", 512),
        ("6 0 1  30 0 16 1  20 128 8 1", "16, 15", 256),
        ("8 0 1  15 0 8 1  20 128 8 1", "8, 15", 512),
        ("11 0 0  32 0 32 1  32 128 32 1", "0, 0", 4096),
        ("0 1 0  100 0 32 1  20 128 16 1", "80, 2", 512),
        ("9 2 0  64 0 32 1  20 128 16 1", "8, 2", 1024),
        ("1 3 0  100 0 64 1  20 208 16 1  3 4160 2 1", "48, 8, 1", 4096),
        ("1 3 0  100 0 32 1  20 208 16 1", "0, 0", 1024),
        ("2 0 0  8 0 4 1  9 32 7 3  4 288 2 1  3 1152 2 1  2 3456 2 1", "4, 1, 1, 2, 0", 384),
    ]:
        axes = corner.count(",") + 1
        kind = f"cp.async.bulk.tensor.{axes}d"
        load = f"@first {kind}.shared::cluster.global.{done} [s+1024], [m, {{{corner}}}], [bar]"
        yield form(arrives(count, load), tensor=tensor)
        if "-" not in corner and tensor.split()[2] == "0":
            yield form(leaves(f"{kind}.global.shared::cta.bulk_group [m, {{{corner}}}], [s+1024]"), tensor=tensor)
    reduction = "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [m, {16, 14}], [s]"
    yield form(leaves(reduction), ["f32 any f32"], "7 0 0  28 0 16 1  20 128 8 1")


def forms():
    return [found for family in (mma_forms, wmma_forms, tile_forms, wgmma_forms, copy_forms) for found in family()]


# It gives up in the end, so that a wrong count of bytes cannot hang the GPU.
AWAIT = (
    "mov.u32 k, 0; again: mbarrier.test_wait.parity.shared.b64 p, [bar], 0; add.u32 k, k, 1; "
    "setp.lt.and.u32 p, k, 9999, !p; and.pred p, p, second; @p bra again; mov.u32 k, 0"
)


def module_text():
    def spell(match):
        return ", ".join(f"{match[1]}{number}" for number in range(int(match[2]), int(match[3]) + 1))

    frame = (Path(__file__).parent / "data/tensor.ptx").read_text()
    kernels = (frame.replace("NAME", f"k{i}").replace("INSTRUCTION", text) for i, (text, _, _) in enumerate(forms()))
    return HEADER + re.sub(r"([a-z])(\d+)\.\.[a-z](\d+)", spell, "".join(kernels).replace("AWAIT", AWAIT))


def input_words(names):
    state = np.arange(1, 8193, dtype="u8") * np.uint64(0x9E3779B97F4A7C15)
    words = ((state ^ state >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32)).astype("u4")
    masks = np.repeat(np.array([MASKS[name] for name in names.split()], "u4"), [2048, 2048, 4096], axis=0)
    return words & masks[:, 0] | masks[:, 1]


def digest(words):
    return int((words.astype("u8") * (np.arange(len(words), dtype="u8") * np.uint64(0x9E3779B97F4A7C16) + 1)).sum())


class Gpu:
    def __init__(self, image):
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.module, self.memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", ctypes.byref(self.module), image)
        self.call("cuMemAlloc_v2", ctypes.byref(self.memory), ctypes.c_size_t(1 << 17))

    def call(self, name, *arguments):
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with {status}")

    def name(self):
        text = ctypes.create_string_buffer(100)
        self.call("cuDeviceGetName", text, 100, 0)
        return text.value.decode()

    def run(self, index, tensor, inputs):
        room = np.zeros(192, "u1")
        encoded = room[-room.ctypes.data % 64 :].ctypes
        if tensor:
            kind, swizzle, fill, *axes = map(int, tensor.split())
            lists = [np.array(axes[at::4], dtype).ctypes for at, dtype in [(0, "u8"), (5, "u8"), (2, "u4"), (3, "u4")]]
            start = ctypes.c_uint64(self.memory.value + 16384)
            self.call("cuTensorMapEncodeTiled", encoded, kind, len(axes) // 4, start, *lists, 0, swizzle, 0, fill)
        words = np.concatenate([input_words(inputs), np.zeros(9216, "u4")])
        kernel, out = ctypes.c_void_p(), ctypes.c_uint64(self.memory.value + 32768)
        arguments = (ctypes.c_void_p * 3)(ctypes.addressof(self.memory), ctypes.addressof(out), encoded.data)
        self.call("cuModuleGetFunction", ctypes.byref(kernel), self.module, f"k{index}".encode())
        self.call("cuMemcpyHtoD_v2", self.memory, words.ctypes, ctypes.c_size_t(words.nbytes))
        self.call("cuLaunchKernel", kernel, 2, 1, 1, 128, 1, 1, 0, None, arguments, None)
        self.call("cuMemcpyDtoH_v2", words.ctypes, self.memory, ctypes.c_size_t(words.nbytes))
        return words


def write(name, run):
    print(f"# Made by record_tensor.py on an {name}.")
    print(f"await\t{AWAIT}")
    for mask, (kept, added) in MASKS.items():
        print(f"mask\t{mask}\t{kept:x} {added:x}")
    for index, (text, tensor, inputs) in enumerate(forms()):
        results = " ".join(f"{each} {digest(run(index, tensor, each)):x}" for each in inputs)
        print(f"form\t{text}\t{tensor}\t{results}")


if __name__ == "__main__":
    gpu = Gpu(module_text().encode())
    write(gpu.name(), gpu.run)
