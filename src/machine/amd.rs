//! AMD's GPUs as the ROCm runtime sees them: the kernel driver's nodes, and the variables that hide or override them.

use std::{env, fs, io};

use super::Machine;
use super::gpus::{Trouble, add, listed_in, sysfs};
use crate::arch::Target;
use crate::arch::amd::Gfx;
use crate::arch::gpu::Gpu;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

#[derive(Clone)]
struct Node {
    gpu: Gpu,
    uuid: String,
    is_integrated: bool,
}

pub(super) fn detect(machine: &mut Machine) -> Result<(), Trouble> {
    let mut nodes = nodes()?;
    nodes = hide("ROCR_VISIBLE_DEVICES", nodes, machine);
    let has_own_list = variable("HIP_VISIBLE_DEVICES").is_some();
    nodes = hide(
        if has_own_list {
            "HIP_VISIBLE_DEVICES"
        } else {
            "CUDA_VISIBLE_DEVICES"
        },
        nodes,
        machine,
    );

    // Beside AMD's own cards it counts, since ROCm stops at the first GPU without code.
    let is_beside_other_card =
        !machine.gpus.is_empty() && nodes.iter().all(|node| node.is_integrated);
    for node in nodes {
        if is_beside_other_card {
            machine
                .left_out
                .push(format!("{}, the GPU inside the CPU", node.gpu.name));
        } else {
            add(machine, node.gpu);
        }
    }
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn hide(name: &str, nodes: Vec<Node>, machine: &mut Machine) -> Vec<Node> {
    let Some(list) = variable(name) else {
        return nodes;
    };
    let ids: Vec<String> = nodes.iter().map(|node| node.uuid.clone()).collect();
    let visible = listed_in(&list, &ids);
    for (place, node) in nodes.iter().enumerate() {
        if !visible.contains(&place) {
            machine
                .left_out
                .push(format!("{}, which {name} hides", node.gpu.name));
        }
    }
    visible
        .into_iter()
        .map(|place| nodes[place].clone())
        .collect()
}

fn nodes() -> Result<Vec<Node>, Trouble> {
    let mut readable = Vec::new();
    for folder in sysfs("class/kfd/kfd/topology/nodes")? {
        let path = folder.join("properties");
        match fs::read_to_string(&path) {
            Ok(properties) => readable.push(properties),
            // A container sees the nodes of GPUs that it was not given.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            Err(error) => return Err(Trouble::Topology(path, error)),
        }
    }
    let mut nodes = Vec::new();
    for (number, properties) in readable.iter().enumerate() {
        // A CPU's node has version 0.
        let Some(own) = property(properties, "gfx_target_version").and_then(processor_of) else {
            continue;
        };
        let is_integrated = Gfx::parse(&own).is_some_and(Gfx::is_integrated);
        let (name, processor) = match overriding(number)? {
            Some(other) if other != own => (format!("{own} as {other}"), other),
            _ => (own.clone(), own),
        };
        let mut target = Target::plain(&processor);
        if target
            .gfx()
            .and_then(|gfx| gfx.spec)
            .is_some_and(|spec| spec.xnack)
        {
            match variable("HSA_XNACK").as_deref() {
                Some("1") => target = Target::parse(&format!("{processor}:xnack+")),
                Some("0") => target = Target::parse(&format!("{processor}:xnack-")),
                _ => {}
            }
        }
        let uuid = format!(
            "GPU-{:016x}",
            property(properties, "unique_id").unwrap_or(0)
        );
        nodes.push(Node {
            gpu: Gpu { name, target },
            uuid,
            is_integrated,
        });
    }
    Ok(nodes)
}

fn property(properties: &str, name: &str) -> Option<u64> {
    let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
    let (_, value) = pairs.find(|(key, _)| *key == name)?;
    value.trim().parse().ok()
}

/// gfx90a has the version 90010.
fn processor_of(version: u64) -> Option<String> {
    let version = u32::try_from(version).ok()?;
    Gfx::name_of(version / 10_000, version / 100 % 100, version % 100)
}

/// The processor that the node of this number is told to pose as.
fn overriding(node: usize) -> Result<Option<String>, Trouble> {
    for name in [format!("{OVERRIDE}_{node}"), OVERRIDE.to_owned()] {
        let Some(value) = variable(&name) else {
            continue;
        };
        let numbers: Option<Vec<u32>> = value
            .trim()
            .split('.')
            .map(|part| part.parse().ok())
            .collect();
        if let Some(&[major, minor, stepping]) = numbers.as_deref()
            && let Some(processor) = Gfx::name_of(major, minor, stepping)
        {
            return Ok(Some(processor));
        }
        return Err(Trouble::Override(name, value));
    }
    Ok(None)
}
