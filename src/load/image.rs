//! Container images, in an OCI layout or from `docker save`, as the file system that their layers make up.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::archive;
use super::stream::{Stream, Unpacker};
use super::tree::Unpacked;
use super::tree::{self, Member, Other, Tree};
use crate::format::sniff::{self, Archive, Content};
use crate::inventory::ReadError;

const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";
/// Indices can name each other.
const MOST_MANIFESTS: usize = 256;

struct Image {
    name: String,
    /// Paths in the archive, the lowest layer first.
    layers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

/// An index or a manifest.
#[derive(Deserialize)]
struct OciDocument {
    #[serde(default)]
    manifests: Vec<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    digest: String,
    #[serde(default)]
    media_type: String,
    platform: Option<Platform>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Platform {
    architecture: String,
}

impl Descriptor {
    fn path(&self) -> String {
        format!("blobs/{}", self.digest.replace(':', "/"))
    }
}

fn json<T: DeserializeOwned>(tree: &Tree, path: &str, unpacker: Unpacker) -> Option<T> {
    serde_json::from_str(&tree.find(path)?.text(unpacker).ok()?).ok()
}

fn images(tree: &Tree, unpacker: Unpacker) -> Vec<Image> {
    if let Some(manifests) = json::<Vec<DockerManifest>>(tree, "manifest.json", unpacker) {
        let images = manifests.into_iter().map(|manifest| Image {
            name: manifest.repo_tags.unwrap_or_default().join(","),
            layers: manifest.layers,
        });
        return images.collect();
    }
    let mut waiting = Vec::from_iter(
        tree.find("oci-layout")
            .map(|_| ("index.json".to_owned(), String::new())),
    );
    let mut images = Vec::new();
    let mut seen = HashSet::new();
    while let Some((path, name)) = waiting.pop()
        && seen.len() < MOST_MANIFESTS
    {
        // An index lists every platform, and an archive often has only one.
        let document = seen
            .insert(path.clone())
            .then(|| json::<OciDocument>(tree, &path, unpacker))
            .flatten();
        let Some(OciDocument { manifests, layers }) = document else {
            continue;
        };
        waiting.extend(manifests.iter().rev().map(|manifest| {
            let tag = manifest
                .annotations
                .get("org.opencontainers.image.ref.name");
            let own = manifest
                .platform
                .as_ref()
                .map(|platform| &platform.architecture)
                .or(tag);
            (manifest.path(), own.unwrap_or(&name).clone())
        }));
        // Signatures and attestations are manifests too.
        let layers: Vec<_> = layers
            .iter()
            .filter(|layer| layer.media_type.contains("tar"))
            .map(Descriptor::path)
            .collect();
        if !layers.is_empty() {
            images.push(Image { name, layers });
        }
    }
    images
}

/// The merged file system, if the tree is an image. Each of several images gets a folder.
pub(super) fn merged(tree: &Tree, unpacker: Unpacker) -> Option<Tree> {
    if !tree
        .members
        .iter()
        .any(|member| matches!(member.name.as_str(), "manifest.json" | "oci-layout"))
    {
        return None;
    }
    let images = Some(images(tree, unpacker))
        .filter(|images| images.iter().any(|image| !image.layers.is_empty()))?;
    let paths: Vec<_> = images
        .iter()
        .flat_map(|image| &image.layers)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect();
    let layers: BTreeMap<_, _> = paths
        .into_par_iter()
        .map(|path| (path, layer(tree, path, unpacker)))
        .collect();

    let mut merged = Tree::default();
    for (index, image) in images.iter().enumerate() {
        let mut system = FileSystem::new();
        // A layer that is named again would cost its whole length again, and changes nothing that it did not at last.
        let mut seen = HashSet::new();
        let distinct: Vec<_> = image
            .layers
            .iter()
            .rev()
            .filter(|path| seen.insert(*path))
            .collect();
        for layer in distinct
            .into_iter()
            .rev()
            .filter_map(|path| layers[path].as_ref().ok())
        {
            apply(layer, &mut system);
        }
        let folder = match (images.len(), image.name.as_str()) {
            (1, _) => String::new(),
            (_, name) => format!("image {} {name}", index + 1).trim_end().to_owned(),
        };
        add(system, &folder, &mut merged);
    }
    merged.sort();
    merged.damage = tree.damage.clone();
    for (path, layer) in layers {
        let damage = layer.map_or_else(Some, |layer| {
            merged.unpacked.extend(layer.unpacked);
            layer.damage
        });
        merged.damage = merged
            .damage
            .or(damage.map(|damage| damage.within(&format!("layer {path}"))));
    }
    Some(merged)
}

fn layer(tree: &Tree, path: &str, unpacker: Unpacker) -> Result<Tree, ReadError> {
    let member = tree
        .find(path)
        .ok_or_else(|| ReadError::damaged("the image names it, but does not have it"))?;
    let stored = member
        .open(unpacker, |_| true)?
        .file
        .ok_or(ReadError::NotRegular)?;
    let unpacked = match sniff::content(&stored.bytes) {
        Content::Compressed(codec) => {
            Stream::compressed(stored.extent.clone(), codec).open(unpacker, |_| true)?
        }
        _ => None,
    };
    let file = unpacked.as_ref().unwrap_or(&stored);
    let mut layer = archive::members(Archive::Tar, file, None, unpacker);
    if unpacked.is_some() {
        for member in &mut layer.members {
            member.share = Some(stored.bytes.len() as f64 / file.bytes.len() as f64);
        }
    }
    layer.damage = stored
        .damage
        .clone()
        .or(file.damage.clone())
        .or(layer.damage);
    layer.unpacked.push(Unpacked {
        stored_size: stored.bytes.len() as u64,
        file: file.clone(),
    });
    Ok(layer)
}

enum Node<'a> {
    /// Hard links share their member.
    File(&'a Member),
    Other(&'a Other),
}

type FileSystem<'a> = BTreeMap<String, Node<'a>>;

fn remove_below(system: &mut FileSystem, folder: &str) {
    // `0` follows `/`.
    let below = if folder.is_empty() {
        String::new()..char::MAX.into()
    } else {
        format!("{folder}/")..format!("{folder}0")
    };
    system.extract_if(below, |_, _| true).for_each(drop);
}

/// By the OCI image specification: whiteouts hide what lower layers have, and anything but a folder replaces it.
fn apply<'a>(layer: &'a Tree, system: &mut FileSystem<'a>) {
    let files = layer
        .members
        .iter()
        .map(|member| (tree::joined("", &member.name), Node::File(member)));
    let others = layer
        .others
        .iter()
        .map(|(path, other)| (tree::joined("", path), Node::Other(other)));
    let (whiteouts, nodes): (Vec<_>, Vec<_>) = files
        .chain(others)
        .partition(|(path, _)| crate::text::base_name(path).starts_with(WHITEOUT));
    for (path, _) in whiteouts {
        let folder = tree::parent(&path);
        let name = crate::text::base_name(&path);
        if name == OPAQUE {
            remove_below(system, folder);
        } else {
            let hidden = tree::joined(folder, &name[WHITEOUT.len()..]);
            remove_below(system, &hidden);
            system.remove(&hidden);
        }
    }
    for (path, node) in nodes.into_iter().filter(|(path, _)| !path.is_empty()) {
        let node = match node {
            Node::Other(Other::HardLink(target))
                if let Some(&Node::File(member)) = system.get(target) =>
            {
                Node::File(member)
            }
            node => node,
        };
        if !matches!(node, Node::Other(Other::Folder)) {
            remove_below(system, &path);
        }
        system.insert(path, node);
    }
}

fn add(system: FileSystem, folder: &str, merged: &mut Tree) {
    let mut first_paths = BTreeMap::new();
    for (path, node) in system {
        let path = tree::joined(folder, &path);
        match node {
            Node::File(member) => match first_paths
                .entry(std::ptr::from_ref(member))
                .or_insert_with(|| path.clone())
            {
                first if *first == path => merged.members.push(member.renamed(path)),
                first => drop(merged.others.insert(path, Other::HardLink(first.clone()))),
            },
            Node::Other(Other::SymbolicLink(target)) => {
                merged
                    .others
                    .insert(path, Other::SymbolicLink(tree::joined(folder, target)));
            }
            Node::Other(Other::Folder | Other::HardLink(_)) => {}
        }
    }
}
