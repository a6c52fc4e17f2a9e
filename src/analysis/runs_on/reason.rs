//! Why code loads or does not, in words.

use super::{FileVerdict, Object, Verdict};
use crate::format::model::{Kind, Status};
use crate::inventory::Role;
use crate::query::group;
use crate::target::amd::Version;
use crate::target::loader::Form;
use crate::target::nvidia::{JETSON, Sm, Suffix};
use crate::target::{self, Target};
use crate::text;

/// The major version, and a number that grows within it.
fn position(processor: &str) -> Option<(u32, u32)> {
    match Sm::parse(processor) {
        Some(sm) => Some((sm.current_number() / 10, sm.current_number())),
        None => Version::of(processor).map(|version| (version.major.into(), version.rank())),
    }
}

pub(super) fn generation(processor: &str) -> Option<u32> {
    position(processor).map(|(major, _)| major)
}

/// The entry that comes closest to loading: of the GPU's vendor and generation, if there is one.
pub(super) fn nearest<'a>(gpu: &Target, entries: impl IntoIterator<Item = &'a Object>) -> Option<&'a Object> {
    let own = position(gpu.processor());
    entries.into_iter().filter(|entry| entry.vendor().is_some()).min_by_key(|entry| {
        let places = own.zip(entry.processor().and_then(position));
        let distance = places.map_or((u32::MAX, 0), |(own, other)| (own.0.abs_diff(other.0), own.1.abs_diff(other.1)));
        (entry.vendor() != gpu.vendor(), distance, entry.kind)
    })
}

/// "sm_90 cubin", "gfx942 code".
fn code(object: &Object) -> String {
    let target = object.target().map_or("unknown", Target::as_str);
    match object.kind {
        Kind::Spirv => "SPIR-V".to_owned(),
        Kind::Ptx => format!("{target} PTX"),
        Kind::Amdgpu | Kind::Unknown => format!("{target} code"),
        kind => format!("{target} {}", kind.name()),
    }
}

pub(super) fn ptx_numbers(version: &str) -> Option<(u32, u32)> {
    let (major, minor) = version.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// The CUDA release that introduced a PTX version, by the release history in NVIDIA's PTX manual.
fn cuda_release(ptx_version: &str) -> Option<(u32, u32)> {
    match ptx_numbers(ptx_version)? {
        (major @ 7, minor @ 0..=8) | (major @ 8, minor @ 0..=5) | (major @ 9, minor @ 0..=2) => {
            Some((major + 4, minor))
        }
        (8, minor @ 6..=8) => Some((12, minor + 1)),
        _ => None,
    }
}

fn driver_needed(ptx_version: Option<&str>) -> String {
    let Some(version) = ptx_version else { return String::new() };
    let release = cuda_release(version).map_or(String::new(), |(major, minor)| format!(" (CUDA {major}.{minor})"));
    format!(", and must know PTX {version}{release}")
}

pub(super) fn loads(gpu: &Target, object: &Object) -> String {
    let mut reason = match object.kind.form() {
        Some(Form::Machine) => format!("loads the {}", code(object)),
        _ => {
            let ptx_version = object.module().and_then(|module| module.ptx_version.as_deref());
            format!("the driver compiles the {}{}", code(object), driver_needed(ptx_version))
        }
    };
    let features = object.target().map(|target| target.features).unwrap_or_default();
    for ((feature, needed), (_, stated)) in features.named().into_iter().zip(gpu.features.named()) {
        if let (Some(on), None) = (needed, stated) {
            reason += &format!(", if {feature} is {}", if on { "on" } else { "off" });
        }
    }
    if object.role() == Role::Relocatable {
        reason += ", once it is linked";
    }
    if object.status() == Status::Malformed {
        reason += ", but it is malformed";
    }
    reason
}

pub(super) fn relinks(module: &Object, ptx_version: Option<&str>) -> String {
    format!("the driver relinks it from the {}{}", code(module), driver_needed(ptx_version))
}

pub(super) fn lacks_selection(object: &Object) -> String {
    format!("the {} would load, but has none of the selected kernels", code(object))
}

pub(super) fn does_not_load(gpu: &Target, nearest: Option<&Object>) -> String {
    let Some((object, target)) = nearest.and_then(|object| Some((object, object.target()?))) else {
        return "the filter leaves no code".to_owned();
    };
    if let Some(vendor) = target.vendor().filter(|_| target.vendor() != gpu.vendor()) {
        return format!("it has code for {} GPUs only", vendor.name());
    }
    let why = match (Sm::parse(gpu.processor()), Sm::parse(target.processor())) {
        _ if object.kind == Kind::Unknown => "is in no known format",
        _ if object.kind.form().is_none() => "is input to a compiler or linker, not to the driver",
        (_, Some(code)) if code.suffix == Suffix::Exact => "runs on that processor alone",
        (Some(own), Some(code)) if code.current_number() > own.current_number() => "is for newer GPUs",
        (Some(own), _) if JETSON.contains(&own.number) => "does not load on a Jetson, and no PTX fits",
        (Some(_), _) => "runs only within its generation, and no PTX fits",
        _ if !target.features.compatible(gpu.features) => "needs other xnack or sramecc settings",
        _ if target.processor().ends_with("-generic") => "does not cover this processor",
        _ => "runs on that processor alone",
    };
    format!("the nearest is the {}, which {why}", code(object))
}

pub(super) fn of_file(gpu: &Target, file: &FileVerdict) -> String {
    let containers = &file.containers;
    let noun = containers[0].container.format.map_or("container", |format| format.name());
    let (failing, loading): (Vec<_>, Vec<_>) = containers.iter().partition(|judged| judged.verdict == Verdict::None);
    let closest = nearest(gpu, failing.iter().filter_map(|judged| judged.nearest.as_ref()));
    let is_closest = |object: Option<&Object>| object.map(|object| &object.id) == closest.map(|object| &object.id);
    let closest_miss =
        failing.iter().find(|judged| is_closest(judged.nearest.as_ref())).map_or("", |judged| &judged.reason);
    let (few, all) = (text::grouped(failing.len() as u64), text::count(containers.len(), noun));
    match file.verdict {
        Verdict::None => closest_miss.to_owned(),
        Verdict::Partial if file.is_split_by_gpu => {
            let others =
                target::in_natural_order(failing.iter().filter_map(|judged| judged.nearest.as_ref()?.processor()));
            format!(
                "{few} of {all} are meant for other GPUs ({}). That is normal for a library that picks its code by \
                 GPU, and does not mean that it is broken",
                text::some_of(&others, 6)
            )
        }
        Verdict::Partial => format!("nothing loads from {few} of {all}: {closest_miss}"),
        _ => {
            let mut ways = group::group_by(loading, |judged| &judged.reason);
            ways.sort_by_key(|way| std::cmp::Reverse((way[0].verdict, way.len())));
            if let [only] = &ways[..] {
                return only[0].reason.clone();
            }
            let ways: Vec<_> = ways
                .iter()
                .take(4)
                .map(|way| format!("in {}, {}", text::count(way.len(), noun), way[0].reason))
                .collect();
            ways.join("; ")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ptx_version_names_its_cuda_release() {
        let releases = ["7.8", "8.5", "8.7", "9.0", "12.0", "x"].map(cuda_release);
        assert_eq!(releases, [Some((11, 8)), Some((12, 5)), Some((12, 8)), Some((13, 0)), None, None]);
    }
}
