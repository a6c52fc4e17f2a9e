//! The machine that we run on: its GPUs, its driver and its Python environment.

mod amd;
mod gpus;
mod nvidia;
pub(crate) mod python;

use crate::arch::gpu::Gpu;
use crate::arch::nvidia::driver::{Driver, Version};
use crate::arch::{Cpu, Target};
pub(crate) use gpus::detect;

/// What a package is to run on. What is `None` is unknown, and rules nothing out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    pub gpus: Vec<Gpu>,
    pub driver: Option<Installed>,
    /// The library of NVIDIA's cuda-compat, where programs find that first.
    pub forward_compatible: Option<Installed>,
    pub host: Option<Cpu>,
    pub macos: Option<Version>,
    pub rocm: Option<Version>,
    /// The GPUs that it has and that do not count, each with the reason.
    pub left_out: Vec<String>,
}

/// A GPU, and what it is driven by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device<'a> {
    pub gpu: &'a Target,
    pub driver: Driver,
    /// `None` rules no library out.
    pub host: Option<Cpu>,
}

impl<'a> Device<'a> {
    /// With the newest driver, and the CPU that the product comes with.
    pub fn of(gpu: &'a Gpu) -> Self {
        Self {
            gpu: &gpu.target,
            driver: Driver::Newer,
            host: gpu.host(),
        }
    }

    /// The CPU that a library is for, if that is not this device's.
    pub fn foreign_cpu(self, library: Option<Cpu>) -> Option<Cpu> {
        let host = self.host?;
        library.filter(|&own| own != host)
    }
}

impl Machine {
    /// One of its GPUs, with its driver and CPU.
    pub fn device<'a>(&self, gpu: &'a Gpu) -> Device<'a> {
        let mut device = Device::of(gpu);
        device.host = self.host.or(device.host);
        let Some(sm) = gpu.target.sm() else {
            return device;
        };
        if let Some(installed) = self.driver_of(gpu) {
            device.driver = sm.on_jetson(&installed.version).unwrap_or(installed.driver);
        } else if let Some(last) = sm.last_branch() {
            device.driver = Driver::Branch(last);
        }
        device
    }

    /// The driver that loads code for a GPU.
    pub fn driver_of(&self, gpu: &Gpu) -> Option<&Installed> {
        let installed = self.driver.as_ref()?;
        match &self.forward_compatible {
            Some(newer) if gpu.is_for_data_centres() && newer.driver > installed.driver => {
                Some(newer)
            }
            _ => Some(installed),
        }
    }
}

/// The first two numbers of a version.
pub(crate) fn parse_version(text: &str) -> Result<Version, &'static str> {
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
