//! Asking nvidia-smi, Linux's drivers and macOS for the GPUs.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::Machine;
use crate::arch::Cpu;
use crate::arch::gpu::Gpu;
use crate::process::{self};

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
    #[error("{0} is `{1}`, which is no version such as 10.3.0")]
    Override(String, String),
}

/// The machine has each kind of GPU once.
pub(crate) fn detect(time_limit: Duration) -> (Machine, Vec<Trouble>) {
    let mut machine = Machine {
        host: Cpu::of_this_machine(),
        ..Machine::default()
    };
    let mut troubles = Vec::new();
    troubles.extend(super::nvidia::detect(&mut machine, time_limit).err());
    troubles.extend(super::amd::detect(&mut machine).err());
    troubles.extend(intel(&mut machine).err());
    apple(&mut machine, time_limit);
    (machine, troubles)
}

pub(super) fn add(machine: &mut Machine, gpu: Gpu) {
    if !machine.gpus.contains(&gpu) {
        machine.gpus.push(gpu);
    }
}

/// The places among `ids` that a variable such as CUDA_VISIBLE_DEVICES lists, by number or by the start of an id.
/// The runtimes stop at the first item that names no GPU.
pub(super) fn listed_in(list: &str, ids: &[String]) -> Vec<usize> {
    let mut places = Vec::new();
    for item in list.split(',').map(str::trim) {
        let place = match item.parse::<usize>() {
            Ok(number) => (number < ids.len()).then_some(number),
            Err(_) if item.starts_with("GPU-") => ids.iter().position(|id| id.starts_with(item)),
            Err(_) => None,
        };
        match place {
            Some(place) => places.push(place),
            None => break,
        }
    }
    places
}

/// The entries of a folder of sysfs, in order. There are none where its driver is not loaded.
pub(super) fn sysfs(folder: &str) -> Result<Vec<PathBuf>, Trouble> {
    let folder = Path::new(&env::var_os("GPUBROWSE_SYSFS").unwrap_or("/sys".into())).join(folder);
    let mut paths: Vec<_> = match fs::read_dir(&folder) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(Trouble::Topology(folder, error)),
    };
    // Node 10 follows node 9.
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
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
    machine.macos = super::parse_version(&version).ok();
    if let Some(chip) = ask("sysctl", &["-n", "machdep.cpu.brand_string"], time_limit) {
        machine.gpus.extend(Gpu::parse(&chip).ok());
    }
}

fn pci_number(card: &Path, name: &str) -> Option<u16> {
    let text = fs::read_to_string(card.join("device").join(name)).ok()?;
    u16::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

fn ask(program: &str, arguments: &[&str], time_limit: Duration) -> Option<String> {
    let arguments: Vec<_> = arguments.iter().map(Into::into).collect();
    process::run(&process::find(program)?, &arguments, time_limit, &|| false).ok()
}
