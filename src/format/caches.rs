//! Files in which other programs keep code, in layouts of their own. We tell them by their start, and search them.

use memchr::memmem;

use super::model::Kind;
use super::reader::Reader;
use super::sniff::{self, Content};

pub(super) fn is_one(head: &[u8]) -> bool {
    is_cupys(head) || is_drivers(head) || is_inductors(head) || is_irees(head)
}

/// The SHA-1 of some code in hexadecimal digits, and then that code.
fn is_cupys(bytes: &[u8]) -> bool {
    let Some((hash, code)) = bytes.split_at_checked(40) else {
        return false;
    };
    if !hash.iter().all(u8::is_ascii_hexdigit) {
        return false;
    }
    sniff::container(code).is_some()
        || super::elf::gpu_kind(code).is_some()
        || sniff::text(code) == Content::Code(Kind::Ptx)
}

/// An entry of NVIDIA's ComputeCache: the lengths of a key and a value, a hash, and the key, which names its host
/// and holds the PTX.
fn is_drivers(bytes: &[u8]) -> bool {
    let is_length = |offset| {
        Reader::new(bytes)
            .at(offset)
            .u64("")
            .is_ok_and(|length| (1..1 << 32).contains(&length))
    };
    let key = bytes.get(28..).unwrap_or_default();
    is_length(4) && is_length(12) && (contains(key, "HOST64") || contains(key, ".target sm_"))
}

/// A pickle of a compiled graph, with Triton's cubins and code objects as strings of bytes.
fn is_inductors(bytes: &[u8]) -> bool {
    matches!(bytes, [0x80, 3..=5, ..])
        && (contains(bytes, "torch._inductor") || contains(bytes, "torch._functorch"))
}

/// A FlatBuffer of a module or of a back end's executable, which may follow its size or a header.
fn is_irees(bytes: &[u8]) -> bool {
    const IDENTIFIERS: [&[u8]; 9] = [
        b"IREE", b"HIP1", b"AMD1", b"ROCM", b"CDA1", b"CUDA", b"VKE1", b"SPVE", b"MTL1",
    ];
    let Some(start) = bytes.get(..12) else {
        return false;
    };
    start.contains(&0) && start.chunks(4).any(|word| IDENTIFIERS.contains(&word))
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memmem::find(&bytes[..bytes.len().min(sniff::HEAD)], text.as_bytes()).is_some()
}

/// SQLite keeps the statement that made a table on its first page.
pub(super) fn is_miopens(bytes: &[u8]) -> bool {
    bytes.starts_with(b"SQLite format 3\0")
        && contains(bytes, "kern_db")
        && contains(bytes, "kernel_blob")
}
