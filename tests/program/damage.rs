//! Damaged and oversized inputs.

use std::process::Command;

use crate::common::build::{
    self, CCOB_V3_SIZE, FATBIN_FIRST_SIZE, Method, SHT_PROGBITS, hip_id, patch,
};
use crate::common::{Run, Scratch, fixture, gfx1030, gfx1100, metal, ptx, sm_120};
use fastrand::Rng;
use sha2::{Digest, Sha256};

/// Runs the binary with 1 GB of memory, where the system can limit that.
fn run_in_1_gb(scratch: &Scratch, args: &[&str]) -> Run {
    if !cfg!(target_os = "linux") {
        return scratch.run(args);
    }
    let mut shell = Command::new("sh");
    shell
        .args([
            "-c",
            r#"ulimit -d 1048576 && exec "$@""#,
            "sh",
            env!("CARGO_BIN_EXE_gpubrowse"),
        ])
        .args(args);
    // Each thread's stack counts against the limit.
    Run::of(
        shell
            .current_dir(scratch.path(""))
            .env("RAYON_NUM_THREADS", "4"),
    )
}

fn small_bundle() -> Vec<u8> {
    build::bundle(&[(hip_id("gfx1100"), &gfx1100()[..])], 8)
}

/// Every fixture, and the formats that only tests build.
fn originals() -> Vec<(String, Vec<u8>)> {
    let is_input = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        name != "src"
            && ![".json", ".md", ".sh", ".txt", ".toml"]
                .iter()
                .any(|suffix| name.ends_with(suffix))
    };
    let walk = walkdir::WalkDir::new(fixture(""))
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_input);
    let mut files: Vec<_> = walk
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| {
            (
                entry.file_name().to_string_lossy().into_owned(),
                std::fs::read(entry.path()).unwrap(),
            )
        })
        .collect();
    let amd = gfx1100();
    let nvidia = sm_120();
    let members = [("amd", &amd[..]), ("nvidia", &nvidia[..])];
    let embedded = [small_bundle(), Method::Zstd.pack(&nvidia), amd.clone()].concat();
    let metallib = metal::library(15, &[("k", metal::KERNEL, metal::AIR)], false);
    let built = [
        (
            "x.dylib",
            metal::universal(&[(metal::CPU_ARM64, &metal::mach_o(&[("metal", &metallib)]))]),
        ),
        ("x.metallib", metallib),
        ("x.whl", build::wheel(&members)),
        ("x.tar", build::tar(&members)),
        ("x.tar.gz", build::gzip(&build::tar(&members))),
        ("x.tar.zst", Method::Zstd.pack(&build::tar(&members))),
        (
            "plain.kpack",
            build::kpack(&[("a#0", "gfx1100", &amd)], Method::None),
        ),
        (
            "zstd.kpack",
            build::kpack(&[("a#0", "gfx1100", &amd)], Method::Zstd),
        ),
        ("split.so", build::split_library("a", &["@GFXARCH@.kpack"])),
        (
            "data.so",
            build::library(&[(".data", SHT_PROGBITS, &embedded)]),
        ),
    ];
    files.extend(built.map(|(name, bytes)| (name.to_owned(), bytes)));
    files
}

fn truncated(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let reach = if rng.bool() {
        bytes.len()
    } else {
        bytes.len().min(256)
    };
    bytes[..rng.usize(..reach)].to_vec()
}

fn mutated(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..8) {
        // Headers lie at the start and tables at the end, and much between them is padding.
        let len = bytes.len();
        let places = [
            0..len.min(256),
            len.saturating_sub(1536)..len,
            0..len,
            0..len,
        ];
        let place = rng.choice(places).unwrap();
        let at = rng.usize(place);
        let values = [
            0,
            u64::MAX,
            i64::MAX as u64,
            i32::MAX as u64,
            len as u64,
            rng.u64(..),
            rng.u64(..256),
        ];
        let width = rng.choice([1, 1, 2, 4, 8]).unwrap();
        let at = at - at % width;
        patch(
            &mut bytes,
            at,
            &rng.choice(values).unwrap().to_le_bytes()[..width.min(len - at)],
        );
    }
    bytes
}

/// Damages copies of every fixture, and reads each batch with the commands that reach furthest into a file.
fn survives(damage: fn(&[u8], &mut Rng) -> Vec<u8>, copies: usize) {
    let seed = std::env::var("GPUBROWSE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let originals = originals();
    assert!(originals.len() > 90);
    for batch in originals.chunks(8) {
        let scratch = Scratch::new();
        for (name, bytes) in batch {
            for copy in 0..copies {
                scratch.write(&format!("damaged/{name}.{copy}"), damage(bytes, &mut rng));
            }
        }
        scratch.write("sound.ptx", ptx("still_listed"));
        let names: Vec<_> = batch.iter().map(|(name, _)| name).collect();
        let listings = [
            "kernels --format json",
            "objects --hash",
            "show",
            "descriptor",
            "source",
            "targets",
        ];
        for command in listings.into_iter().chain([
            "check",
            "runs-on gfx1100,sm_90",
            "size --by kernel",
            "diff",
        ]) {
            let args: Vec<_> = command.split(' ').chain(["damaged", "sound.ptx"]).collect();
            let run = run_in_1_gb(&scratch, &args);
            let crash = run.stderr.find("panicked").map(|at| &run.stderr[at..]);
            let context = format!("`{command}` on {names:?}, seed {seed}");
            assert!(
                matches!(run.status, Some(0..=3)) && crash.is_none(),
                "{context}: {:?}, {crash:?}",
                run.status
            );
            if command.ends_with("json") {
                assert_eq!(
                    run.column("name").last().unwrap(),
                    "still_listed",
                    "{context}"
                );
            }
        }
    }
}

#[test]
fn truncated_fixtures_never_crash_or_hide_a_sound_file() {
    survives(truncated, 8);
}

#[test]
fn mutated_fixtures_never_crash_or_hide_a_sound_file() {
    survives(mutated, 24);
}

/// An object that a container was built from.
struct Packed {
    processor: &'static str,
    code: Vec<u8>,
    method: Method,
}

fn random_bundle(rng: &mut Rng, packed: &mut Vec<Packed>) -> Vec<u8> {
    let method = rng
        .choice([Method::None, Method::Zlib, Method::Zstd])
        .unwrap();
    let codes = [("gfx1030", gfx1030()), ("gfx1100", gfx1100())];
    let chosen: Vec<_> = (0..rng.usize(1..4))
        .map(|_| rng.choice(&codes).unwrap())
        .collect();
    let entries: Vec<_> = chosen
        .iter()
        .map(|(processor, code)| (hip_id(processor), &code[..]))
        .collect();
    packed.extend(chosen.iter().map(|(processor, code)| Packed {
        processor,
        code: code.clone(),
        method,
    }));
    let plain = build::bundle(&entries, rng.choice([1, 8, 4096]).unwrap());
    if method == Method::None {
        plain
    } else {
        build::compressed_bundle(&plain, rng.u16(1..=3), method)
    }
}

fn random_fatbin(rng: &mut Rng, packed: &mut Vec<Packed>) -> Vec<u8> {
    let first = packed.len();
    for _ in 0..rng.usize(1..4) {
        let (processor, code) = if rng.bool() {
            ("sm_120", sm_120())
        } else {
            ("sm_80", ptx(&"k".repeat(rng.usize(1..20))))
        };
        packed.push(Packed {
            processor,
            code,
            method: rng
                .choice([Method::None, Method::Lz4, Method::Zstd])
                .unwrap(),
        });
    }
    let entries = packed[first..].iter().map(|one| {
        (
            one.processor[3..].parse().unwrap(),
            &one.code[..],
            one.method,
        )
    });
    build::fatbin(&entries.collect::<Vec<_>>())
}

#[test]
fn what_is_built_is_read_back() {
    let scratch = Scratch::new();
    let mut rng = Rng::with_seed(1);
    let mut packed = Vec::new();
    for number in 0..100 {
        let is_amd = rng.bool();
        let mut joined = build::Fields::default();
        for _ in 0..rng.usize(1..4) {
            joined = if is_amd {
                joined
                    .align(4096)
                    .bytes(&random_bundle(&mut rng, &mut packed))
            } else {
                joined
                    .bytes(&random_fatbin(&mut rng, &mut packed))
                    .bytes(&[0; 8][..rng.usize(..2) * 8])
            };
        }
        let section = rng
            .choice([if is_amd { ".hip_fatbin" } else { ".nv_fatbin" }, ".rodata"])
            .unwrap();
        let library = || build::library(&[(section, SHT_PROGBITS, &joined.0)]);
        let file = match rng.u8(..4) {
            0 => joined.0.clone(),
            1 => library(),
            2 => build::wheel(&[("lib.so", &library())]),
            _ => build::gzip(&build::tar(&[("lib.so", &library())])),
        };
        scratch.write(&format!("built/{number:03}"), file);
    }
    let rows = scratch
        .json(&["objects", "--hash", "built"])
        .exits(0)
        .rows();
    for (
        row,
        Packed {
            processor,
            code,
            method,
        },
    ) in rows.iter().zip(&packed)
    {
        let digest: String = Sha256::digest(code)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let read = ["processor", "compression", "status", "sha256"]
            .map(|field| row[field].as_str().unwrap());
        assert_eq!(
            read,
            [processor, &*method.name(), "complete", &digest],
            "{row}"
        );
        assert_eq!(row["size"], code.len(), "{row}");
    }
    assert_eq!(rows.len(), packed.len());
}

/// Reads a file that must be refused as malformed, and returns the reasons given.
#[track_caller]
fn refusal(bytes: &[u8], flags: &[&str]) -> String {
    let scratch = Scratch::new();
    scratch.write("input", bytes);
    run_in_1_gb(&scratch, &[&["kernels", "input"], flags].concat())
        .exits(3)
        .stderr
}

#[track_caller]
fn assert_says(text: &str, any_of: &[&str]) {
    assert!(
        any_of.iter().any(|part| text.contains(part)),
        "none of {any_of:?} in: {text}"
    );
}

fn claiming(mut bytes: Vec<u8>, at: usize, claim: u64) -> Vec<u8> {
    patch(&mut bytes, at, &claim.to_le_bytes());
    bytes
}

#[test]
fn a_claim_of_3_gb_costs_only_what_the_stream_yields() {
    for method in [Method::Zlib, Method::Zstd] {
        let bundle = claiming(
            build::compressed_bundle(&small_bundle(), 3, method),
            CCOB_V3_SIZE,
            3_000_000_000,
        );
        assert_says(&refusal(&bundle, &[]), &["3000000000"]);
    }
    for method in [Method::Lz4, Method::Zstd] {
        let fatbin = claiming(
            build::fatbin(&[(120, &sm_120(), method)]),
            FATBIN_FIRST_SIZE,
            3_000_000_000,
        );
        assert_says(&refusal(&fatbin, &[]), &["3000000000"]);
    }
}

#[test]
fn a_claim_of_1_tb_names_the_limit() {
    let bundle = claiming(
        build::compressed_bundle(&small_bundle(), 3, Method::Zstd),
        CCOB_V3_SIZE,
        1 << 40,
    );
    assert_says(&refusal(&bundle, &[]), &["--max-unpacked"]);
    let fatbin = claiming(
        build::fatbin(&[(120, &sm_120(), Method::Lz4)]),
        FATBIN_FIRST_SIZE,
        1 << 40,
    );
    assert_says(&refusal(&fatbin, &[]), &["--max-unpacked"]);
}

#[test]
fn a_claim_of_2_to_the_60_entries_names_the_count() {
    assert_says(
        &refusal(&claiming(small_bundle(), 24, 1 << 60), &[]),
        &[&(1u64 << 60).to_string()],
    );
}

#[test]
fn five_million_open_braces_are_malformed() {
    let module = [
        ptx("first"),
        b".entry deep ".to_vec(),
        vec![b'{'; 5_000_000],
    ]
    .concat();
    assert_says(&refusal(&module, &[]), &["brace", "ends inside"]);
}

#[test]
fn a_tar_cut_between_members_is_malformed() {
    let first = sm_120();
    let tar = build::tar(&[("first", &first), ("second", &gfx1100())]);
    assert_says(&refusal(&tar[..512 + first.len() + 1], &[]), &["malformed"]);
}

#[test]
fn entries_that_share_their_bytes_do_not_multiply_them() {
    const ENTRIES: u64 = 2000;
    let id = hip_id("gfx1100");
    let mut code = gfx1100();
    code.resize(4 << 20, 0);
    let code_at = 32 + ENTRIES * (24 + id.len() as u64);
    let mut bundle = build::start(b"__CLANG_OFFLOAD_BUNDLE__").u64(ENTRIES);
    for _ in 0..ENTRIES {
        bundle = bundle
            .u64(code_at)
            .u64(code.len() as u64)
            .u64(id.len() as u64)
            .bytes(id.as_bytes());
    }
    let scratch = Scratch::new();
    scratch.write(
        "input",
        build::compressed_bundle(&bundle.bytes(&code).0, 3, Method::Zstd),
    );
    let run = run_in_1_gb(&scratch, &["kernels", "input", "--format", "json"]);
    assert!(matches!(run.status, Some(0 | 3)), "{}", run.stderr);
    assert_eq!(run.column("name")[..2], ["crowded", "halve"]);
}

/// A limit refuses the input and names its flag, and the flag raises it.
#[track_caller]
fn assert_limits(input: &[u8], flag: &str, too_low: usize, enough: usize) {
    assert_says(&refusal(input, &[flag, &too_low.to_string()]), &[flag]);
    let run =
        Scratch::new()
            .write("input", input)
            .json(&["kernels", "input", flag, &enough.to_string()]);
    assert_eq!(run.exits(0).column("name")[..2], ["crowded", "halve"]);
}

#[test]
fn max_unpacked_limits_one_buffer() {
    let plain = small_bundle();
    assert_limits(
        &build::compressed_bundle(&plain, 3, Method::Zstd),
        "--max-unpacked",
        plain.len() - 1,
        plain.len(),
    );
}

#[test]
fn max_total_limits_all_that_an_input_unpacks() {
    let plain = small_bundle();
    let names: Vec<_> = (0..10).map(|number| format!("{number}.hipfb")).collect();
    let members: Vec<_> = names
        .iter()
        .map(|name| (name.as_str(), &plain[..]))
        .collect();
    let joined = build::compressed_bundle(&plain, 3, Method::Zstd).repeat(10);
    for input in [
        build::wheel(&members),
        build::gzip(&build::tar(&members)),
        joined,
    ] {
        assert_limits(&input, "--max-total", 5 * plain.len(), 30 * plain.len());
    }
}

fn nested(depth: usize) -> Vec<u8> {
    (0..depth).fold(small_bundle(), |inner, _| {
        build::wheel(&[("inner", &inner)])
    })
}

#[test]
fn max_depth_limits_nesting() {
    assert_limits(&nested(4), "--max-depth", 2, 8);
    assert_says(&refusal(&nested(100), &[]), &["--max-depth"]);
}
