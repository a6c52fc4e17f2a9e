//! The containers and objects that saved kernels came from, so that the loader's choice can be made among them.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::saved::SavedKernel;
use crate::arch::gpu::Gpu;
use crate::format::container::Format;
use crate::inventory::{CodeObject, Container, ContainerInfo, File, FileInfo, ObjectId, fate};
use crate::machine::Device;
use crate::query::Field;
use crate::query::field::Facts;

/// One file of saved output.
pub(super) struct Outline {
    file: File,
    /// For each of its kernels.
    objects: Vec<ObjectId>,
}

impl Outline {
    pub fn of(kernels: &[Arc<SavedKernel>]) -> Self {
        let info = Arc::new(FileInfo::named(String::new(), Arc::default()));
        let mut outline = Self {
            file: File {
                info,
                containers: Vec::new(),
            },
            objects: Vec::new(),
        };
        for of_container in kernels.chunk_by(|a, b| container_of(a) == container_of(b)) {
            outline.add_container(of_container);
        }
        outline
    }

    fn add_container(&mut self, kernels: &[Arc<SavedKernel>]) {
        let is_image = kernels[0]
            .get(Field::Container)
            .text()
            .starts_with(Format::SyclImage.name());
        let info = Arc::new(ContainerInfo {
            file: self.file.info.clone(),
            index: self.file.containers.len() as u32,
            format: is_image.then_some(Format::SyclImage),
            label: None,
            role: kernels[0].role(),
            section: None,
            place: 0..0,
            damage: OnceLock::new(),
            is_exclusive: false,
        });
        let mut objects = Vec::new();
        for of_object in kernels.chunk_by(|a, b| is_same_object(a, b)) {
            let first = &of_object[0];
            let names = of_object.iter().map(|kernel| kernel.name.clone()).collect();
            let object = CodeObject::outline(
                info.clone(),
                objects.len() as u32,
                first.kind(),
                first.target.clone(),
                names,
            );
            self.objects
                .extend(std::iter::repeat_n(object.id(), of_object.len()));
            objects.push(Arc::new(object));
        }
        self.file.containers.push(Container { info, objects });
    }

    /// For each of its kernels, whether the GPU loads it.
    pub fn loaded_by(&self, gpu: &Gpu) -> Vec<bool> {
        let loaded: HashSet<ObjectId> = fate::loaded_objects(&self.file, Device::of(gpu));
        self.objects
            .iter()
            .map(|object| loaded.contains(object))
            .collect()
    }
}

/// An object's id without its last number.
fn container_of(kernel: &SavedKernel) -> String {
    let object = kernel.get(Field::Object).text().into_owned();
    object.rsplit_once('.').unwrap_or_default().0.to_owned()
}

fn is_same_object(a: &SavedKernel, b: &SavedKernel) -> bool {
    a.get(Field::Object) == b.get(Field::Object) && a.kind() == b.kind() && a.target == b.target
}
