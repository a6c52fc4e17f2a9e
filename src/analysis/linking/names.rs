//! What a library's name tells: who supplies it, and which GPUs it is for.

use std::sync::LazyLock;

use regex::Regex;

use crate::arch::Vendor;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// `libcudart` for `libcudart.so.12`.
pub(super) fn stem(library: &str) -> &str {
    library.split(".so").next().unwrap_or(library)
}

/// The driver and the interpreter bring these, and neither need be on this machine.
pub(super) fn is_given(library: &str) -> bool {
    static GIVEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^lib(?:cuda\.|nvidia-|nvcuvid\.|nvoptix\.|cudadebugger\.|python\d|ze_loader\.)")
    });
    GIVEN.is_match(library)
}

/// The symbols of those.
pub(super) fn is_given_symbol(symbol: &str) -> bool {
    static GIVEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:_?Py|cu[A-Z]|cuvid|nvml[A-Z]|NvEnc|ze[lst]?[A-Z])"));
    GIVEN.is_match(symbol)
}

/// Any Linux with glibc has these.
pub(super) fn is_basic(library: &str) -> bool {
    static BASIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:lib(?:c|m|dl|rt|pthread|util|resolv|gcc_s|stdc\+\+|gomp|z)\.so|ld-linux|ld64\.so)",
        )
    });
    BASIC.is_match(library)
}

/// The vendor whose runtime or libraries it is a part of.
pub(super) fn vendor(library: &str) -> Option<Vendor> {
    static PATTERNS: LazyLock<[(Regex, Vendor); 3]> = LazyLock::new(|| {
        [
            (
                pattern(
                    r"^lib(?:cu(?:da|blas|dnn|fft|rand|solver|sparse|pti|tensor|file|dss)|nv(?:rtc|JitLink|jpeg|shmem|infer|ToolsExt|idia-)|nccl|npp|torch_cuda|c10_cuda)",
                ),
                Vendor::Nvidia,
            ),
            (
                pattern(
                    r"^lib(?:amdhip|hip[a-z]|roc[a-z]|rccl|MIOpen|hsa-runtime|amd_comgr|torch_hip|c10_hip)",
                ),
                Vendor::Amd,
            ),
            (
                pattern(r"^lib(?:sycl|ze_loader|mkl_sycl|torch_xpu|c10_xpu)"),
                Vendor::Intel,
            ),
        ]
    });
    PATTERNS
        .iter()
        .find(|(pattern, _)| pattern.is_match(library))
        .map(|&(_, vendor)| vendor)
}

pub(super) fn is_torchs(library: &str) -> bool {
    matches!(
        stem(library),
        "libtorch"
            | "libtorch_cpu"
            | "libtorch_python"
            | "libtorch_cuda"
            | "libtorch_hip"
            | "libtorch_xpu"
    ) || library.starts_with("libc10")
}

/// The runtime and the libraries that nearly all GPU code stands on. Packages link the others in optional modules.
pub(super) fn is_core(library: &str) -> bool {
    is_torchs(library)
        || matches!(
            stem(library),
            "libcudart" | "libcublas" | "libcublasLt" | "libamdhip64" | "libsycl"
        )
}

/// Equal for the builds of one library for several toolkits or Pythons, such as `_cuda128` and `_cuda130`.
pub(super) fn without_build(path: &str) -> String {
    static BUILD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:cuda|cu|rocm|xpu|cpython-|ffmpeg|core|ops|torch)_?\d+(?:_nocublaslt)?")
    });
    BUILD.replace_all(path, "#").into_owned()
}
