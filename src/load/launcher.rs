//! Finds the files that Triton keeps beside a code object, on disk or in an archive.

use super::place::Place;
use super::stream::Unpacker;
use super::tree::{Body, Member};
use crate::inventory::Block;
use crate::inventory::{Config, DiskFile, Extent, Launcher};

const STAGES: [&str; 6] = ["ttir", "ttgir", "glir", "llir", "ptx", "amdgcn"];

#[derive(serde::Deserialize)]
struct TritonConfig {
    shared: u32,
    num_warps: u32,
    num_stages: Option<u32>,
}

fn sibling(place: &Place, extension: &str) -> Option<Member> {
    if let Some(file) = place.own_file() {
        let file = DiskFile::regular(&file.path.with_extension(extension)).ok()?;
        return Some(Member::new(String::new(), Body::Disk(file)));
    }
    let (tree, index) = place.home.as_ref()?;
    let (stem, _) = tree.members[*index].name.rsplit_once('.')?;
    tree.find(&format!("{stem}.{extension}")).cloned()
}

pub(super) fn beside(place: &Place, unpacker: Unpacker) -> Option<Launcher> {
    let text = sibling(place, "json")?
        .text(unpacker)
        .map_err(|error| error.to_string());
    let value = text.and_then(|text| {
        serde_json::from_str::<serde_json::Value>(&text).map_err(|error| error.to_string())
    });
    // Other tools write JSON of the same name too.
    if value
        .as_ref()
        .is_ok_and(|value| value.get("num_warps").is_none())
    {
        return None;
    }
    let ctas = value
        .as_ref()
        .ok()
        .and_then(|value| u32::try_from(value["num_ctas"].as_u64()?).ok())
        .unwrap_or(1);
    let config = value.and_then(|value| {
        let stated: TritonConfig =
            serde_json::from_value(value).map_err(|error| error.to_string())?;
        Ok(Config {
            shared: stated.shared,
            block: Block::Warps(stated.num_warps),
            stages: stated.num_stages,
        })
    });
    let stages = STAGES
        .into_iter()
        .filter_map(|extension| Some((extension, stage(place, extension, unpacker)?)));
    Some(Launcher {
        config,
        stages: stages.collect(),
        ctas,
        shape: std::sync::OnceLock::new(),
    })
}

fn stage(place: &Place, extension: &str, unpacker: Unpacker) -> Option<Extent> {
    let member = sibling(place, extension)?;
    match member.on_disk() {
        Some(file) => Some(Extent::of(file.clone())),
        None => Some(member.whole(unpacker).ok()?.extent),
    }
}
