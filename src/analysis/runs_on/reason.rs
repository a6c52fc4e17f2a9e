//! Why code loads or does not, in words.

use super::{FileVerdict, Object, Verdict};
use crate::arch::loader::{self, Form};
use crate::arch::nvidia::driver::{Version, cuda_release};
use crate::arch::{self, Processor, Target};
use crate::format::model::{Kind, Status};
use crate::inventory::Role;
use crate::query::group;
use crate::text;

pub(super) const EMPTIED: &str = "the fatbin has no entry left, as after nvprune";

const NORMAL: &str = ". That is normal for a library that picks its code by GPU, and does not mean that it is broken";

fn position(target: &Target) -> Option<(u32, u32)> {
    target.processor().map(Processor::position)
}

pub(super) fn generation(object: &Object) -> Option<u32> {
    position(object.target()?).map(|(major, _)| major)
}

/// The entry that comes closest to loading: of the GPU's vendor and generation, if there is one.
pub(super) fn nearest<'a>(
    gpu: &Target,
    entries: impl IntoIterator<Item = &'a Object>,
) -> Option<&'a Object> {
    let own = position(gpu);
    entries
        .into_iter()
        .filter(|entry| entry.vendor().is_some())
        .min_by_key(|entry| {
            let places = own.zip(entry.target().and_then(position));
            let distance = places.map_or((u32::MAX, 0), |(own, other)| {
                (own.0.abs_diff(other.0), own.1.abs_diff(other.1))
            });
            (entry.vendor() != gpu.vendor(), distance, entry.kind)
        })
}

/// "sm_90 cubin", "gfx942 code".
fn code(object: &Object) -> String {
    let target = object.loads_as().map_or("unknown", Target::as_str);
    let noun = if matches!(object.kind, Kind::Amdgpu | Kind::Unknown) {
        "code"
    } else {
        object.kind.name()
    };
    object
        .kind
        .portable_label(target)
        .unwrap_or_else(|| format!("{target} {noun}"))
}

fn driver_needed(ptx_version: Option<&str>) -> String {
    let Some(version) = ptx_version else {
        return String::new();
    };
    let release = Version::parse(version)
        .and_then(cuda_release)
        .map_or(String::new(), |cuda| format!(" (CUDA {cuda})"));
    format!(", and must know PTX {version}{release}")
}

pub(super) fn loads(gpu: &Target, object: &Object, is_native: bool) -> String {
    let mut reason = match object.kind.form() {
        Some(Form::Machine) if is_native => format!("loads the {}", code(object)),
        Some(Form::Machine) => format!(
            "the driver compiles the SPIR-V that the {} keeps",
            code(object)
        ),
        _ => {
            let ptx_version = object
                .module()
                .and_then(|module| module.ptx_version.as_deref());
            format!(
                "the driver compiles the {}{}",
                code(object),
                driver_needed(ptx_version)
            )
        }
    };
    let features = object
        .target()
        .map(|target| target.features)
        .unwrap_or_default();
    for ((feature, needed), (_, stated)) in features.named().into_iter().zip(gpu.features.named()) {
        if let (Some(on), None) = (needed, stated) {
            reason += &format!(", if {feature} is {}", if on { "on" } else { "off" });
        }
    }
    if object
        .target()
        .is_some_and(|code| loader::is_unsure(gpu, code))
    {
        reason +=
            ", if the HIP runtime maps this processor to it, which we have not seen in its source";
    }
    reason.extend(
        object
            .module()
            .and_then(|module| module.min_os)
            .map(|system| format!(", on {system} or later")),
    );
    if object.needs_missing_doubles(gpu) {
        reason += ", but it uses Float64, which fails to compile there";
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
    format!(
        "the driver relinks it from the {}{}",
        code(module),
        driver_needed(ptx_version)
    )
}

pub(super) fn lacks_selection(object: &Object) -> String {
    format!(
        "the {} would load, but has none of the selected kernels",
        code(object)
    )
}

pub(super) fn does_not_load(gpu: &Target, nearest: Option<&Object>) -> String {
    let Some((object, target)) = nearest.and_then(|object| Some((object, object.loads_as()?)))
    else {
        return "the filter leaves no code".to_owned();
    };
    if let Some(vendor) = target.vendor().filter(|_| target.vendor() != gpu.vendor()) {
        return format!("it has code for {} GPUs only", vendor.name());
    }
    let why = match object.kind.form() {
        Some(_) => loader::why_unfit(gpu, target),
        None if object.kind == Kind::Unknown => "is in no known format",
        None => "is input to a compiler or linker, not to the driver",
    };
    format!("the nearest is the {}, which {why}", code(object))
}

pub(super) fn commonest(file: &FileVerdict) -> String {
    if let Some((meant, _)) = file.reason.split_once(NORMAL) {
        return format!("{meant}, as is normal where a library picks its code by GPU");
    }
    let failing: Vec<_> = file
        .containers
        .iter()
        .filter(|judged| judged.verdict == Verdict::None)
        .collect();
    let ways = group::group_by(&failing, |judged| &judged.reason);
    let Some(most) = ways
        .iter()
        .rev()
        .max_by_key(|way| way.len())
        .filter(|_| ways.len() > 1)
    else {
        return file.reason.clone();
    };
    let noun = file.containers[0]
        .container
        .format
        .map_or("container", |format| format.name());
    let [few, most_of_them] = [failing.len(), most.len()].map(|count| text::grouped(count as u64));
    let all = text::count(file.containers.len(), noun);
    format!(
        "nothing loads from {few} of {all}; in {most_of_them}, {}",
        most[0].reason
    )
}

pub(super) fn of_file(gpu: &Target, file: &FileVerdict) -> String {
    let containers = &file.containers;
    let noun = containers[0]
        .container
        .format
        .map_or("container", |format| format.name());
    let (failing, loading): (Vec<_>, Vec<_>) = containers
        .iter()
        .partition(|judged| judged.verdict == Verdict::None);
    let closest = nearest(
        gpu,
        failing.iter().filter_map(|judged| judged.nearest.as_ref()),
    );
    let is_closest = |object: Option<&Object>| {
        object.map(|object| &object.id) == closest.map(|object| &object.id)
    };
    let closest_miss = failing
        .iter()
        .find(|judged| is_closest(judged.nearest.as_ref()))
        .map_or("", |judged| &judged.reason);
    let few = text::grouped(failing.len() as u64);
    let all = text::count(containers.len(), noun);
    match file.verdict {
        Verdict::None => closest_miss.to_owned(),
        Verdict::Partial if file.is_split_by_gpu => {
            let others = arch::in_natural_order(
                failing
                    .iter()
                    .filter_map(|judged| judged.nearest.as_ref()?.processor_name()),
            );
            format!(
                "{few} of {all} are meant for other GPUs ({}){NORMAL}",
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
