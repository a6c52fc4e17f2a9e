//! The processors that host code is built for.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Cpu {
    #[cfg_attr(feature = "cli", value(name = "x86_64", aliases = ["amd64", "x86-64"]))]
    X86_64,
    #[cfg_attr(feature = "cli", value(alias = "arm64"))]
    Aarch64,
    Ppc64le,
}

impl Cpu {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn of_this_machine() -> Option<Self> {
        match std::env::consts::ARCH {
            "x86_64" => Some(Self::X86_64),
            "aarch64" => Some(Self::Aarch64),
            "powerpc64" => Some(Self::Ppc64le),
            _ => None,
        }
    }
}
