//! Fills each target's corpus from the fixtures, and from the code objects inside them.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use gpubrowse::{Filter, Inventory};

use crate::build::{self, Method};
use crate::metal;
use crate::targets::{AMD_HOST, CUBIN_HOST, EM_AMDGPU, EM_CUDA, EM_INTELGT, ZEBIN_HOST, section};

const FILTERS: [&str; 5] = [
    "gfx9* mirror registers>128",
    "name~^_Z.*k$ -template:fill size<=4KiB",
    "(kind=ptx or spills>0) and not \"a b\"",
    "processor=gfx1100,sm_90a occupancy_percent<50% dynamic_stack=true",
    "gfx90a:xnack+",
];

fn add(target: &str, bytes: &[u8]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fuzz/corpus")
        .join(target);
    let mut hash = DefaultHasher::new();
    bytes.hash(&mut hash);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("seed-{:x}", hash.finish())), bytes).unwrap();
}

fn add_by_magic(bytes: &[u8]) {
    let has = |text| String::from_utf8_lossy(bytes).contains(text);
    let is_elf = |machine: u16| bytes.get(18..20) == Some(&machine.to_le_bytes());
    let target = match bytes {
        [b'_', b'_', b'C', ..] => "bundle",
        [b'C', b'C', b'O', b'B', ..] => "compressed_bundle",
        [0x10, 0xff, ..] => "offload_binary",
        [0x50, 0xed, ..] => "fatbin",
        [b'B', b'C', ..] => "llvm_bitcode",
        [0xed, 0xab, ..] => "rpm",
        [0x03, 0x02, ..] => "spirv",
        [b'A', b'K', b'S', ..] => "aotriton",
        [b'S', b'Q', b'L', ..] => "miopen",
        _ if has("HOST64") => "cache",
        [b'!', b'<', ..] if has("64.12.") => "fat_binary",
        [b'P', b'K', ..]
        | [b'!', b'<', ..]
        | [0x1f, 0x8b, ..]
        | [0xfd, b'7', ..]
        | [b'B', b'Z', ..]
        | [0x50, 0x2a, ..] => "archive",
        _ if bytes.get(257..262) == Some(b"ustar") => "tar",
        _ if is_elf(EM_AMDGPU) => "code_object",
        _ if is_elf(EM_CUDA) => "cubin",
        _ if is_elf(EM_INTELGT) => "zebin",
        _ if has(".tgtimg") => "sycl",
        _ if has("____START__") || has("Fatbin ptx code") => "text_container",
        _ if has("target triple") => "llvm_text",
        _ if has(".target") => "ptx",
        _ => "scan",
    };
    add(target, bytes);
    if matches!(target, "bundle" | "compressed_bundle" | "fatbin") || has("FatBinSegment") {
        add("prune", bytes);
    }
    if bytes.starts_with(b"\x7fELF") && matches!(target, "scan" | "ptx") && bytes.len() < 20_000 {
        add("linking", bytes);
    }
    if target == "aotriton" {
        add(
            target,
            &[&bytes[4..16], &liblzma::decode_all(&bytes[16..]).unwrap()].concat(),
        );
    }
    if target == "ptx" {
        add("ptx_in_data", bytes);
    }
    if bytes.len() < 5000 && str::from_utf8(bytes).is_err() {
        add("scan", bytes);
        add("scan", &Method::Zstd.pack(bytes));
    }
    if target == "code_object" && bytes.len() < 5000 {
        for method in [Method::None, Method::Zstd] {
            add(
                "kpack",
                &build::kpack(&[("a#0", "gfx1100", bytes), ("a#1", "gfx90a", b"")], method),
            );
        }
    }
}

fn visit(path: &Path) {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .for_each(|entry| visit(&entry.unwrap().path()));
    }
    let Ok(inventory) = Inventory::open(path) else {
        return;
    };
    add_by_magic(&fs::read(path).unwrap());
    let all = Filter::default();
    for bytes in inventory
        .objects(&all)
        .iter()
        .filter_map(|object| object.bytes().ok())
    {
        add_by_magic(&bytes);
    }
    for kernel in inventory.kernels(&all).iter() {
        add("name", kernel.name().as_bytes());
    }
}

fn add_profiles() {
    add("kineto", include_bytes!("../fixtures/made-up-trace.json"));
    add("rocprof", br#"{"agents": [{"id": {"handle": 1}, "name": "gfx942", "cu_count": 304}],
        "kernel_symbols": [{"kernel_id": 1, "kernel_name": "_Z1kIiEvT_.kd", "formatted_kernel_name": "void k<int>(int)"}],
        "kernel_dispatch": [{"start_timestamp": 1, "end_timestamp": 2, "dispatch_info": {"kernel_id": 1, "agent_id": {"handle": 1},
        "workgroup_size": {"x": 64, "y": 1, "z": 1}, "grid_size": {"x": 64, "y": 1, "z": 1}}}]}]}"#);
    for table in [
        "Total Time (ns),Instances,Name\n5,2,\"void <unnamed>::k<(bool)1, f()::[lambda(int) (instance 2)]>(const T1 *)\"\n",
        "Duration (us),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),Device,Name\n5,1,1,1,32,1,1,16,0.001,H100 (0),k\n",
        "KernelName,grd,wgr,lds,BeginNs,EndNs\nk.kd,64,64,0,1,2\n",
    ] {
        add("profile_table", table.as_bytes());
    }
    let mut database = rusqlite::Connection::open_in_memory().unwrap();
    let tables = "PRAGMA page_size = 512; CREATE TABLE StringIds (id, value); INSERT INTO StringIds VALUES (1, 'k');
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, \"end\", demangledName); INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1, 2, 1);
        CREATE TABLE rocpd_kernel_dispatch_a (start, \"end\", kernel_id); INSERT INTO rocpd_kernel_dispatch_a VALUES (1, 2, 1);";
    database.execute_batch(tables).unwrap();
    add(
        "profile_database",
        &database.serialize(rusqlite::MAIN_DB).unwrap(),
    );
    // An empty file header, a block's header with one string, and one result with one metric.
    let report = b"NVR\0\0\0\0\0\x1e\0\0\0\x10\x01\x22\x18\x0a\x16gpu__time_duration.sum\x28\x0f\x0b\0\0\0\x2a\x01k\x6a\x06\x08\0\x12\x02\x28\x05";
    add("nsight_compute", report);
}

pub fn fill() {
    visit(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures"));
    add(
        "lto_assembly",
        b".section .nv_fatbin, \"a\"\n.quad 0x00100001ba55ed50,0x0000000000000040\n.text\n",
    );
    let member = |name: &str| {
        format!(
            "070701{:08x}{:08x}{:032x}{:08x}{:032x}{:08x}{:08x}{name}\0",
            1,
            0o100644,
            1,
            4,
            0,
            name.len() + 1,
            0
        )
    };
    add(
        "cpio",
        (member("a") + "CCOB" + &member("TRAILER!!!")).as_bytes(),
    );
    add("image", br#"[{"Layers": ["layer.tar"]}]"#);
    add(
        "image",
        br#"{"manifests": [{"digest": "sha256:0"}], "layers": [{"digest": "sha256:0"}], "files": ["layer.tar"]}"#,
    );
    for (target, host, name) in [
        ("ze_info", ZEBIN_HOST, ".ze_info"),
        ("amd_instructions", AMD_HOST, ".text"),
        ("sass_instructions", CUBIN_HOST, ".text.part"),
        ("amd_lines", AMD_HOST, ".debug_line"),
        ("amd_inlining", AMD_HOST, ".debug_info"),
        ("cubin_lines", CUBIN_HOST, ".debug_line"),
    ] {
        add(target, &host[section(host, name)]);
    }
    let metallib = metal::library(
        15,
        &[("k", metal::KERNEL, metal::AIR), ("f", 3, b"")],
        false,
    );
    let host = metal::mach_o(&[("__cstring", b"MTLBuffer"), ("metal", &metallib)]);
    add_profiles();
    add("air", metal::AIR);
    add("metallib", &metallib);
    add("mach_o", &host);
    add(
        "mach_o",
        &metal::universal(&[(metal::CPU_ARM64, &host), (metal::CPU_METALLIB, &metallib)]),
    );
    add(
        "triton",
        br#"{"shared": 4096, "num_warps": 4, "num_stages": 2}"#,
    );
    for filter in FILTERS.iter() {
        add("filter", filter.as_bytes());
    }
}
