import sys

import numpy as np
import pyopencl as cl
import pyopencl.array

SOURCE = """
kernel void add(global float* values, float amount) {
  values[get_global_id(0)] += amount;  // overrun
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = cl.array.to_device(queue, np.arange(int(sys.argv[1]), dtype=np.float32))  # allocation
add = cl.Program(context, SOURCE).build().add
add(queue, (64,), (32,), values.data, np.float32(100), global_offset=(64,))  # launch
print(values.get()[[0, 99]], cl.array.sum(values * 2).get())
