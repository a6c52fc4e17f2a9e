//! Container images, in an OCI layout or from `docker save`, as the file system that their layers make up.

mod manifest;

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use super::archive;
use super::stream::{Stream, Unpacker};
use super::tree::Unpacked;
use super::tree::{self, Member, Other, Tree};
use crate::format::sniff::{self, Archive, Content};
use crate::inventory::ReadError;

const MOST_LINKS: usize = 40;
const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// The merged file system, if the tree is an image. Each of several images gets a folder. An image that cannot be put
/// together is marked as damaged, and is read as the archive that it is.
pub(super) fn merged(tree: &mut Tree, unpacker: Unpacker, weighs: bool) -> Option<Tree> {
    let manifest::Images { images, damage } = manifest::images(tree, unpacker);
    tree.damage = tree.damage.take().or(damage);
    if images.is_empty() {
        return None;
    }
    let tree = &*tree;
    let paths: Vec<_> = images
        .iter()
        .flat_map(|image| &image.layers)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect();
    let layers: BTreeMap<_, _> = paths
        .into_par_iter()
        .map(|path| (path, layer(tree, path, unpacker, weighs)))
        .collect();

    let mut merged = Tree::default();
    merged.is_image = true;
    if let [only] = &images[..] {
        merged.library_path = only.library_path(tree, unpacker).unwrap_or_default();
    }
    let mut visible = HashSet::new();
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
        for node in system.values() {
            if let Node::File(member) = node {
                visible.insert(std::ptr::from_ref(*member));
            }
        }
        add(system, &folder, &mut merged);
    }
    merged.sort();
    if weighs {
        let members = layers.values().flatten().flat_map(|layer| &layer.members);
        merged.buried = members
            .filter(|&member| !visible.contains(&std::ptr::from_ref(member)))
            .filter_map(buried)
            .collect();
    }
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

fn layer(tree: &Tree, path: &str, unpacker: Unpacker, weighs: bool) -> Result<Tree, ReadError> {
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
        if weighs {
            super::shares::weigh(&mut layer.members);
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

fn buried(member: &Member) -> Option<crate::inventory::Buried> {
    let size = member.plain_size().filter(|&size| size > 0)?;
    let stored = (size as f64 * member.share.unwrap_or(1.0)) as u64;
    Some(crate::inventory::Buried {
        path: member.name.clone(),
        stored,
        size,
    })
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

/// Where a path leads. A layer may name a file by way of a link that a lower one made, such as `lib` to `usr/lib`.
fn through_links(system: &FileSystem, path: &str) -> String {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let mut ends = path
            .match_indices('/')
            .map(|(at, _)| at)
            .chain([path.len()]);
        let next = ends.find_map(|end| match system.get(&path[..end]) {
            Some(Node::Other(Other::SymbolicLink(target))) => {
                Some(tree::joined(target, path[end..].trim_start_matches('/')))
            }
            _ => None,
        });
        match next {
            Some(next) => path = next,
            None => break,
        }
    }
    path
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
    let (whiteouts, mut nodes): (Vec<_>, Vec<_>) = files
        .chain(others)
        .partition(|(path, _)| crate::text::base_name(path).starts_with(WHITEOUT));
    // A folder replaces a lower link before the files in it are placed, and a hard link needs its file.
    nodes.sort_by_key(|(_, node)| match node {
        Node::Other(Other::Folder) => 0,
        Node::Other(Other::SymbolicLink(_)) => 1,
        Node::File(_) => 2,
        Node::Other(Other::HardLink(_)) => 3,
    });
    for (path, _) in whiteouts {
        let folder = tree::parent(&path);
        let is_new_folder = matches!(layer.others.get(folder), Some(Other::Folder));
        let folder = &if is_new_folder {
            folder.to_owned()
        } else {
            through_links(system, folder)
        };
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
        let path = tree::joined(
            &through_links(system, tree::parent(&path)),
            crate::text::base_name(&path),
        );
        let node = match node {
            Node::Other(Other::HardLink(target))
                if let Some(&Node::File(member)) = system.get(&through_links(system, target)) =>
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
