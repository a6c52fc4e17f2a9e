//! What the fuzz targets share.

#[path = "../../tests/common/build.rs"]
pub mod build;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::Once;

use gpubrowse::{Filter, Inventory};

pub const EM_CUDA: u16 = 190;
pub const EM_AMDGPU: u16 = 224;

/// The fields that are worked out only when asked for.
const KERNEL_FIELDS: [&str; 7] = ["demangled", "template", "params", "spills", "occupancy", "limited_by", "notes"];
const OBJECT_FIELDS: [&str; 6] = ["target", "consistency", "compiler", "size", "status", "problems"];

/// Reads a file, and asks all that the API can ask about it.
pub fn read(bytes: Vec<u8>) {
    // Handing work to another thread would take longer than reading a small input.
    static POOL: Once = Once::new();
    POOL.call_once(|| rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap());
    let Ok(inventory) = Inventory::from_bytes("input", bytes) else { return };
    let all = Filter::default();
    let objects = inventory.objects(&all);
    for object in &objects {
        black_box(OBJECT_FIELDS.map(|field| object.text(field)));
    }
    black_box(objects.last().map(|object| object.bytes()));
    for kernel in inventory.kernels(&all) {
        black_box(KERNEL_FIELDS.map(|field| kernel.text(field)));
    }
    black_box(inventory.findings(&all));
    black_box(["gfx90a", "gfx1100", "sm_90"].map(|gpu| inventory.runs_on(gpu).expect("a known GPU")));
}

/// `data` with its first bytes replaced, so that whole files serve as seeds.
pub fn with_magic(magic: &[u8], data: &[u8]) -> Vec<u8> {
    [magic, data.get(magic.len()..).unwrap_or_default()].concat()
}

pub fn elf(machine: u16, data: &[u8]) -> Vec<u8> {
    let mut bytes = with_magic(b"\x7fELF", data);
    bytes.resize(bytes.len().max(20), 0);
    build::patch(&mut bytes, 18, &machine.to_le_bytes());
    bytes
}

/// libFuzzer's `-malloc_limit_mb` needs a sanitizer's hooks, which stable Rust lacks.
struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: every call that returns is the system allocator's.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > 512 << 20 {
            std::process::abort();
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
