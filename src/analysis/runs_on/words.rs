//! Why code loads or does not, in words.

use std::cmp::Reverse;

use super::shipped::nearest;
use super::{ContainerVerdict, FileVerdict, Outcome, Verdict};
use crate::arch::gpu::Gpu;
use crate::arch::loader::{self, Form};
use crate::arch::nvidia::driver::{Version, cuda_release};
use crate::arch::{self, Target};
use crate::format::model::{Kind, Status};
use crate::inventory::{CodeObject, Object, Role, Row};
use crate::name::short;
use crate::query::group;
use crate::text;

impl Outcome {
    pub fn reason(&self, gpu: &Gpu) -> String {
        match self {
            Self::Loads { object, is_native } => loads(&gpu.target, object, *is_native),
            Self::Relinked { source, .. } => format!(
                "the driver relinks it from the {}{}",
                code(source),
                must_know(self.ptx_version())
            ),
            Self::LacksSelection(object) => format!(
                "the {} would load, but has none of the selected kernels",
                code(object)
            ),
            Self::NoFit(nearest) => does_not_load(&gpu.target, nearest.as_ref()),
            Self::OtherHost(cpu) => format!(
                "the library is for {} CPUs, and {} comes with another",
                cpu.name(),
                gpu.name
            ),
            Self::Emptied => "the fatbin has no entry left, as after nvprune".to_owned(),
            Self::Unreadable(why) => format!("we cannot tell what loads: {why}"),
        }
    }
}

/// "sm_90 cubin", "gfx942 code".
fn code(object: &CodeObject) -> String {
    let target = object.loads_as().map_or("unknown", Target::as_str);
    match object.kind {
        Kind::Amdgpu | Kind::Unknown => format!("{target} code"),
        kind => kind
            .portable_label(target)
            .unwrap_or_else(|| format!("{target} {}", kind.name())),
    }
}

fn must_know(ptx_version: Option<&str>) -> String {
    let Some(version) = ptx_version else {
        return String::new();
    };
    match Version::parse(version).and_then(cuda_release) {
        Some(cuda) => format!(", and must know PTX {version} (CUDA {cuda})"),
        None => format!(", and must know PTX {version}"),
    }
}

fn loads(gpu: &Target, object: &CodeObject, is_native: bool) -> String {
    let mut reason = match object.kind.form() {
        Some(Form::Machine) if is_native => format!("loads the {}", code(object)),
        Some(Form::Machine) => format!(
            "the driver compiles the SPIR-V that the {} keeps",
            code(object)
        ),
        _ => format!(
            "the driver compiles the {}{}",
            code(object),
            must_know(object.ptx_version())
        ),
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
    if let Some(system) = object.module().and_then(|module| module.min_os) {
        reason += &format!(", on {system} or later");
    }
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

fn does_not_load(gpu: &Target, nearest: Option<&Object>) -> String {
    let Some((object, target)) = nearest.and_then(|object| Some((object, object.loads_as()?)))
    else {
        return "the filter leaves no code".to_owned();
    };
    if let Some(vendor) = target.vendor()
        && gpu.vendor() != Some(vendor)
    {
        return format!("it has code for {} GPUs only", vendor.name());
    }
    let why = match object.kind.form() {
        Some(_) => loader::why_unfit(gpu, target),
        None if object.kind == Kind::Unknown => "is in no known format",
        None => "is input to a compiler or linker, not to the driver",
    };
    format!("the nearest is the {}, which {why}", code(object))
}

impl FileVerdict {
    /// Where something does not load, it names the closest miss.
    pub fn reason(&self) -> String {
        match self.verdict {
            Verdict::None => self.closest_miss(),
            Verdict::Partial if self.is_split_by_gpu => format!(
                "{}. That is normal for a library that picks its code by GPU, and does not mean that it is broken",
                self.meant_for_others()
            ),
            Verdict::Partial => format!(
                "nothing loads from {}: {}",
                self.failing_share(),
                self.closest_miss()
            ),
            Verdict::Native | Verdict::Jit => self.ways_of_loading(),
        }
    }

    /// Like [`Self::reason`], but with the miss that most containers have.
    pub fn commonest_reason(&self) -> String {
        if self.is_split_by_gpu {
            return format!(
                "{}, as is normal where a library picks its code by GPU",
                self.meant_for_others()
            );
        }
        let ways = group::group_by(self.failing(), |judged| judged.outcome.reason(&self.gpu));
        match ways.iter().min_by_key(|way| Reverse(way.len())) {
            Some(most) if ways.len() > 1 => format!(
                "nothing loads from {}; in {}, {}",
                self.failing_share(),
                text::grouped(most.len() as u64),
                most[0].outcome.reason(&self.gpu)
            ),
            _ => self.reason(),
        }
    }

    /// For a file that loads in part, or whose code for this GPU has fewer kernels.
    pub fn lost_kernels(&self) -> Option<String> {
        if self.missing.is_empty() || self.verdict == Verdict::None {
            return None;
        }
        let missing = text::grouped(self.missing.len() as u64);
        let share = format!("{missing} of {}", text::count(self.kernels, "kernel"));
        let named = short::some_kernels(self.missing.iter().filter_map(Row::name), 3);
        Some(if self.is_split_by_gpu {
            format!("{share} exist only for other GPUs: {named}")
        } else {
            format!("lacks {share}: {named}")
        })
    }

    fn failing(&self) -> impl Iterator<Item = &ContainerVerdict> {
        self.containers
            .iter()
            .filter(|judged| judged.outcome.verdict() == Verdict::None)
    }

    fn container_noun(&self) -> &'static str {
        self.containers[0]
            .container
            .format
            .map_or("container", |format| format.name())
    }

    /// "1 of 2 fatbins".
    fn failing_share(&self) -> String {
        let failing = text::grouped(self.failing().count() as u64);
        format!(
            "{failing} of {}",
            text::count(self.containers.len(), self.container_noun())
        )
    }

    fn meant_for_others(&self) -> String {
        let others = arch::in_natural_order(
            self.failing()
                .filter_map(|judged| judged.outcome.nearest()?.processor_name()),
        );
        format!(
            "{} are meant for other GPUs ({})",
            self.failing_share(),
            text::some_of(&others, 6)
        )
    }

    fn closest_miss(&self) -> String {
        let misses = self.failing().filter_map(|judged| judged.outcome.nearest());
        let closest = nearest(&self.gpu.target, misses).map(|object| object.id());
        let judged = self
            .failing()
            .find(|judged| judged.outcome.nearest().map(|object| object.id()) == closest);
        judged
            .map(|judged| judged.outcome.reason(&self.gpu))
            .unwrap_or_default()
    }

    fn ways_of_loading(&self) -> String {
        let mut ways = group::group_by(&self.containers, |judged| judged.outcome.reason(&self.gpu));
        if let [only] = &ways[..] {
            return only[0].outcome.reason(&self.gpu);
        }
        ways.sort_by_key(|way| Reverse((way[0].outcome.verdict(), way.len())));
        let mut told = Vec::new();
        for way in ways.iter().take(4) {
            let count = text::count(way.len(), self.container_noun());
            told.push(format!("in {count}, {}", way[0].outcome.reason(&self.gpu)));
        }
        told.join("; ")
    }
}
