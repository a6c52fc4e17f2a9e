//! A target for each parser.

use std::hint::black_box;
use std::sync::{LazyLock, Once};

use gpubrowse::{Filter, Inventory};

use crate::{build, metal};

type Target = fn(&[u8]);

pub const TARGETS: &[(&str, Target)] = &[
    ("bundle", |data| {
        read(with_magic(b"__CLANG_OFFLOAD_BUNDLE__", data))
    }),
    ("compressed_bundle", |data| read(with_magic(b"CCOB", data))),
    ("offload_binary", |data| {
        read(with_magic(b"\x10\xff\x10\xad", data))
    }),
    ("fatbin", |data| read(with_magic(b"\x50\xed\x55\xba", data))),
    ("kpack", |data| read(with_magic(b"KPAK\x01\0\0\0", data))),
    ("code_object", |data| read(elf(EM_AMDGPU, data))),
    ("cubin", |data| read(elf(EM_CUDA, data))),
    ("zebin", |data| read(elf(EM_INTELGT, data))),
    ("ze_info", |data| {
        read(with_section(ZEBIN_HOST, ".ze_info", data))
    }),
    ("spirv", |data| read(with_magic(b"\x03\x02\x23\x07", data))),
    ("fat_binary", |data| read(with_magic(b"!<arch>\n", data))),
    ("sycl", |data| read(data.to_vec())),
    ("metallib", |data| read(with_magic(b"MTLB", data))),
    ("air", |data| {
        read(metal::library(15, &[("k", metal::KERNEL, data)], false))
    }),
    ("mach_o", |data| read(data.to_vec())),
    ("amd_instructions", |data| {
        instructions(AMD_HOST, ".text", &AMD_MACHINES, data)
    }),
    ("sass_instructions", |data| {
        instructions(CUBIN_HOST, ".text.part", &[75, 80, 90, 100, 110, 120], data)
    }),
    ("amd_lines", |data| {
        read(with_section(AMD_HOST, ".debug_line", data))
    }),
    ("amd_inlining", |data| {
        read(with_section(AMD_HOST, ".debug_info", data))
    }),
    ("cubin_lines", |data| {
        read(with_section(CUBIN_HOST, ".debug_line", data))
    }),
    ("triton", |data| {
        read(build::tar(&[("k.ptx", PTX), ("k.json", data)]))
    }),
    ("ptx", |data| read(after(PTX, b".version", data))),
    ("llvm_bitcode", |data| read(with_magic(b"BC\xc0\xde", data))),
    ("llvm_text", |data| {
        read([b"target triple = \"amdgcn-amd-amdhsa\"\n", data].concat())
    }),
    ("text_container", text_container),
    ("scan", |data| {
        read(build::library(&[(".rodata", build::SHT_PROGBITS, data)]))
    }),
    ("ptx_in_data", |data| {
        read(build::library(&[(
            ".rodata",
            build::SHT_PROGBITS,
            &after(PTX, b"//", data),
        )]))
    }),
    ("lto_assembly", |data| {
        read(build::library(&[(
            ".gnu.lto_.asm",
            build::SHT_PROGBITS,
            &build::Method::Zstd.pack(data),
        )]))
    }),
    ("tar", |data| read(tar(data))),
    ("cpio", |data| read(with_magic(b"070701", data))),
    ("rpm", |data| read(with_magic(b"\xed\xab\xee\xdb", data))),
    ("archive", |data| read(data.to_vec())),
    ("image", image),
    ("aotriton", aotriton),
    ("miopen", |data| {
        read(with_magic(b"SQLite format 3\0", data))
    }),
    ("cache", |data| {
        read(build::tar(&[("entry", data), ("libk.so", data)]))
    }),
    ("linking", |data| {
        #[cfg(fuzzing)]
        gpubrowse::read_linking(data);
        read(data.to_vec())
    }),
    ("kineto", |data| {
        profile(after(b"{\"traceEvents\":[", b"{\"", data))
    }),
    ("rocprof", |data| {
        profile([b"{\"rocprofiler-sdk-tool\":[", data].concat())
    }),
    ("profile_table", |data| profile(data.to_vec())),
    ("profile_database", |data| {
        profile(with_magic(b"SQLite format 3\0", data))
    }),
    ("nsight_compute", |data| profile(with_magic(b"NVR\0", data))),
    ("prune", |data| {
        use_one_thread();
        #[cfg(fuzzing)]
        gpubrowse::prune_bytes(data.to_vec())
            .into_iter()
            .for_each(read);
        black_box(data);
    }),
    ("name", name),
    ("filter", filter),
];

pub const AMD_HOST: &[u8] = include_bytes!("../fixtures/cases/inside/nest-gfx1100.hsaco");
pub const CUBIN_HOST: &[u8] = include_bytes!("../fixtures/cases/inside/nest-sm_120.cubin");
pub const ZEBIN_HOST: &[u8] = include_bytes!("../fixtures/cases/intel/pressure.zebin");
/// One `e_flags` number of each generation's instruction set.
const AMD_MACHINES: [u8; 10] = [0x2c, 0x30, 0x3f, 0x4f, 0x33, 0x36, 0x41, 0x43, 0x48, 0x49];

pub fn section(file: &[u8], name: &str) -> std::ops::Range<usize> {
    use object::{Object, ObjectSection};
    let (start, size) = object::File::parse(file)
        .unwrap()
        .section_by_name(name)
        .unwrap()
        .file_range()
        .unwrap();
    start as usize..(start + size) as usize
}

/// A sound file, with `data` over the start of one section.
fn with_section(host: &[u8], name: &str, data: &[u8]) -> Vec<u8> {
    let mut file = host.to_vec();
    let place = section(host, name);
    build::patch(&mut file, place.start, &data[..data.len().min(place.len())]);
    file
}

/// The last byte picks the processor.
fn instructions(host: &[u8], name: &str, processors: &[u8], data: &[u8]) {
    let Some((&choice, code)) = data.split_last() else {
        return;
    };
    let mut file = with_section(host, name, code);
    file[if host == AMD_HOST { 48 } else { 49 }] =
        processors[usize::from(choice) % processors.len()];
    read(file);
}

fn text_container(data: &[u8]) {
    for head in [
        "# __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn-amd-amdhsa--gfx90a\n",
        "Fatbin ptx code:\n====\n",
    ] {
        read([head.as_bytes(), data].concat());
    }
}

const PTX: &[u8] = b".version 8.0\n.target sm_80\n";

/// With right checksums, which a fuzzer would never find.
fn tar(data: &[u8]) -> Vec<u8> {
    let mut bytes = data.to_vec();
    for header in bytes
        .as_chunks_mut::<512>()
        .0
        .iter_mut()
        .filter(|block| block[257..].starts_with(b"ustar"))
    {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().map(|&byte| u32::from(byte)).sum();
        build::patch(header, 148, format!("{sum:06o}\0").as_bytes());
    }
    bytes
}

/// The files that describe an image or a package.
fn image(data: &[u8]) {
    let layer = build::tar(&[("k.ptx", PTX), (".wh.old", b"")]);
    for name in [
        "manifest.json",
        "index.json",
        "a.dist-info/RECORD",
        "conda-meta/a.json",
        "var/lib/dpkg/status",
    ] {
        read(build::tar(&[
            ("oci-layout", b"{}"),
            ("blobs/sha256/0", data),
            ("layer.tar", &layer),
            (name, data),
        ]));
    }
}

/// Both as a whole file, and as what its stream unpacks to.
fn aotriton(data: &[u8]) {
    read(with_magic(b"AKS2", data));
    if let Some((counts, plain)) = data.split_at_checked(12) {
        let stream = liblzma::encode_all(plain, 0).expect("room in memory");
        read([b"AKS2", counts, &stream].concat());
    }
}

fn profile(bytes: Vec<u8>) {
    use_one_thread();
    #[cfg(fuzzing)]
    gpubrowse::read_profile(bytes.clone());
    black_box(bytes);
}

fn name(data: &[u8]) {
    let name = String::from_utf8_lossy(data);
    read(
        format!("target triple = \"amdgcn-amd-amdhsa\"\ndefine amdgpu_kernel void @\"{name}\"() {{\n}}\n").into_bytes(),
    );
}

fn filter(data: &[u8]) {
    static INVENTORY: LazyLock<Inventory> = LazyLock::new(|| {
        Inventory::from_bytes("input", include_bytes!("../fixtures/bundle.hipfb").to_vec())
            .expect("a sound fixture")
    });
    let text = String::from_utf8_lossy(data);
    if let Ok(filter) = Filter::parse(&text) {
        black_box((INVENTORY.objects(&filter), INVENTORY.kernels(&filter)));
    }
    black_box(INVENTORY.runs_on(&text).ok());
}

/// `data` after a header, unless it has its own.
fn after(header: &[u8], own: &[u8], data: &[u8]) -> Vec<u8> {
    if data.starts_with(own) {
        data.to_vec()
    } else {
        [header, data].concat()
    }
}

pub const EM_CUDA: u16 = 190;
pub const EM_INTELGT: u16 = 205;
pub const EM_AMDGPU: u16 = 224;

/// The fields that are worked out only when asked for.
const KERNEL_FIELDS: [&str; 12] = [
    "demangled",
    "template",
    "params",
    "spills",
    "occupancy",
    "limited_by",
    "peak_live",
    "advice",
    "modifiers",
    "uses",
    "calls",
    "notes",
];
const OBJECT_FIELDS: [&str; 6] = [
    "target",
    "consistency",
    "compiler",
    "size",
    "status",
    "problems",
];

/// Handing work to another thread would take longer than reading a small input.
fn use_one_thread() {
    static POOL: Once = Once::new();
    POOL.call_once(|| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .use_current_thread()
            .build_global()
            .unwrap()
    });
}

/// Reads a file, and asks all that the API can ask about it.
fn read(bytes: Vec<u8>) {
    use_one_thread();
    let Ok(inventory) = Inventory::from_bytes("input", bytes) else {
        return;
    };
    let all = Filter::default();
    let objects = inventory.objects(&all);
    for object in &objects {
        black_box(OBJECT_FIELDS.map(|field| object.text(field)));
    }
    black_box(objects.last().map(|object| object.bytes()));
    for kernel in inventory.kernels(&all) {
        black_box(KERNEL_FIELDS.map(|field| kernel.text(field)));
    }
    #[cfg(fuzzing)]
    gpubrowse::explain_all(&inventory);
    black_box(inventory.findings(&all));
    black_box(
        ["gfx90a", "gfx1100", "sm_90", "lnl-m", "apple9"]
            .map(|gpu| inventory.runs_on(gpu).expect("a known GPU")),
    );
}

/// `data` with its first bytes replaced, so that whole files serve as seeds.
fn with_magic(magic: &[u8], data: &[u8]) -> Vec<u8> {
    [magic, data.get(magic.len()..).unwrap_or_default()].concat()
}

fn elf(machine: u16, data: &[u8]) -> Vec<u8> {
    let mut bytes = with_magic(b"\x7fELF", data);
    bytes.resize(bytes.len().max(20), 0);
    build::patch(&mut bytes, 18, &machine.to_le_bytes());
    bytes
}
