//! rocprofv3's JSON.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Deserialize;

use super::json_objects;
use super::{Device, Profile, Record, Setup, in_blocks};

#[derive(Deserialize)]
struct Handle {
    handle: u64,
}

#[derive(Deserialize)]
struct Agent {
    id: Handle,
    name: String,
    #[serde(default)]
    product_name: String,
    cu_count: Option<u32>,
}

#[derive(Deserialize)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    demangled_kernel_name: Option<String>,
    formatted_kernel_name: Option<String>,
}

#[derive(Deserialize)]
struct Dispatch {
    #[serde(default)]
    start_timestamp: u64,
    #[serde(default)]
    end_timestamp: u64,
    dispatch_info: DispatchInfo,
}

#[derive(Deserialize)]
struct DispatchInfo {
    agent_id: Option<Handle>,
    kernel_id: u64,
    group_segment_size: Option<u32>,
    workgroup_size: Option<Extents>,
    grid_size: Option<Extents>,
}

#[derive(Deserialize)]
struct Extents {
    x: u32,
    y: u32,
    z: u32,
}

/// One process's launches. Their names may come after them.
#[derive(Default)]
struct Process {
    symbols: BTreeMap<u64, Symbol>,
    /// The time and the launches, by kernel, setup and grid.
    sums: BTreeMap<Shape, (u64, u64)>,
}

type Shape = (u64, Setup, Option<[u32; 3]>);

impl Process {
    fn add(&mut self, dispatch: Dispatch, profile: &mut Profile) {
        let info = dispatch.dispatch_info;
        let [block, items] = [info.workgroup_size, info.grid_size]
            .map(|size| size.map(|Extents { x, y, z }| [x, y, z]));
        let grid = items
            .zip(block)
            .map(|(items, block)| in_blocks(items, block));
        let setup = Setup {
            block,
            shared: info.group_segment_size,
            ..Setup::default()
        };
        let time_ns = dispatch
            .end_timestamp
            .saturating_sub(dispatch.start_timestamp);
        let (time, launches) = self.sums.entry((info.kernel_id, setup, grid)).or_default();
        *time = time.saturating_add(time_ns);
        *launches += 1;
        if let Some(agent) = info.agent_id {
            profile.add_to_device(agent.handle, Some(time_ns));
        }
    }

    fn finish(self, profile: &mut Profile) {
        for ((id, setup, grid), (time, launches)) in self.sums {
            let numbered = format!("kernel {id}");
            let symbol = self.symbols.get(&id);
            let name = match symbol {
                Some(symbol) => {
                    let readable = [&symbol.demangled_kernel_name, &symbol.formatted_kernel_name];
                    readable
                        .into_iter()
                        .flatten()
                        .find(|name| !name.is_empty())
                        .unwrap_or(&symbol.kernel_name)
                }
                None => &numbered,
            };
            let symbol = symbol.map(|symbol| symbol.kernel_name.as_str());
            profile.add(Record {
                name,
                symbol,
                setup,
                grid,
                time_ns: Some(time),
                launches,
            });
        }
    }
}

pub(crate) fn read(stream: impl Read) -> Profile {
    let mut profile = Profile::default();
    let mut process = Process::default();
    let mut lost = 0;
    let outcome = json_objects::scan(
        stream,
        &[
            "\"dispatch_info\"",
            "\"kernel_name\"",
            "\"cu_count\"",
            "\"agents\"",
        ],
        |hit| match hit.which {
            0 => match hit.object::<Dispatch>(0) {
                // A record of counters repeats its dispatch, as a member.
                Some(dispatch) if hit.is_in_list() => process.add(dispatch, &mut profile),
                Some(_) => {}
                None => lost += 1,
            },
            1 => process.symbols.extend(
                hit.object::<Symbol>(0)
                    .map(|symbol| (symbol.kernel_id, symbol)),
            ),
            2 => {
                if let Some(agent) = hit
                    .object::<Agent>(0)
                    .filter(|agent| agent.name.starts_with("gfx"))
                {
                    profile.devices.insert(
                        agent.id.handle,
                        Device {
                            name: agent.product_name,
                            processor: Some(agent.name),
                            units: agent.cu_count,
                        },
                    );
                }
            }
            // Each process lists its agents, and numbers its kernels anew.
            _ if !process.symbols.is_empty() && !process.sums.is_empty() => {
                std::mem::take(&mut process).finish(&mut profile)
            }
            _ => {}
        },
    );
    process.finish(&mut profile);
    if let Err(damage) = outcome {
        profile.report(damage);
    } else if lost > 0 {
        profile.report(format_args!(
            "{} cannot be read",
            crate::text::count(lost, "launch record")
        ));
    }
    profile
}
