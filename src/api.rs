//! The public API. It is small because all of it stays for good.

use std::path::Path;

use crate::analysis::{self, findings};
use crate::arch::gpu::Gpu;
use crate::inventory::{self, Row};
use crate::load::{self, Input, Loader};
use crate::query::field::Subject;
use crate::query::{self, Context, Field, Query};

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
    /// No field has this name. The text suggests one.
    #[error("{0}")]
    UnknownField(String),
}

/// How to read an input.
///
/// ```
/// # use gpubrowse::{Inventory, Options};
/// let inventory = Inventory::open_with("fixtures/bundle.hipfb", &Options::default().scan(false).max_total(1 << 30))?;
/// # Ok::<(), gpubrowse::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    skips_scan: bool,
    limits: inventory::Limits,
}

impl Options {
    /// Whether to search data sections for embedded code, as is the default.
    pub fn scan(self, scan: bool) -> Self {
        Self {
            skips_scan: !scan,
            ..self
        }
    }

    /// The most bytes that one buffer or archive member may unpack to. The default is 16 GiB.
    pub fn max_unpacked(mut self, bytes: u64) -> Self {
        self.limits.buffer.most = bytes;
        self
    }

    /// The most bytes that the input may unpack to in all. The default is 256 GiB.
    pub fn max_total(mut self, bytes: u64) -> Self {
        self.limits.total.most = bytes;
        self
    }

    /// How deep archives may be nested. The default is 8, and the most 64.
    pub fn max_depth(mut self, depth: u8) -> Self {
        self.limits.depth.most = depth.into();
        self
    }
}

/// The value of a field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// The file does not state it.
    Null,
    /// A count or a size. `occupancy` is its waves, and `params` the number of those that are not hidden.
    Number(u64),
    /// Yes or no.
    Flag(bool),
    /// As it is in the file, control characters included.
    Text(String),
    /// Several texts.
    List(Vec<String>),
}

/// The GPU code of one input, fully read. Damaged parts are rows with the status `malformed`.
#[derive(Debug)]
pub struct Inventory(pub(crate) inventory::Inventory);

impl Inventory {
    /// Reads a file, folder, wheel or archive.
    ///
    /// Large files are mapped into memory. So that one that is truncated meanwhile cannot end the process, the first
    /// of them installs a `SIGBUS` handler on Unix, which passes every other fault on to the handler before it.
    ///
    /// # Errors
    /// [`Error::Unreadable`] when nothing could be read. If only some files of a folder cannot be,
    /// [`Self::unreadable`] lists them, as it does those that changed while they were read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &Options::default())
    }

    /// Like [`Self::open`].
    ///
    /// # Errors
    /// As for [`Self::open`].
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::read(Input::path(path.as_ref()), options)
    }

    /// Reads a file's contents. `name` stands in for its path.
    ///
    /// # Errors
    /// [`Error::Unreadable`] when the bytes are in no known format.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        Self::read(Input::memory(name, bytes), &Options::default())
    }

    fn read(input: Input, &Options { skips_scan, limits }: &Options) -> Result<Self, Error> {
        let loader = Loader::new(
            vec![input],
            load::Options {
                scan: !skips_scan,
                limits,
                ..load::Options::default()
            },
        );
        loader.run();
        let mut inventory = Self(loader.snapshot());
        let changed: Vec<_> = inventory.0.changed().collect();
        inventory.0.unreadable.extend(changed);
        if !inventory.0.has_objects()
            && let Some(failure) = inventory.unreadable().next()
        {
            return Err(failure);
        }
        Ok(inventory)
    }

    /// The files that could not be read.
    pub fn unreadable(&self) -> impl Iterator<Item = Error> + '_ {
        self.0.unreadable.iter().map(|file| Error::Unreadable {
            path: file.path.clone(),
            reason: file.reason.clone(),
        })
    }

    /// The code objects that the filter selects, in file order.
    pub fn objects(&self, filter: &Filter) -> Vec<CodeObject> {
        Query::of(&filter.0)
            .select(&self.0, Subject::Objects)
            .into_iter()
            .map(CodeObject)
            .collect()
    }

    /// The kernels that the filter selects, one for each code object that has them, in file order.
    pub fn kernels(&self, filter: &Filter) -> Vec<Kernel> {
        Query::of(&filter.0)
            .select(&self.0, Subject::Kernels)
            .into_iter()
            .map(Kernel)
            .collect()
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
        let mut all = Vec::new();
        for found in findings::check(&self.0, Query::of(&filter.0)) {
            all.push(Finding {
                code: found.code.name(),
                severity: found.severity.name(),
                object: CodeObject(Row::of_object(&found.row.object)),
                kernel: found.kernel,
                message: found.message,
            });
        }
        all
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
        let gpus = [Gpu::parse(gpu).map_err(|error| Error::Invalid(error.to_string()))?];
        let mut verdicts = Vec::new();
        for of_gpu in analysis::runs_on(&self.0, Query::everything(), &gpus) {
            for judged in of_gpu.files {
                verdicts.push(Verdict {
                    file: judged.file.label.clone(),
                    verdict: judged.verdict.name(),
                    reason: judged.reason(),
                });
            }
        }
        Ok(verdicts)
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
        query::Filter::parse(query)
            .map(Self)
            .map_err(|error| Error::Invalid(error.message))
    }
}

fn value(row: &Row, field: &str) -> Result<Value, Error> {
    let field = Field::parse(field).map_err(|error| Error::UnknownField(error.to_string()))?;
    Ok(match field.get(row, Context::plain()) {
        query::Value::Flag(flag) => Value::Flag(flag),
        query::Value::Text(text) | query::Value::Judgement(text, _) => {
            Value::Text(text.into_owned())
        }
        query::Value::List(items) => Value::List(items.into_iter().map(Into::into).collect()),
        value => value.number().map_or(Value::Null, Value::Number),
    })
}

fn number(row: &Row, field: &str) -> Option<u64> {
    Field::find(field)?.get(row, Context::plain()).number()
}

fn text(row: &Row, field: &str) -> Option<String> {
    let value = Field::find(field)?.get(row, Context::plain());
    if value != query::Value::Null {
        Some(value.text().into_owned())
    } else {
        None
    }
}

/// One entry of a bundle or fatbin, or a bare code object.
#[derive(Clone, Debug)]
pub struct CodeObject(Row);

impl CodeObject {
    /// As in `gfx90a` or `sm_90a`.
    pub fn processor(&self) -> Option<&str> {
        self.0.object.processor_name()
    }

    /// A numeric field, by a name that `gpubrowse fields` lists. `None` when it is null, or no such field.
    pub fn number(&self, field: &str) -> Option<u64> {
        number(&self.0, field)
    }

    /// Any field as text, such as `kind` or `status`. `None` when it is null, or no such field.
    pub fn text(&self, field: &str) -> Option<String> {
        text(&self.0, field)
    }

    /// Any field, by a name that `gpubrowse fields` lists.
    ///
    /// # Errors
    /// [`Error::UnknownField`] for another name.
    pub fn get(&self, field: &str) -> Result<Value, Error> {
        value(&self.0, field)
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
            .map_err(|reason| Error::Unreadable {
                path: object.file().label.clone(),
                reason: reason.to_string(),
            })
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

    /// Any field, by a name that `gpubrowse fields` lists.
    ///
    /// # Errors
    /// [`Error::UnknownField`] for another name.
    pub fn get(&self, field: &str) -> Result<Value, Error> {
        value(&self.0, field)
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
