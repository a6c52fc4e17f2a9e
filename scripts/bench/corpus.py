"""The real libraries."""

import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "fixtures/bundle.hipfb"
CUBLAS, CUBLASLT = "nvidia-cublas-cu12/**/libcublas.so.12", "nvidia-cublas-cu12/**/libcublasLt.so.12"
CUB = "cupy-rocm-7-0/cupy/cuda/cub.*.so"
BITSANDBYTES, TORCH = "bitsandbytes/*/libbitsandbytes_cuda128.so", "torch==2.16.0"
VLLM = "vllm==0.35.0"
LIBTORCH = "torch-*/site-packages/torch/lib/libtorch_cuda.so"


@cache
def corpus() -> Path:
    return Path(subprocess.run(ROOT / "scripts/get-corpus", stdout=subprocess.PIPE, text=True, check=True).stdout[:-1])


def library(pattern: str) -> Path:
    return next(corpus().glob(pattern))


def wheel(pin: str) -> Path:
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:"]
    pattern = f"wheels/{pin.replace('==', '-')}-*.whl"
    if not any(corpus().glob(pattern)):
        subprocess.run([*download, "--python-version", "3.12", "--dest", corpus() / "wheels", pin], check=True)
    return library(pattern)


def torch_wheel() -> Path:
    return wheel(TORCH)


def torch_environment() -> Path:
    """The wheel as pip would install it."""
    folder = corpus() / TORCH.replace("==", "-") / "site-packages"
    if not folder.exists():
        with zipfile.ZipFile(torch_wheel()) as archive:
            archive.extractall(folder.with_name("partial"))
        folder.with_name("partial").rename(folder)
    return folder
