import sys

import numpy as np
from numba import cuda


@cuda.jit
def reverse(values):
    tile = cuda.shared.array(64, np.float32)
    t = cuda.threadIdx.x
    tile[t] = values[cuda.grid(1)]  # overrun
    cuda.syncthreads()
    values[cuda.grid(1)] = tile[63 - t] + cuda.shfl_sync(0xFFFFFFFF, t, 0)


values = cuda.to_device(np.arange(int(sys.argv[1]), dtype=np.float32))  # allocation
reverse[2, 64](values)  # launch
reverse[1, 64](np.zeros(64, np.float32))
print(values.copy_to_host()[[0, 99]])
