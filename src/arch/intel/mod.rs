//! Intel's processors, and which code its driver loads for them.

use super::loader::{Fit, Form};
use super::{Processor, Target, Words};

mod occupancy;

/// The pseudo-processor of SPIR-V and bitcode that the driver compiles for any Intel GPU.
pub(crate) const SPIRV: &str = "spir64";

pub(super) const WORDS: Words = Words {
    name: "Intel",
    platform: "XPU",
    common_gpus: &[
        "Arc B580",
        "Arc A770",
        "Max 1550",
        "Lunar Lake",
        "Meteor Lake",
        "Panther Lake",
    ],
    occupancy: "threads per vector engine",
    spills: ("spills", "byte"),
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Chip {
    name: &'static str,
    /// Major and minor of its IP version.
    version: (u32, u32),
    family: Family,
    /// The chip whose code also runs here.
    served_by: &'static str,
    /// PCI device IDs, as ranges.
    devices: &'static [(u16, u16)],
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Family {
    /// In a zebin's notes.
    number: u32,
    /// In a fat binary.
    name: &'static str,
}

impl Chip {
    fn first_of_family(name: &str) -> Option<&'static Self> {
        // A fat binary spells some families without their hyphen.
        let name = match name {
            "adls" => "adl-s",
            "adlp" => "adl-p",
            "adln" => "adl-n",
            "nvls" => "nvl",
            "nvlp" => "nvl-p",
            other => other,
        };
        CHIPS.iter().find(|chip| chip.family.name == name)
    }

    fn has_device(&self, id: u16) -> bool {
        self.devices
            .iter()
            .any(|&(first, last)| (first..=last).contains(&id))
    }
}

const fn chip(
    name: &'static str,
    version: (u32, u32),
    (number, family): (u32, &'static str),
    served_by: &'static str,
    devices: &'static [(u16, u16)],
) -> Chip {
    Chip {
        name,
        version,
        family: Family {
            number,
            name: family,
        },
        served_by,
        devices,
    }
}

#[rustfmt::skip]
static CHIPS: [Chip; 25] = [
    chip("tgllp", (12, 0), (29, "tgllp"), "", &[(0x9a40, 0x9af8)]),
    chip("rkl", (12, 1), (30, "rkl"), "", &[(0x4c80, 0x4c9a)]),
    chip("adl-s", (12, 2), (31, "adl-s"), "", &[(0x4680, 0x4693), (0xa780, 0xa78b)]),
    chip("adl-p", (12, 3), (32, "adl-p"), "", &[(0x4626, 0x463a), (0x46a0, 0x46c3), (0xa720, 0xa721), (0xa7a0, 0xa7ad)]),
    chip("adl-n", (12, 4), (33, "adl-n"), "", &[(0x46d0, 0x46d4)]),
    chip("dg1", (12, 10), (1210, "dg1"), "", &[(0x4905, 0x4909)]),
    chip("acm-g10", (12, 55), (1270, "dg2"), "", &[(0x4f80, 0x4f84), (0x5690, 0x5692), (0x56a0, 0x56a2), (0x56af, 0x56af), (0x56be, 0x56c0), (0x56c2, 0x56c2)]),
    chip("acm-g11", (12, 56), (1270, "dg2"), "acm-g10", &[(0x4f87, 0x4f88), (0x5693, 0x5695), (0x56a5, 0x56a6), (0x56b0, 0x56b1), (0x56ba, 0x56bd), (0x56c1, 0x56c1)]),
    chip("acm-g12", (12, 57), (1270, "dg2"), "acm-g10", &[(0x4f85, 0x4f86), (0x5696, 0x5697), (0x56a3, 0x56a4), (0x56b2, 0x56b3)]),
    chip("pvc", (12, 60), (1271, "pvc"), "", &[(0x0b69, 0x0b6e), (0x0bd0, 0x0bd0), (0x0bd5, 0x0bdb)]),
    chip("pvc-vg", (12, 61), (1271, "pvc"), "", &[(0x0bd4, 0x0bd4)]),
    chip("mtl-u", (12, 70), (1272, "mtl"), "", &[(0x7d40, 0x7d40), (0x7d45, 0x7d45)]),
    chip("mtl-h", (12, 71), (1272, "mtl"), "mtl-u", &[(0x7d55, 0x7d55), (0x7dd5, 0x7dd5)]),
    chip("arl-h", (12, 74), (1273, "arl"), "", &[(0x7d51, 0x7d51), (0x7dd1, 0x7dd1)]),
    // It runs the code of mtl-u, but is of another family.
    chip("arl-s", (12, 70), (1273, "arl"), "", &[(0x7d41, 0x7d41), (0x7d67, 0x7d67)]),
    chip("bmg-g21", (20, 1), (1274, "bmg"), "", &[(0xe202, 0xe216)]),
    chip("bmg-g31", (20, 2), (1274, "bmg"), "bmg-g21", &[(0xe220, 0xe223)]),
    chip("lnl-m", (20, 4), (1275, "lnl"), "bmg-g21", &[(0x6420, 0x6420), (0x64a0, 0x64b0)]),
    chip("ptl-h", (30, 0), (1300, "ptl"), "", &[(0xb080, 0xb08f), (0xb0a0, 0xb0a0), (0xb0b0, 0xb0b0)]),
    chip("ptl-u", (30, 1), (1300, "ptl"), "ptl-h", &[(0xb090, 0xb090)]),
    chip("wcl", (30, 3), (1300, "ptl"), "ptl-h", &[(0xfd80, 0xfd81)]),
    chip("nvl-s", (30, 4), (1340, "nvl"), "ptl-h", &[(0xd740, 0xd740), (0xd743, 0xd744)]),
    chip("nvl-u", (30, 5), (1340, "nvl"), "ptl-h", &[(0xd741, 0xd742), (0xd745, 0xd745)]),
    chip("nvl-p", (35, 10), (1360, "nvl-p"), "", &[(0xd74a, 0xd74b), (0xd750, 0xd757), (0xd75f, 0xd75f)]),
    chip("cri", (35, 11), (1380, "cri"), "", &[(0x674c, 0x6750)]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Xe {
    Chip(&'static Chip),
    /// Code that names only a family, by its first chip.
    Family(&'static Chip),
    /// An IP version that is newer than our table.
    Unknown(u32, u32),
}

pub(super) fn owns(name: &str) -> bool {
    name == SPIRV || Xe::parse(name).is_some()
}

pub(super) fn known_processors() -> impl Iterator<Item = &'static str> {
    CHIPS.iter().map(|chip| chip.name)
}

/// The processor of a GPU that is named as `bmg-g21`, `intel_gpu_bmg_g21`, `bmg` or `20.1.0`.
pub(super) fn gpu_processor(name: &str) -> Option<String> {
    let xe = Xe::parse(&name.trim_start_matches("intel_gpu_").replace('_', "-"))?;
    match xe {
        Xe::Chip(chip) | Xe::Family(chip) => Some(chip.name.to_owned()),
        Xe::Unknown(20.., _) => Some(name.to_owned()),
        Xe::Unknown(..) => None,
    }
}

/// The processor of a PCI device, and whether it is a card of its own.
pub(crate) fn of_device(id: u16) -> Option<(&'static str, bool)> {
    let chip = CHIPS.iter().find(|chip| chip.has_device(id))?;
    let is_card = matches!(chip.family.name, "dg1" | "dg2" | "pvc" | "bmg" | "cri");
    Some((chip.name, is_card))
}

/// From a fat binary's member name or a note: an IP version such as `12.60.7`, or a family.
pub(crate) fn target(stated: &str) -> Target {
    let family = Chip::first_of_family(stated).map(Xe::Family);
    match family.or_else(|| Xe::parse(stated)) {
        Some(xe @ Xe::Chip(chip)) => Target::stated_as(chip.name, Processor::Intel(xe), stated),
        Some(xe) => Target::stated_as(stated, Processor::Intel(xe), stated),
        None => Target::plain(stated),
    }
}

pub(crate) fn family_target(number: u32) -> Option<Target> {
    let chip = CHIPS.iter().find(|chip| chip.family.number == number)?;
    Some(target(chip.family.name))
}

/// Whether code is for a stepping from before the chip was sold. The driver compares the revision too.
pub(super) fn is_for_early_stepping(code: &Target) -> bool {
    // The versions that ocloc gives these chips' names.
    const SOLD: [(&str, u32); 8] = [
        ("12.55", 8),
        ("12.56", 5),
        ("12.60", 7),
        ("12.61", 7),
        ("12.70", 4),
        ("12.71", 4),
        ("12.74", 4),
        ("20.4", 4),
    ];
    let Some((version, revision)) = code.as_stated().rsplit_once('.') else {
        return false;
    };
    let Ok(revision) = revision.parse::<u32>() else {
        return false;
    };
    SOLD.iter()
        .any(|&(chip, sold)| chip == version && revision < sold)
}

fn xe_of(target: &Target) -> Option<Xe> {
    if let Processor::Intel(xe) = target.processor()? {
        Some(xe)
    } else {
        None
    }
}

impl Xe {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let numbers: Option<Vec<u32>> = name.split('.').map(|part| part.parse().ok()).collect();
        if let Some(&[major @ 8..1024, minor @ ..256, _]) = numbers.as_deref() {
            let chip = CHIPS.iter().find(|chip| chip.version == (major, minor));
            return Some(chip.map_or(Self::Unknown(major, minor), Self::Chip));
        }
        if let Some(chip) = CHIPS.iter().find(|chip| chip.name == name) {
            return Some(Self::Chip(chip));
        }
        Chip::first_of_family(name).map(Self::Family)
    }

    fn chip(self) -> Option<&'static Chip> {
        match self {
            Self::Chip(chip) | Self::Family(chip) => Some(chip),
            Self::Unknown(..) => None,
        }
    }

    pub(super) fn version(self) -> (u32, u32) {
        match self {
            Self::Chip(chip) | Self::Family(chip) => chip.version,
            Self::Unknown(major, minor) => (major, minor),
        }
    }

    /// Equal for the chips that one build serves.
    pub(super) fn generation(self) -> u32 {
        let (major, minor) = self.server().map_or(self.version(), |chip| chip.version);
        major << 8 | minor
    }

    fn server(self) -> Option<&'static Chip> {
        let served_by = self.chip()?.served_by;
        CHIPS.iter().find(|other| other.name == served_by)
    }

    pub(super) fn family(self) -> Option<(&'static str, String)> {
        let architecture = match self.version() {
            (12, ..55) => "Xe-LP",
            (12, ..60) => "Xe-HPG",
            (12, ..70) => "Xe-HPC",
            (12, _) => "Xe-LPG",
            (20, _) => "Xe2",
            (30, _) => "Xe3",
            _ => "Xe3P",
        };
        Some((architecture, self.chip()?.name.to_owned()))
    }

    pub fn has_doubles(self) -> bool {
        self.version() >= (12, 60)
    }

    /// Only two IP versions can differ.
    pub(super) fn agrees_with(self, other: Self) -> bool {
        matches!(self, Self::Family(_))
            || matches!(other, Self::Family(_))
            || self.version() == other.version()
    }

    pub(super) fn fit(self, code: &Target, form: Form) -> Option<Fit> {
        let closeness = match (form, xe_of(code)) {
            (Form::Machine, _) if is_for_early_stepping(code) => return None,
            (Form::Portable, _) if code.processor_name() == SPIRV => 0,
            (Form::Machine, Some(Self::Family(chip))) if self.chip()?.family == chip.family => 2,
            (Form::Machine, Some(own @ (Self::Chip(_) | Self::Unknown(..))))
                if own.version() == self.version() =>
            {
                3
            }
            (Form::Machine, Some(Self::Chip(chip))) if self.server() == Some(chip) => 1,
            _ => return None,
        };
        Some(Fit::new(form, closeness))
    }

    /// A fat binary is searched by name: for the GPU's own version, its family, or the family of a chip that serves it.
    pub(super) fn looks_at(self, member: &Target) -> bool {
        match xe_of(member) {
            Some(Self::Family(named)) => {
                // The driver's second try leads Nova Lake nowhere.
                let is_nova_lake = self.chip().is_some_and(|chip| chip.family.name == "nvl");
                let chips = [self.chip(), if is_nova_lake { None } else { self.server() }];
                chips
                    .iter()
                    .flatten()
                    .any(|chip| chip.family == named.family)
            }
            Some(other) => other.version() == self.version() && !is_for_early_stepping(member),
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_familys_member_serves_lunar_lake_where_the_same_code_by_version_does_not() {
        let gpu = Xe::parse("lnl-m").unwrap();
        let code = target("20.1.0");
        assert!(gpu.fit(&code, Form::Machine).is_some());
        assert!(gpu.looks_at(&target("bmg")) && !gpu.looks_at(&code));
        assert!(
            Xe::parse("bmg-g21")
                .unwrap()
                .fit(&target("20.4.4"), Form::Machine)
                .is_none()
        );
        assert!(
            Xe::parse("pvc-vg")
                .unwrap()
                .fit(&target("pvc"), Form::Machine)
                .is_some()
        );
        assert!(
            Xe::parse("pvc-vg")
                .unwrap()
                .fit(&target("12.60.7"), Form::Machine)
                .is_none()
        );
    }
}
