//! What becomes of each file, by what the reading of the input found in it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Keep;
use crate::arch::Target;
use crate::format::container::Format;
use crate::format::model::{Kind, Status};
use crate::inventory::{CodeObject, File, Inventory, Role};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    /// It has nothing for other GPUs.
    Keep,
    Rewrite,
    Drop,
    LeaveAlone(String),
}

pub(super) struct Treatments {
    /// By the path below the input.
    by_path: BTreeMap<String, Treatment>,
}

impl Treatments {
    pub fn of(inventory: &Inventory, keep: Keep) -> Self {
        let files = inventory
            .files_with_code()
            .filter(|file| file.objects().any(|object| !object.is_incidental()));
        Self {
            by_path: files
                .map(|file| (file.relative().replace('\\', "/"), treatment(file, keep)))
                .collect(),
        }
    }

    /// `None` for a file without GPU code that stays.
    pub fn for_path(&self, relative: &str, keep: Keep) -> Option<Treatment> {
        if let Some(treatment) = self.by_path.get(relative) {
            return Some(treatment.clone());
        }
        let inside = format!("{relative}/");
        if self
            .by_path
            .range(inside.clone()..)
            .next()
            .is_some_and(|(path, _)| path.starts_with(&inside))
        {
            return Some(Treatment::LeaveAlone("it is an archive".to_owned()));
        }
        // Tensile's index of the code objects beside it. The one without a processor is needed by all.
        let is_index = text::base_name(relative).starts_with("TensileLibrary")
            && !relative.contains("fallback.");
        (is_index && names_only_other_processors(relative, Kind::Amdgpu, keep))
            .then_some(Treatment::Drop)
    }
}

pub(super) fn is_kept(object: &CodeObject, keep: Keep) -> bool {
    keep.keeps(object.kind, object.target())
}

/// NCCL is NVIDIA's too, but under the BSD licence.
fn is_proprietary(file: &File) -> bool {
    const MORE: [&str; 6] = [
        "libcufile",
        "libnvshmem",
        "libnvrtc",
        "libnvcomp",
        "libnvonnx",
        "libcuquantum",
    ];
    let name = file.base_name();
    !name.starts_with("libnccl")
        && (file.is_nvidias_own() || MORE.iter().any(|start| name.starts_with(start)))
}

fn treatment(file: &File, keep: Keep) -> Treatment {
    let alone = |why: &str| Treatment::LeaveAlone(why.to_owned());
    if let Some(damaged) = file
        .objects()
        .find(|object| object.status() == Status::Malformed || !object.is_code())
    {
        return Treatment::LeaveAlone(format!(
            "not all of it can be read: {}",
            damaged.problems().next().unwrap_or("it is damaged")
        ));
    }
    let others: Vec<_> = file
        .objects()
        .filter(|object| !is_kept(object, keep))
        .collect();
    if others.is_empty() {
        return Treatment::Keep;
    }
    if is_proprietary(file) {
        return alone("NVIDIA's licence forbids changing its libraries");
    }
    if file.objects().any(|object| object.conflict().is_some()) {
        return alone("a header and its code disagree on the processor");
    }
    let is_all_others = others.len() == file.objects().count();
    let is_named_other = names_only_other_processors(file.relative(), others[0].kind, keep);
    let is_rewritten = |object: &CodeObject| {
        object.role() != Role::Embedded
            && matches!(
                object.container.format,
                Some(Format::Fatbin | Format::Bundle | Format::CompressedBundle)
            )
    };
    match &file.host {
        None if is_all_others && is_named_other => Treatment::Drop,
        None if is_all_others => {
            alone("it is for other GPUs, but neither its name nor its folder says so")
        }
        Some(host) if !host.is_linked => alone("it is not linked yet"),
        Some(host) if !host.is_elf => alone(
            "Windows' and macOS's libraries are not rewritten, since that voids their signatures",
        ),
        _ if others.iter().any(|object| is_rewritten(object)) => Treatment::Rewrite,
        _ if others.iter().all(|object| object.role() == Role::Embedded) => {
            alone("its code lies in data, where the library chooses among it itself")
        }
        _ => alone("only fatbins and bundles are rewritten"),
    }
}

/// Whether a path states some processor, and none that is kept.
fn names_only_other_processors(path: &str, kind: Kind, keep: Keep) -> bool {
    static PROCESSOR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[^A-Za-z0-9])(?:(gfx[0-9]{1,3}[0-9a-f]{2})|[sS][mM]_?([0-9]{2,3}[af]?))")
            .expect("a valid pattern")
    });
    let mut targets = Vec::new();
    for found in PROCESSOR.captures_iter(path) {
        if !path[found.get_match().end()..].starts_with(|c: char| c.is_ascii_alphanumeric()) {
            targets.extend(found.get(1).map(|name| Target::plain(name.as_str())));
            targets.extend(
                found
                    .get(2)
                    .map(|number| Target::plain(&format!("sm_{}", number.as_str()))),
            );
        }
    }
    !targets.is_empty() && targets.iter().all(|target| !keep.keeps(kind, Some(target)))
}
