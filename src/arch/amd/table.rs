//! AMD processors, with the numbers that LLVM 23 gives them in `e_flags`.

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spec {
    pub name: &'static str,
    machine: u8,
    pub family: &'static str,
    pub xnack: bool,
    pub sramecc: bool,
    /// The generic processor whose code also runs here.
    pub generic: Option<&'static str>,
}

impl Spec {
    pub fn named(name: &str) -> Option<&'static Self> {
        SPECS.iter().find(|spec| spec.name == name)
    }

    /// By the low byte of `e_flags`.
    pub fn numbered(machine: u8) -> Option<&'static Self> {
        SPECS.iter().find(|spec| spec.machine == machine)
    }
}

/// Which of xnack and sramecc a processor has.
struct Has {
    xnack: bool,
    sramecc: bool,
}

const NEITHER: Has = Has {
    xnack: false,
    sramecc: false,
};
const XNACK: Has = Has {
    xnack: true,
    sramecc: false,
};
const BOTH: Has = Has {
    xnack: true,
    sramecc: true,
};

const fn row(
    machine: u8,
    name: &'static str,
    family: &'static str,
    has: Has,
    generic: &'static str,
) -> Spec {
    let generic = if generic.is_empty() {
        None
    } else {
        Some(generic)
    };
    Spec {
        name,
        machine,
        family,
        xnack: has.xnack,
        sramecc: has.sramecc,
        generic,
    }
}

pub(crate) static SPECS: &[Spec] = &[
    row(0x20, "gfx600", "GCN1", NEITHER, ""),
    row(0x21, "gfx601", "GCN1", NEITHER, ""),
    row(0x3a, "gfx602", "GCN1", NEITHER, ""),
    row(0x22, "gfx700", "GCN2", NEITHER, ""),
    row(0x23, "gfx701", "GCN2", NEITHER, ""),
    row(0x24, "gfx702", "GCN2", NEITHER, ""),
    row(0x25, "gfx703", "GCN2", NEITHER, ""),
    row(0x26, "gfx704", "GCN2", NEITHER, ""),
    row(0x3b, "gfx705", "GCN2", NEITHER, ""),
    row(0x28, "gfx801", "GCN3", XNACK, ""),
    row(0x2b, "gfx810", "GCN3", XNACK, ""),
    row(0x29, "gfx802", "GCN3/4", NEITHER, ""),
    row(0x2a, "gfx803", "GCN3/4", NEITHER, ""),
    row(0x3c, "gfx805", "GCN3/4", NEITHER, ""),
    row(0x2c, "gfx900", "GCN5", XNACK, "gfx9-generic"),
    row(0x2d, "gfx902", "GCN5", XNACK, "gfx9-generic"),
    row(0x2e, "gfx904", "GCN5", XNACK, "gfx9-generic"),
    row(0x31, "gfx909", "GCN5", XNACK, "gfx9-generic"),
    row(0x32, "gfx90c", "GCN5", XNACK, "gfx9-generic"),
    row(0x2f, "gfx906", "GCN5", BOTH, "gfx9-generic"),
    row(0x51, "gfx9-generic", "GCN5", XNACK, ""),
    row(0x30, "gfx908", "CDNA1", BOTH, ""),
    row(0x3f, "gfx90a", "CDNA2", BOTH, ""),
    row(0x40, "gfx940", "CDNA3", BOTH, ""),
    row(0x4b, "gfx941", "CDNA3", BOTH, ""),
    row(0x4c, "gfx942", "CDNA3", BOTH, "gfx9-4-generic"),
    row(0x4f, "gfx950", "CDNA4", BOTH, "gfx9-4-generic"),
    row(0x5f, "gfx9-4-generic", "CDNA3/4", BOTH, ""),
    row(0x33, "gfx1010", "RDNA1", XNACK, "gfx10-1-generic"),
    row(0x34, "gfx1011", "RDNA1", XNACK, "gfx10-1-generic"),
    row(0x35, "gfx1012", "RDNA1", XNACK, "gfx10-1-generic"),
    row(0x42, "gfx1013", "RDNA1", XNACK, "gfx10-1-generic"),
    row(0x52, "gfx10-1-generic", "RDNA1", XNACK, ""),
    row(0x36, "gfx1030", "RDNA2", NEITHER, "gfx10-3-generic"),
    row(0x37, "gfx1031", "RDNA2", NEITHER, "gfx10-3-generic"),
    row(0x38, "gfx1032", "RDNA2", NEITHER, "gfx10-3-generic"),
    row(0x39, "gfx1033", "RDNA2", NEITHER, "gfx10-3-generic"),
    row(0x3e, "gfx1034", "RDNA2", NEITHER, "gfx10-3-generic"),
    row(0x3d, "gfx1035", "RDNA2", NEITHER, "gfx10-3-generic"),
    row(0x45, "gfx1036", "RDNA2", NEITHER, "gfx10-3-generic"),
    row(0x53, "gfx10-3-generic", "RDNA2", NEITHER, ""),
    row(0x41, "gfx1100", "RDNA3", NEITHER, "gfx11-generic"),
    row(0x46, "gfx1101", "RDNA3", NEITHER, "gfx11-generic"),
    row(0x47, "gfx1102", "RDNA3", NEITHER, "gfx11-generic"),
    row(0x44, "gfx1103", "RDNA3", NEITHER, "gfx11-generic"),
    row(0x43, "gfx1150", "RDNA3.5", NEITHER, "gfx11-generic"),
    row(0x4a, "gfx1151", "RDNA3.5", NEITHER, "gfx11-generic"),
    row(0x55, "gfx1152", "RDNA3.5", NEITHER, "gfx11-generic"),
    row(0x58, "gfx1153", "RDNA3.5", NEITHER, "gfx11-generic"),
    row(0x57, "gfx1154", "RDNA3.5", NEITHER, "gfx11-generic"),
    row(0x54, "gfx11-generic", "RDNA3", NEITHER, ""),
    row(0x5d, "gfx1170", "gfx11.7", NEITHER, "gfx11-7-generic"),
    row(0x5e, "gfx1171", "gfx11.7", NEITHER, "gfx11-7-generic"),
    row(0x5c, "gfx1172", "gfx11.7", NEITHER, "gfx11-7-generic"),
    row(0x62, "gfx11-7-generic", "gfx11.7", NEITHER, ""),
    row(0x48, "gfx1200", "RDNA4", NEITHER, "gfx12-generic"),
    row(0x4e, "gfx1201", "RDNA4", NEITHER, "gfx12-generic"),
    row(0x59, "gfx12-generic", "RDNA4", NEITHER, ""),
    row(0x49, "gfx1250", "gfx12.5", BOTH, "gfx12-5-generic"),
    row(0xeb, "gfx1250-strict", "gfx12.5", BOTH, ""),
    row(0x5a, "gfx1251", "gfx12.5", BOTH, "gfx12-5-generic"),
    row(0x5b, "gfx12-5-generic", "gfx12.5", BOTH, ""),
    row(0x50, "gfx1310", "gfx13", NEITHER, "gfx13-generic"),
    row(0x63, "gfx13-generic", "gfx13", NEITHER, ""),
];
