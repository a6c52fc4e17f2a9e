//! The machine that we run on: its GPUs, its driver and its Python environment.

mod gpus;
mod python;

use crate::arch::Cpu;
use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::{Driver, Version};
pub(crate) use gpus::detect;
pub(crate) use python::environment;

/// What a package is to run on. What is `None` is unknown, and rules nothing out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    pub gpus: Vec<Gpu>,
    pub driver: Option<Installed>,
    pub host: Option<Cpu>,
    pub macos: Option<Version>,
}

pub(crate) fn parse_macos(text: &str) -> Result<Version, &'static str> {
    let mut parts = text
        .trim()
        .split('.')
        .chain(["0"])
        .map(|part| part.parse().ok());
    let (major, minor) = parts
        .next()
        .flatten()
        .zip(parts.next().flatten())
        .ok_or("expected a version such as 15.2")?;
    Ok(Version(major, minor))
}

/// NVIDIA's driver.
#[derive(Clone, Debug)]
pub(crate) struct Installed {
    /// As in `570.86.10`.
    pub version: String,
    pub driver: Driver,
}

impl Installed {
    pub fn parse(version: &str) -> Result<Self, &'static str> {
        let driver = Driver::installed(version)
            .ok_or("expected a driver's version, such as 580 or 570.86.10")?;
        Ok(Self {
            version: version.trim().to_owned(),
            driver,
        })
    }
}
