"""SiLU in WGSL, called through the wgpu package. Run it with `opgate run --kernel wgsl_silu.py`.

WebGPU has no DLPack, so the function copies its arrays. The guards stay on the host, and its times include
the copies.
"""

import numpy as np
import wgpu

import opgate

SOURCE = """
@group(0) @binding(0) var<storage, read_write> values: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < arrayLength(&values) {
    let x = values[id.x];
    let small = exp(-abs(x));
    values[id.x] = x * select(small, 1.0, x >= 0.0) / (1.0 + small);
  }
}
"""

device = wgpu.gpu.request_adapter_sync().request_device_sync()
pipeline = device.create_compute_pipeline(
    layout="auto", compute={"module": device.create_shader_module(code=SOURCE), "entry_point": "main"}
)


# WGSL promises nothing for NaN and infinity.
@opgate.kernel(
    op="silu",
    when="in0.dtype == 'f32' && in0.numel > 0 && in0.numel <= 256 * 65535",
    precision={"nonfinite": False},
)
def silu(x: np.ndarray) -> np.ndarray:
    buffer = device.create_buffer_with_data(data=x.ravel(), usage="STORAGE|COPY_SRC")
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0), entries=[{"binding": 0, "resource": {"buffer": buffer}}]
    )
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(-(-x.size // 256))
    compute.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(buffer), np.float32).reshape(x.shape)
