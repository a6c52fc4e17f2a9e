//! Asking nvidia-smi, Linux's drivers and macOS for the GPUs.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::{Installed, Machine};
use crate::arch::Cpu;
use crate::arch::amd::Gfx;
use crate::arch::gpu::Gpu;
use crate::process::{self, Failure};

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// Each may hide a GPU.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error("nvidia-smi {0}")]
    Refused(String),
    #[error("nvidia-smi did not answer in {0} s, as happens when its driver hangs")]
    TooSlow(f64),
    #[error("nvidia-smi printed a line that names no GPU: {0}")]
    Garbled(String),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Topology(PathBuf, io::Error),
    #[error("{OVERRIDE} is `{0}`, which is no version such as 10.3.0")]
    Override(String),
}

/// The machine has each kind of GPU once.
pub(crate) fn detect(time_limit: Duration) -> (Machine, Vec<Trouble>) {
    let mut machine = Machine {
        host: Cpu::of_this_machine(),
        ..Machine::default()
    };
    let mut troubles = Vec::new();
    troubles.extend(nvidia(&mut machine, time_limit).err());
    troubles.extend(amd(&mut machine).err());
    troubles.extend(intel(&mut machine).err());
    apple(&mut machine, time_limit);
    (machine, troubles)
}

fn add(machine: &mut Machine, gpu: Gpu) {
    if !machine.gpus.contains(&gpu) {
        machine.gpus.push(gpu);
    }
}

fn nvidia(machine: &mut Machine, time_limit: Duration) -> Result<(), Trouble> {
    let Some(program) = process::find("nvidia-smi") else {
        return Ok(());
    };
    let arguments = [
        "--query-gpu=name,compute_cap,driver_version".into(),
        "--format=csv,noheader".into(),
    ];
    let output =
        process::run(&program, &arguments, time_limit, &|| false).map_err(
            |failure| match failure {
                Failure::Refused(why) => Trouble::Refused(why),
                Failure::TooSlow | Failure::Cancelled => Trouble::TooSlow(time_limit.as_secs_f64()),
            },
        )?;
    let mut outcome = Ok(());
    for line in output
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("WARNING"))
    {
        match parse_line(line) {
            Some((gpu, driver)) => {
                add(machine, gpu);
                machine.driver = Some(driver);
            }
            None => outcome = Err(Trouble::Garbled(crate::text::clip(line, 200).into_owned())),
        }
    }
    outcome
}

fn parse_line(line: &str) -> Option<(Gpu, Installed)> {
    let mut cells = line.rsplitn(3, ',').map(str::trim);
    let driver = cells.next()?;
    let capability = cells.next()?;
    let name = cells.next()?;
    let target = Gpu::parse(capability)
        .or_else(|_| Gpu::parse(name))
        .ok()?
        .target;
    Some((
        Gpu {
            name: name.to_owned(),
            target,
        },
        Installed::parse(driver).ok()?,
    ))
}

/// The entries of a folder of sysfs, in order. There are none where its driver is not loaded.
fn sysfs(folder: &str) -> Result<Vec<PathBuf>, Trouble> {
    let folder = Path::new(&env::var_os("GPUBROWSE_SYSFS").unwrap_or("/sys".into())).join(folder);
    let mut paths: Vec<_> = match fs::read_dir(&folder) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(Trouble::Topology(folder, error)),
    };
    paths.sort();
    Ok(paths)
}

/// Most laptops have an Intel GPU in their CPU, which counts only where there is no other.
fn intel(machine: &mut Machine) -> Result<(), Trouble> {
    const INTEL: u16 = 0x8086;
    let cards = sysfs("class/drm")?
        .into_iter()
        .filter(|card| pci_number(card, "vendor") == Some(INTEL));
    let mut found: Vec<_> = cards
        .filter_map(|card| crate::arch::intel::of_device(pci_number(&card, "device")?))
        .collect();
    found.sort_by_key(|&(_, is_card)| !is_card);
    for (processor, is_card) in found {
        if is_card || machine.gpus.is_empty() {
            add(
                machine,
                Gpu {
                    name: processor.to_owned(),
                    target: crate::arch::Target::plain(processor),
                },
            );
        }
    }
    Ok(())
}

fn apple(machine: &mut Machine, time_limit: Duration) {
    let Some(version) = ask("sw_vers", &["-productVersion"], time_limit) else {
        return;
    };
    machine.macos = super::parse_macos(&version).ok();
    if let Some(chip) = ask("sysctl", &["-n", "machdep.cpu.brand_string"], time_limit) {
        machine.gpus.extend(Gpu::parse(&chip).ok());
    }
}

fn amd(machine: &mut Machine) -> Result<(), Trouble> {
    for path in sysfs("class/kfd/kfd/topology/nodes")?
        .iter()
        .map(|node| node.join("properties"))
    {
        let properties = match fs::read_to_string(&path) {
            Ok(properties) => properties,
            // A container sees the nodes of GPUs that it was not given.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
            Err(error) => return Err(Trouble::Topology(path, error)),
        };
        let version = properties.lines().find_map(|line| {
            line.strip_prefix("gfx_target_version ")?
                .trim()
                .parse()
                .ok()
        });
        // A CPU's node has version 0.
        let Some(own) = version.and_then(|number: u32| {
            Gfx::name_of(number / 10_000, number / 100 % 100, number % 100)
        }) else {
            continue;
        };
        let (name, processor) = match overriding()? {
            Some(other) if other != own => (format!("{own} as {other}"), other),
            _ => (own.clone(), own),
        };
        add(
            machine,
            Gpu {
                name,
                target: crate::arch::Target::plain(&processor),
            },
        );
    }
    Ok(())
}

fn overriding() -> Result<Option<String>, Trouble> {
    let Some(value) = env::var(OVERRIDE).ok().filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let numbers: Option<Vec<u32>> = value
        .trim()
        .split('.')
        .map(|part| part.parse().ok())
        .collect();
    let name = if let Some(&[major, minor, stepping]) = numbers.as_deref() {
        Gfx::name_of(major, minor, stepping)
    } else {
        None
    };
    name.map(Some).ok_or(Trouble::Override(value))
}

fn pci_number(card: &Path, name: &str) -> Option<u16> {
    let text = fs::read_to_string(card.join("device").join(name)).ok()?;
    u16::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

fn ask(program: &str, arguments: &[&str], time_limit: Duration) -> Option<String> {
    let arguments: Vec<_> = arguments.iter().map(Into::into).collect();
    process::run(&process::find(program)?, &arguments, time_limit, &|| false).ok()
}
