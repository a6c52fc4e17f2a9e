//! Selecting the rows of an inventory.

use foldhash::HashSet;

use super::field::{Level, RowFacts};
use super::filter::Term;
use super::{Context, Field, Filter, Subject};
use crate::arch::gpu::Gpu;
use crate::inventory::{CodeObject, File, Inventory, Object, ObjectId, Role, Row, fate};
use crate::machine::Device;

/// A filter, with the context that its fields are read in.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub filter: &'a Filter,
    pub context: &'a Context,
}

impl<'a> Query<'a> {
    pub fn everything() -> Self {
        Self::of(Filter::none())
    }

    /// In the plain context.
    pub fn of(filter: &'a Filter) -> Self {
        Self {
            filter,
            context: Context::plain(),
        }
    }

    /// Another filter in the same context.
    pub fn with(self, filter: &'a Filter) -> Self {
        Self { filter, ..self }
    }

    pub fn in_file<'f>(self, file: &'f File) -> FileQuery<'a, 'f> {
        let mut loaded = Vec::new();
        for gpu in self.filter.gpus() {
            loaded.push((gpu, fate::loaded_objects(file, Device::of(gpu))));
        }
        FileQuery {
            query: self,
            file,
            loaded,
        }
    }

    /// The matching rows in file order. An object matches a term about kernels when one of its kernels does.
    pub fn select(self, inventory: &Inventory, subject: Subject) -> Vec<Row> {
        let mut rows = Vec::new();
        for file in inventory.files_with_code() {
            self.in_file(file).add_rows(subject, &mut rows);
        }
        rows
    }

    /// See [`FileQuery::distinct_kernels`].
    pub fn distinct_kernels(self, inventory: &Inventory) -> Vec<Row> {
        inventory
            .files_with_code()
            .flat_map(|file| self.in_file(file).distinct_kernels())
            .collect()
    }

    /// The objects for which the terms that are not about kernels hold.
    pub fn shipped(self, inventory: &Inventory) -> Vec<&Object> {
        let mut shipped = Vec::new();
        for file in inventory.files_with_code() {
            let of_file = self.in_file(file);
            shipped.extend(file.objects().filter(|object| of_file.ships(object)));
        }
        shipped
    }
}

/// A query that is put to one file. What a GPU loads of it is worked out once.
pub(crate) struct FileQuery<'a, 'f> {
    query: Query<'a>,
    file: &'f File,
    /// For each GPU that the filter names.
    loaded: Vec<(&'a Gpu, HashSet<ObjectId>)>,
}

impl FileQuery<'_, '_> {
    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.query.filter.terms.iter()
    }

    fn holds(&self, term: &Term, row: &Row) -> bool {
        let facts = RowFacts {
            row,
            context: self.query.context,
        };
        term.holds(&facts, &|gpu| self.is_loaded_by(gpu, &row.object))
    }

    fn may_have_run(&self, object: &CodeObject) -> bool {
        self.query
            .context
            .timings
            .get()
            .is_none_or(|timings| timings.has_kernel_of(object))
    }

    fn is_loaded_by(&self, gpu: &Gpu, object: &CodeObject) -> bool {
        self.loaded
            .iter()
            .any(|(named, objects)| *named == gpu && objects.contains(&object.id()))
    }

    /// Whether the terms that are not about kernels hold. To a verdict, those say what is shipped.
    pub fn ships(&self, object: &Object) -> bool {
        let row = Row::of_object(object);
        self.may_have_run(object)
            && self
                .terms()
                .all(|term| term.is_about_kernels() || self.holds(term, &row))
    }

    /// Whether the terms about kernels hold. To a verdict, those say what is needed.
    pub fn needs(&self, row: &Row) -> bool {
        self.terms()
            .all(|term| !term.is_about_kernels() || self.holds(term, row))
    }

    pub fn rows(&self, subject: Subject) -> Vec<Row> {
        let mut rows = Vec::new();
        self.add_rows(subject, &mut rows);
        rows
    }

    fn add_rows(&self, subject: Subject, rows: &mut Vec<Row>) {
        let first_kernel_level = match subject {
            Subject::Kernels => Level::Either,
            Subject::Objects => Level::Kernel,
        };
        let timings = self.query.context.timings.get();
        for object in self
            .file
            .objects()
            .filter(|object| self.may_have_run(object))
        {
            let (of_kernels, of_object): (Vec<&Term>, Vec<&Term>) = self
                .terms()
                .partition(|term| term.level(object) >= first_kernel_level);
            let whole = Row::of_object(object);
            if !of_object.iter().all(|term| self.holds(term, &whole)) {
                continue;
            }
            let mut kernels = Row::kernels_of(object)
                .filter(|row| timings.is_none_or(|timings| timings.of(row).is_some()))
                .filter(|row| of_kernels.iter().all(|term| self.holds(term, row)));
            if subject == Subject::Kernels {
                rows.extend(kernels);
            } else if of_kernels.is_empty() || kernels.next().is_some() {
                rows.push(whole);
            }
        }
    }

    /// The matching kernels, without a linked file's relocatable copies unless the filter asks for them.
    pub fn distinct_kernels(&self) -> Vec<Row> {
        const TELLING: [Field; 6] = [
            Field::Role,
            Field::Id,
            Field::Object,
            Field::Container,
            Field::Section,
            Field::Kind,
        ];
        let mut rows = self.rows(Subject::Kernels);
        let asks_for_copies = !self.loaded.is_empty()
            || self
                .query
                .filter
                .fields()
                .any(|field| TELLING.contains(&field));
        if !asks_for_copies && self.file.is_linked() {
            rows.retain(|row| row.object.role() != Role::Relocatable);
        }
        rows
    }
}
