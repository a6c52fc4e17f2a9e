"""Made-up inputs of any size."""

import json
import shutil
import subprocess
from pathlib import Path

from .corpus import ROOT
from .peers import llvm


def write_ptx(path: Path, kernels: int, instructions: int = 1) -> None:
    body = "\tadd.s32 %r1, %r1, 1;\n" * instructions
    with path.open("w") as file:
        file.write(".version 8.0\n.target sm_80\n.address_size 64\n")
        file.writelines(f".entry kernel_{n}(.param .u64 p)\n{{\n\t.reg .b32 %r<2>;\n{body}}}\n" for n in range(kernels))


def write_objects(path: Path, scale: int) -> None:
    path.write_bytes((ROOT / "fixtures/kernels.fatbin").read_bytes() * 100 * scale)


def write_kernels(path: Path, scale: int) -> None:
    """One AMD code object."""
    sizes = "kernarg_segment_size group_segment_fixed_size private_segment_fixed_size kernarg_segment_align"
    counts = "wavefront_size sgpr_count vgpr_count max_flat_workgroup_size"
    facts = ", ".join([f".{key}: 0" for key in sizes.split()] + [f".{key}: 64" for key in counts.split()])
    names = [f"kernel_{n}" for n in range(5000 * scale)]
    code = "".join(
        f".text\n.type {name},@function\n{name}: s_endpgm\n.size {name}, 4\n.rodata\n.amdhsa_kernel {name}\n"
        ".amdhsa_next_free_vgpr 64\n.amdhsa_next_free_sgpr 64\n.end_amdhsa_kernel\n"
        for name in names
    )
    notes = "".join(f"  - {{.name: {name}, .symbol: {name}.kd, {facts}}}\n" for name in names)
    text = f"{code}.amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n{notes}.end_amdgpu_metadata\n"
    command = [llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx906", "-filetype=obj", "-o", str(path)]
    subprocess.run(command, input=text, text=True, check=True)


def write_text(path: Path, scale: int) -> None:
    write_ptx(path, 100, 10_000 * scale)


def write_files(path: Path, scale: int) -> None:
    path.mkdir()
    for number in range(1000 * scale):
        shutil.copyfile(ROOT / "fixtures/cases/nvidia/sm120.cubin", path / f"{number}.cubin")


def write_trace(path: Path, megabytes: int, names: list[str]) -> None:
    """As PyTorch writes one for an H100: each kernel comes with an operator and a call of the runtime."""
    device = {"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132}
    times = {"pid": 0, "tid": 7, "ts": 1824871075646.222, "dur": 2.464}
    operator = {"External id": 15, "Input type": ["float", "float"], "Input Dims": [[512, 768], [768, 768]]}
    launch = {
        "device": 0,
        "stream": 7,
        "correlation": 2877,
        "shared memory": 0,
        "grid": [51, 1, 1],
        "block": [128, 1, 1],
    }
    events = []
    for name in names:
        events.append({"ph": "X", "cat": "cpu_op", "name": "aten::mm", **times, "args": operator})
        events.append({"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", **times, "args": {"cbid": 211}})
        events.append({"ph": "s", "id": 2877, "cat": "ac2g", "name": "ac2g", **times})
        events.append({"ph": "X", "cat": "kernel", "name": name, **times, "args": launch})
        events.append({"ph": "f", "id": 2877, "cat": "ac2g", "name": "ac2g", **times, "bp": "e"})
    batch = ",\n".join(map(json.dumps, events))
    with path.open("w") as file:
        file.write(f'{{"deviceProperties": [{json.dumps(device)}], "traceEvents": [\n')
        for _ in range(megabytes * 10**6 // len(batch)):
            file.write(batch + ",\n")
        file.write(batch + "]}")
