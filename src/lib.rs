//! Reads the AMD, NVIDIA, Intel and Apple GPU code inside libraries, wheels and folders, with no GPU and no toolkit.
//!
//! ```
//! use gpubrowse::{Filter, Inventory};
//!
//! let inventory = Inventory::open("fixtures/bundle.hipfb")?;
//! let kernels = inventory.kernels(&Filter::parse("gfx942 gemm")?);
//! assert!(kernels[0].demangled().contains("gemm"));
//! assert_eq!(kernels[0].number("wavefront_size"), Some(64));
//! # Ok::<(), gpubrowse::Error>(())
//! ```
#![warn(missing_docs)]
#![deny(unsafe_code)]
// The API asks for a part of what the program does.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod analysis;
mod api;
mod arch;
mod blob;
#[cfg(feature = "cli")]
mod cli;
mod format;
mod inventory;
mod isa;
mod load;
mod machine;
mod name;
mod process;
mod prune;
mod query;
mod report;
mod text;
#[cfg(feature = "cli")]
mod tui;

pub use api::{CodeObject, Error, Filter, Finding, Inventory, Kernel, Options, Value, Verdict};

/// Reads a library as the link check does. For the fuzz targets alone.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn read_linking(library: &[u8]) {
    std::hint::black_box(format::dynamic::parse(library).ok());
    std::hint::black_box(format::dynamic::symbols(library).ok());
    std::hint::black_box(format::dynamic::likeness(library, "name"));
}

/// Reads a profile, and joins it with the code that it brings. For the fuzz targets alone.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn read_profile(bytes: Vec<u8>) {
    let Ok(profile) = load::profile::read(bytes.into(), None, Default::default()) else {
        return;
    };
    let loader = load::Loader::new(load::profile::inputs(&profile), Default::default());
    loader.run();
    let examined =
        analysis::profile::summary::examine(analysis::profile::join(&profile, &loader.snapshot()));
    std::hint::black_box(analysis::profile::summary::Totals::of(&profile, &examined));
    std::hint::black_box(analysis::profile::data::listing(
        &profile,
        &Vec::from_iter(&examined),
    ));
}

/// Prunes a library or a run of containers in memory, and reads the result. For the fuzz targets alone.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn prune_bytes(bytes: Vec<u8>) -> Option<Vec<u8>> {
    let gpus = ["sm_90", "gfx942"].map(|name| arch::gpu::Gpu::parse(name).expect("a known GPU"));
    let keep = prune::Keep::Fitting(&gpus);
    let bytes = blob::Blob::from(bytes);
    let plan = prune::plan::of(&bytes, keep).ok()??;
    let mut pruned = Vec::new();
    plan.write(&bytes, &mut pruned).expect("room in memory");
    assert_eq!(plan.len(), pruned.len() as u64);
    // What fails this is never given its name.
    matches!(prune::plan::of(&pruned.clone().into(), keep), Ok(None)).then_some(pruned)
}

/// Lists and explains every kernel, which the API does not. For the fuzz targets alone.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn explain_all(inventory: &Inventory) {
    for row in inventory.0.objects().flat_map(inventory::Row::kernels_of) {
        if let Some(kernel) = row.kernel().filter(|kernel| kernel.ptx().is_some())
            && let Ok(bytes) = row.object.bytes()
        {
            let code = isa::ptx::PtxModule::new(bytes.text().into())
                .analysis(&kernel.name, kernel.source_span().unwrap_or_default());
            std::hint::black_box(analysis::explain::Explanation::of(code, &row).data(&row));
        }
        let Ok(program) = row.object.program() else {
            continue;
        };
        let Ok(function) = analysis::code::function(&program, &row) else {
            continue;
        };
        let Ok(listing) = isa::Disassembly::of(&program, &function) else {
            continue;
        };
        std::hint::black_box(listing.text());
        let explanation =
            analysis::explain::Explanation::of(isa::Analysis::of(&program, listing), &row);
        std::hint::black_box(explanation.data(&row));
    }
}

/// The whole program, for `main.rs` alone. Not a part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    cli::main()
}
