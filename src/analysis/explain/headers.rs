//! Tells the headers of compilers and vendors, where the user can change nothing, from their own files.

use std::sync::LazyLock;

use regex::RegexSet;

/// Each names where a toolkit is installed, and not just a word that a user's folder may have too.
static INSTALLED: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new([
        r"/usr/include/",
        r"/lib(64)?/(clang|gcc)/",
        r"/include/(hip|crt|c\+\+)/",
        r"/opt/rocm[-.0-9]*/",
        r"/(rocm[-.0-9]*|_rocm_sdk_\w+)/include/(roc|hip|amd_|ck|thrust)\w*/",
        r"/(ocml|ockl|oclc)/src/",
        r"/usr/local/cuda[-.0-9]*/",
        r"/targets/\w+-linux/include/",
        r"/nvidia/cu\w+/(bin/+\.\./)?include/",
        r"/triton/language/",
    ])
    .expect("valid patterns")
});

pub(super) fn is_foreign(path: &str) -> bool {
    INSTALLED.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::is_foreign;

    #[test]
    fn a_vendors_word_in_a_users_path_makes_no_header() {
        for path in [
            "/home/me/rocm-kernels/gemm.hip",
            "/src/vllm/csrc/rocm/attention.cu",
            "/home/me/rocm/include/mine.h",
            "/srv/targets/blend.h",
            "/home/me/nvidia/cutlass-fork/gemm.h",
            "/usr/local/cuda-samples/k.cu",
        ] {
            assert!(!is_foreign(path), "{path}");
        }
        for path in [
            "/opt/rocm-7.2.0/include/rocprim/block.hpp",
            "/usr/lib/llvm-22/lib/clang/22/include/__clang_hip_math.h",
            "/usr/local/cuda-13.0/bin/../targets/x86_64-linux/include/cuda_fp16.hpp",
            "/env/lib/python3.12/site-packages/nvidia/cu13/include/cuda_bf16.hpp",
        ] {
            assert!(is_foreign(path), "{path}");
        }
    }
}
