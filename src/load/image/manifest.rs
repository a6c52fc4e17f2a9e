//! The layers of each image in an archive, by Docker's manifest, an OCI index or skopeo's folder.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::inventory::ReadError;
use crate::load::stream::Unpacker;
use crate::load::tree::Tree;

/// Indices can name each other.
const MOST_MANIFESTS: usize = 256;

pub(super) struct Image {
    pub name: String,
    /// Paths in the archive, the lowest layer first.
    pub layers: Vec<String>,
    /// The path of its settings.
    config: Option<String>,
}

impl Image {
    pub fn library_path(&self, tree: &Tree, unpacker: Unpacker) -> Option<Vec<String>> {
        let settings: serde_json::Value = json(tree, self.config.as_ref()?, unpacker).ok()?;
        let mut variables = settings["config"]["Env"].as_array()?.iter();
        let folders =
            variables.find_map(|variable| variable.as_str()?.strip_prefix("LD_LIBRARY_PATH="))?;
        Some(
            folders
                .split(':')
                .filter(|folder| !folder.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    }
}

#[derive(Default)]
pub(super) struct Images {
    pub images: Vec<Image>,
    /// Why there may be more.
    pub damage: Option<ReadError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    repo_tags: Option<Vec<String>>,
    config: Option<String>,
    layers: Vec<String>,
}

/// An index or a manifest.
#[derive(Deserialize)]
struct OciDocument {
    #[serde(default)]
    manifests: Vec<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
    config: Option<Descriptor>,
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

#[derive(Clone, Copy)]
enum Layout {
    Oci,
    Skopeo,
}

impl Descriptor {
    /// `suffix` is what skopeo adds to the digest.
    fn path(&self, layout: Layout, suffix: &str) -> String {
        match layout {
            Layout::Oci => format!("blobs/{}", self.digest.replace(':', "/")),
            Layout::Skopeo => format!(
                "{}{suffix}",
                self.digest.rsplit(':').next().unwrap_or_default()
            ),
        }
    }
}

fn json<T: DeserializeOwned>(tree: &Tree, path: &str, unpacker: Unpacker) -> Result<T, ReadError> {
    let member = tree
        .find(path)
        .ok_or_else(|| ReadError::damaged("it is missing"));
    let document = member.and_then(|member| {
        serde_json::from_str(&member.text(unpacker)?).map_err(ReadError::damaged)
    });
    document.map_err(|error| error.within(&format!("the image's {path}")))
}

/// None, and no damage, for a tree that is no image.
pub(super) fn images(tree: &Tree, unpacker: Unpacker) -> Images {
    let has = |name: &str| tree.members.iter().any(|member| member.name == name);
    let mut found = Images::default();
    if has("oci-layout") {
        found = oci_images(tree, "index.json", Layout::Oci, unpacker);
    }
    if !has("manifest.json") {
        return found;
    }
    let version = tree
        .find("version")
        .and_then(|member| member.text(unpacker).ok());
    if version.is_some_and(|text| text.starts_with("Directory Transport")) {
        return oci_images(tree, "manifest.json", Layout::Skopeo, unpacker);
    }
    match docker_images(tree, unpacker) {
        // It has their tags, but names one platform of each.
        Ok(images) if images.len() >= found.images.len() => found.images = images,
        Ok(_) => {}
        Err(damage) if has("oci-layout") || has_layers(tree) => found.damage = Some(damage),
        // Many programs have a manifest.json.
        Err(_) => {}
    }
    found
}

fn has_layers(tree: &Tree) -> bool {
    tree.members.iter().any(|member| {
        let name = member.name.as_str();
        let is_digest = name
            .get(..64)
            .is_some_and(|start| start.bytes().all(|byte| byte.is_ascii_hexdigit()));
        name == "repositories"
            || name.ends_with("/layer.tar")
            || name.starts_with("blobs/sha256/")
            || (is_digest && name.contains(".tar"))
    })
}

fn docker_images(tree: &Tree, unpacker: Unpacker) -> Result<Vec<Image>, ReadError> {
    let mut images = Vec::new();
    for manifest in json::<Vec<DockerManifest>>(tree, "manifest.json", unpacker)? {
        if !manifest.layers.is_empty() {
            images.push(Image {
                name: manifest.repo_tags.unwrap_or_default().join(","),
                layers: manifest.layers,
                config: manifest.config,
            });
        }
    }
    Ok(images)
}

fn oci_images(tree: &Tree, root: &str, layout: Layout, unpacker: Unpacker) -> Images {
    let mut found = Images::default();
    let mut waiting = vec![(root.to_owned(), String::new())];
    let mut seen = HashSet::new();
    let mut absent = None;
    while let Some((path, name)) = waiting.pop() {
        if !seen.insert(path.clone()) {
            continue;
        }
        if seen.len() > MOST_MANIFESTS {
            found.damage = Some(ReadError::Unsupported(format!(
                "only {MOST_MANIFESTS} of the image's manifests are read"
            )));
            break;
        }
        let document: OciDocument = match json(tree, &path, unpacker) {
            Ok(document) => document,
            // An index lists every platform, and an archive often has only one.
            Err(damage) if tree.find(&path).is_none() => {
                absent = Some(damage);
                continue;
            }
            Err(damage) => {
                found.damage = Some(damage);
                continue;
            }
        };
        for manifest in document.manifests.iter().rev() {
            let tag = manifest
                .annotations
                .get("org.opencontainers.image.ref.name");
            let own = manifest
                .platform
                .as_ref()
                .map(|platform| &platform.architecture)
                .or(tag);
            waiting.push((
                manifest.path(layout, ".manifest.json"),
                own.unwrap_or(&name).clone(),
            ));
        }
        // Signatures and attestations are manifests too.
        let layers = document
            .layers
            .iter()
            .filter(|layer| layer.media_type.contains("tar"));
        let layers: Vec<String> = layers.map(|layer| layer.path(layout, "")).collect();
        if !layers.is_empty() {
            let config = document.config.map(|config| config.path(layout, ""));
            found.images.push(Image {
                name,
                layers,
                config,
            });
        }
    }
    if found.images.is_empty() {
        found.damage = found.damage.or(absent);
    }
    found
}
