#!/usr/bin/env bash
# installed_wheel.sh WHEEL: tries the module and the command in a clean environment, away from the checkout.
set -euo pipefail
wheel=$(realpath "$1")
checkout=$(realpath "$(dirname "$0")/..")
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
cd "$home"
unset PYTHONPATH LD_LIBRARY_PATH CUDA_HOME CUDA_PATH
export GRIDSTRIDE_CACHE_DIR=$home/cache

python3 -m venv env
env/bin/pip install --quiet --disable-pip-version-check "$wheel[cuda,nvcc]"
cp "$checkout/examples/"{add,squares}.cu .
# A toolkit's NVRTC would be found first, and hide a fault in the extra.
if /sbin/ldconfig -p | grep libnvrtc >/dev/null; then
  GRIDSTRIDE_NVRTC=$(echo "$home"/env/lib/python*/site-packages/nvidia/cu13/lib/libnvrtc.so.13)
  export GRIDSTRIDE_NVRTC
fi

[[ $(env/bin/gridstride map 'x + 100' x=iota:f32:2) == $'100\n101' ]]
env/bin/python -m gridstride run add.cu --device sim --grid 1 --block 4 zeros:f32:4 1 4 --expect x=ones:f32:4

[[ $(env/bin/gridstride simulate squares.cu -DFIXED --strict) == "9 squared is 81" ]]
env/bin/gridstride-nvcc --dryrun squares.cu 2>&1 | grep '_HERE_=.*/site-packages/nvidia/' >/dev/null
env/bin/gridstride-nvcc squares.cu -o squares
grep 'squares.cu:6: error' <(./squares 2>&1)

grep 'site-packages/gridstride/libgridstride-accelerate.so' <(env/bin/gridstride accelerate -- cat /proc/self/maps) >/dev/null
# A report loads the whole library, even for a call that no cuBLAS is there to take.
call='import ctypes as c; find = c.CDLL(None).dlvsym; find.restype = c.c_void_p
c.CFUNCTYPE(c.c_int)(find(None, b"cublasSsyrk_v2", b"libcublas.so.13"))(*[0] * 11)'
grep 'took 0 of 1 call' <(env/bin/gridstride accelerate --report -- env/bin/python -c "$call" 2>&1)

# Only zlib and the C and C++ run-time libraries may come from the system.
outside=$(ldd env/lib/python*/site-packages/gridstride/{gridstride,_native*.so,gridstride-shims/*} | awk '/=>/ && $3 !~ /site-packages/ { print $1 }' |
  grep -vE '^lib(c|m|dl|pthread|rt|z|stdc\+\+|gcc_s)\.so' || true)
[[ -z $outside ]] || { echo "the wheel lacks: $outside" >&2 && exit 1; }

env/bin/python - <<'PYTHON'
import numpy as np
import gridstride as gs

assert gs.histogram(gs.map("x * 2", x=[1, 2, 2]), 2)[0].tolist() == [1, 2]
gs.save("image.png", np.eye(3, dtype=np.uint8))
assert gs.load("image.png").trace() == 3
assert gs.Kernel("add.cu").explain(1, 128, np.zeros(100, np.float32), 1.0, 128).findings[0].kind == "out-of-bounds"
headers = "".join(f"#include <{name}>\n" for name in ("cuda_fp16.h", "cuda_bf16.h", "cooperative_groups.h"))
halves = np.ones(32, np.float16)
source = "__global__ void twice(__half* x) { x[cooperative_groups::this_thread_block().thread_rank()] *= __half(2); }"
gs.Kernel.from_source(headers + source).run(1, 32, halves, device="sim")
assert (halves == 2).all()
with open("/proc/self/maps") as loaded:
    assert all("site-packages/nvidia" in line for line in loaded if "libnvrtc" in line), "NVRTC is not the wheel's"
PYTHON
echo "The wheel works."
