//! Asking nvidia-smi for the GPUs and the driver.

use std::env;
use std::path::Path;
use std::time::Duration;

use super::gpus::{Trouble, add, listed_in};
use super::{Installed, Machine};
use crate::arch::gpu::Gpu;
use crate::process::{self, Failure};
use crate::text;

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

pub(super) fn detect(machine: &mut Machine, time_limit: Duration) -> Result<(), Trouble> {
    let Some(program) = process::find("nvidia-smi") else {
        return Ok(());
    };
    let mut has_capability = true;
    let lines = match query(&program, "name,compute_cap,driver_version", time_limit) {
        // Driver 470 does not know that field.
        Err(Trouble::Refused(why)) if why.contains("compute_cap") => {
            has_capability = false;
            query(&program, "name,driver_version", time_limit)?
        }
        answer => answer?,
    };
    let mut gpus = Vec::new();
    let mut outcome = Ok(());
    for line in lines {
        match parse_line(&line, has_capability) {
            Some((gpu, driver)) => {
                gpus.push(gpu);
                machine.driver = driver;
            }
            None => outcome = Err(Trouble::Garbled(text::clip(&line, 200).into_owned())),
        }
    }
    let visible = visible(&gpus, &program, time_limit)?;
    for (place, gpu) in gpus.into_iter().enumerate() {
        if visible.contains(&place) {
            add(machine, gpu);
        } else {
            machine
                .left_out
                .push(format!("{}, which {VISIBLE} hides", gpu.name));
        }
    }
    outcome
}

/// A line for each GPU.
fn query(program: &Path, fields: &str, time_limit: Duration) -> Result<Vec<String>, Trouble> {
    let arguments = [
        format!("--query-gpu={fields}").into(),
        "--format=csv,noheader".into(),
    ];
    let output = match process::run(program, &arguments, time_limit, &|| false) {
        Ok(output) => output,
        Err(Failure::Refused(why)) => return Err(Trouble::Refused(why)),
        Err(Failure::TooSlow | Failure::Cancelled) => {
            return Err(Trouble::TooSlow(time_limit.as_secs_f64()));
        }
    };
    let lines = output
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("WARNING"));
    Ok(lines.map(str::to_owned).collect())
}

fn parse_line(line: &str, has_capability: bool) -> Option<(Gpu, Option<Installed>)> {
    let (rest, driver) = line.rsplit_once(',')?;
    let (name, capability) = if has_capability {
        rest.rsplit_once(',')?
    } else {
        (rest, "")
    };
    let target = Gpu::parse(capability)
        .or_else(|_| Gpu::parse(name))
        .ok()?
        .target;
    // JetPack 6.0 has no version to tell.
    let driver = if driver.contains("N/A") {
        None
    } else {
        Some(Installed::parse(driver).ok()?)
    };
    Some((
        Gpu {
            name: name.trim().to_owned(),
            target,
        },
        driver,
    ))
}

/// The places in nvidia-smi's list of the GPUs that a program would see.
fn visible(gpus: &[Gpu], program: &Path, time_limit: Duration) -> Result<Vec<usize>, Trouble> {
    let mut order: Vec<usize> = (0..gpus.len()).collect();
    let list = match env::var(VISIBLE) {
        // Which GPU a MIG instance is a part of is not asked.
        Ok(list) if !list.contains("MIG-") => list,
        _ => return Ok(order),
    };
    if env::var("CUDA_DEVICE_ORDER").as_deref() != Ok("PCI_BUS_ID") {
        // CUDA counts from the fastest, for which we take the newest.
        order.sort_by_key(|&place| std::cmp::Reverse(gpus[place].target.sm().map(|sm| sm.number)));
    }
    let mut uuids = Vec::new();
    if list.contains("GPU-") {
        uuids = query(program, "uuid", time_limit)?;
    }
    let ids: Vec<String> = order
        .iter()
        .map(|&place| uuids.get(place).cloned().unwrap_or_default())
        .collect();
    Ok(listed_in(&list, &ids)
        .into_iter()
        .map(|number| order[number])
        .collect())
}
