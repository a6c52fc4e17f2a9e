//! Going through many code objects in parallel, without unpacking anything twice.

use rayon::prelude::*;

use super::code::Cancelled;
use super::{CodeObject, Extent, Object};

/// Keeps open what neighbours share while `visit` is at them: their file, and their compressed stream.
pub(crate) fn for_each_opened(
    objects: &[&Object],
    cancelled: Cancelled,
    visit: &(dyn Fn(&CodeObject) + Sync),
) {
    objects
        .par_chunk_by(|a, b| a.file().id == b.file().id)
        .for_each(|of_file| {
            if cancelled() {
                return;
            }
            let extent = of_file[0].extent.as_ref();
            let _file = extent.map(|extent| extent.packed().unwrap_or(extent).open());
            of_file
                .par_chunk_by(|a, b| a.shares_source(b))
                .for_each(|run| visit_run(run, cancelled, visit));
        });
}

fn visit_run(run: &[&Object], cancelled: Cancelled, visit: &(dyn Fn(&CodeObject) + Sync)) {
    let mut _stream = None;
    if run.len() > 1 && !cancelled() {
        let readable = run.iter().find(|object| object.needs_bytes());
        _stream = readable
            .and_then(|object| object.extent.as_ref())
            .map(Extent::open);
    }
    run.par_iter().for_each(|object| {
        if !cancelled() {
            visit(object);
        }
    });
}

/// Reads those that are not read yet.
pub(crate) fn read_all<'a>(objects: impl IntoIterator<Item = &'a Object>) {
    let unread: Vec<&Object> = objects
        .into_iter()
        .filter(|object| !object.is_read())
        .collect();
    if unread.is_empty() {
        return;
    }
    for_each_opened(&unread, &|| false, &|object| {
        object.read();
    });
}
