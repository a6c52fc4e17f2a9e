//! The public API. It is small because all of it stays for good.

use std::path::Path;

use crate::analysis::{self, findings};
use crate::inventory::{self, Input, Loader, Options, Row};
use crate::query::field::Subject;
use crate::query::{self, Field};
use crate::target::gpu::Gpu;
use crate::target::occupancy::Launch;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A path cannot be read, or is in no known format.
    #[error("cannot read {path}: {reason}")]
    #[non_exhaustive]
    Unreadable {
        /// The path.
        path: String,
        /// The cause.
        reason: String,
    },
    /// A filter or a GPU's name makes no sense. The text says why.
    #[error("{0}")]
    Invalid(String),
}

/// The GPU code of one input, fully read. Damaged parts are rows with the status `malformed`.
#[derive(Debug)]
pub struct Inventory(inventory::Inventory);

impl Inventory {
    /// Reads a file, folder, wheel or archive.
    ///
    /// Files are mapped into memory, so on Unix one that is truncated during the call raises `SIGBUS`.
    ///
    /// # Errors
    /// [`Error::Unreadable`] when nothing could be read. If only some files of a folder cannot be,
    /// [`Self::unreadable`] lists them.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read(Input::path(path.as_ref()))
    }

    /// Reads a file's contents. `name` stands in for its path.
    ///
    /// # Errors
    /// [`Error::Unreadable`] when the bytes are in no known format.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        Self::read(Input::memory(name, bytes))
    }

    fn read(input: Input) -> Result<Self, Error> {
        let loader = Loader::new(vec![input], Options::default());
        loader.run();
        let inventory = Self(loader.snapshot());
        let failure = inventory.unreadable().next().filter(|_| inventory.0.objects.is_empty());
        failure.map_or(Ok(inventory), Err)
    }

    /// The files that could not be read.
    pub fn unreadable(&self) -> impl Iterator<Item = Error> + '_ {
        self.0.unreadable.iter().map(|file| Error::Unreadable { path: file.path.clone(), reason: file.reason.clone() })
    }

    /// The code objects that the filter selects, in file order.
    pub fn objects(&self, filter: &Filter) -> Vec<CodeObject> {
        filter.0.select(&self.0, Subject::Objects, Launch::default()).into_iter().map(CodeObject).collect()
    }

    /// The kernels that the filter selects, one for each code object that has them, in file order.
    pub fn kernels(&self, filter: &Filter) -> Vec<Kernel> {
        filter.0.select(&self.0, Subject::Kernels, Launch::default()).into_iter().map(Kernel).collect()
    }

    /// What `gpubrowse check` finds in what the filter selects, errors first.
    ///
    /// ```
    /// # use gpubrowse::{Filter, Inventory};
    /// let findings = Inventory::open("fixtures/bundle.hipfb")?.findings(&Filter::default());
    /// assert_eq!((findings[0].code, findings[0].severity), ("spills", "warning"));
    /// # Ok::<(), gpubrowse::Error>(())
    /// ```
    pub fn findings(&self, filter: &Filter) -> Vec<Finding> {
        let finding = |found: findings::Finding| Finding {
            code: found.code.name(),
            severity: found.severity.name(),
            object: CodeObject(Row::of_object(&found.row.object)),
            kernel: found.kernel,
            message: found.message,
        };
        findings::check(&self.0, &filter.0, Launch::default()).into_iter().map(finding).collect()
    }

    /// Whether each file runs on a GPU, named as a product, a processor or a compute capability.
    ///
    /// ```
    /// # use gpubrowse::Inventory;
    /// let verdicts = Inventory::open("fixtures/bundle.hipfb")?.runs_on("MI300X")?;
    /// assert_eq!(verdicts[0].verdict, "native");
    /// # Ok::<(), gpubrowse::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`], with suggestions, when the GPU is unknown.
    pub fn runs_on(&self, gpu: &str) -> Result<Vec<Verdict>, Error> {
        let gpus = [Gpu::parse(gpu).map_err(Error::Invalid)?];
        let files = analysis::runs_on(&self.0, &query::Filter::default(), Launch::default(), &gpus)
            .into_iter()
            .flat_map(|gpu| gpu.files);
        Ok(files
            .map(|file| Verdict { file: file.file.label.clone(), verdict: file.verdict.name(), reason: file.reason })
            .collect())
    }
}

/// A query in the filter language. The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Filter(query::Filter);

impl Filter {
    /// Reads a query such as `gfx9* gemm registers>128`.
    ///
    /// # Errors
    /// [`Error::Invalid`] when it has a mistake.
    pub fn parse(query: &str) -> Result<Self, Error> {
        query::Filter::parse(query).map(Self).map_err(|error| Error::Invalid(error.message))
    }
}

fn number(row: &Row, field: &str) -> Option<u64> {
    Field::find(field)?.get(row, Launch::default()).number()
}

fn text(row: &Row, field: &str) -> Option<String> {
    let value = Field::find(field)?.get(row, Launch::default());
    (value != query::Value::Null).then(|| value.text().into_owned())
}

/// One entry of a bundle or fatbin, or a bare code object.
#[derive(Clone, Debug)]
pub struct CodeObject(Row);

impl CodeObject {
    /// As in `gfx90a` or `sm_90a`.
    pub fn processor(&self) -> Option<&str> {
        self.0.object.processor()
    }

    /// A numeric field, by a name that `gpubrowse fields` lists. `None` when it is null, or no such field.
    pub fn number(&self, field: &str) -> Option<u64> {
        number(&self.0, field)
    }

    /// Any field as text, such as `kind` or `status`. `None` when it is null, or no such field.
    pub fn text(&self, field: &str) -> Option<String> {
        text(&self.0, field)
    }

    /// The decompressed payload, read again from the input.
    ///
    /// # Errors
    /// [`Error::Unreadable`] when it cannot be unpacked, or its file has changed.
    pub fn bytes(&self) -> Result<Vec<u8>, Error> {
        let object = &self.0.object;
        object
            .bytes()
            .map(|bytes| bytes.to_vec())
            .map_err(|reason| Error::Unreadable { path: object.file().label.clone(), reason })
    }
}

/// One kernel of one code object. Its texts come from the file as they are, control characters included.
#[derive(Clone, Debug)]
pub struct Kernel(Row);

impl Kernel {
    /// The symbol as stored.
    pub fn name(&self) -> &str {
        self.0.name().map_or("", |name| name.stored())
    }

    /// The symbol's readable form.
    pub fn demangled(&self) -> &str {
        self.0.name().map_or("", |name| name.demangled())
    }

    /// The code object that holds it.
    pub fn object(&self) -> CodeObject {
        CodeObject(Row::of_object(&self.0.object))
    }

    /// A numeric field, by a name that `gpubrowse fields` lists. `None` when it is null, or no such field.
    pub fn number(&self, field: &str) -> Option<u64> {
        number(&self.0, field)
    }

    /// Any field as text. `None` when it is null, or no such field.
    pub fn text(&self, field: &str) -> Option<String> {
        text(&self.0, field)
    }
}

/// Something that is wrong, or worth a look.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// As in `spills` or `target-conflict`.
    pub code: &'static str,
    /// `error`, `warning` or `note`.
    pub severity: &'static str,
    /// Where it is.
    pub object: CodeObject,
    /// The kernel's symbol, if it is about one.
    pub kernel: Option<String>,
    /// What is wrong, and what to do about it.
    pub message: String,
}

/// Whether one file runs on a GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The path, continued inside wheels and archives.
    pub file: String,
    /// `native`, `jit`, `partial` or `none`.
    pub verdict: &'static str,
    /// Why.
    pub reason: String,
}
