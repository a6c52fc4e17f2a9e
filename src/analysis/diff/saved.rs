//! Reading back what `kernels --format json` wrote, in this release or an earlier one.

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::format;
use crate::format::model::Kind;
use crate::inventory::{Input, Parameter};
use crate::name::Name;
use crate::query::filter::Facts;
use crate::query::{Field, Value};
use crate::report::json::SCHEMA;
use crate::target::gpu::Gpu;
use crate::target::occupancy::{Limit, Occupancy};
use crate::target::{Target, loader};

/// What a path given as one side of a comparison turns out to be.
#[derive(Clone)]
pub(crate) enum Source {
    Saved(Saved),
    /// Anything else, for the loader to read or to complain of.
    Input(Input),
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, String> {
        let label = path.to_string_lossy();
        let cannot_read = |reason: String| format!("cannot read {label}: {reason}");
        let (mut reader, is_stream): (Box<dyn Read>, _) = match fs::File::open(path) {
            _ if label == "-" => (Box::new(io::stdin()), true),
            Ok(file) if !path.is_dir() => (Box::new(file), !path.is_file()),
            _ => return Ok(Self::Input(Input::path(path))),
        };
        let mut bytes = Vec::new();
        reader.by_ref().take(256).read_to_end(&mut bytes).map_err(|error| cannot_read(error.to_string()))?;
        let is_json = format::decode(&bytes).trim_start().starts_with('{');
        if !is_json && !is_stream {
            return Ok(Self::Input(Input::path(path)));
        }
        reader.read_to_end(&mut bytes).map_err(|error| cannot_read(error.to_string()))?;
        if is_json {
            Saved::parse(&bytes).map(Self::Saved).map_err(cannot_read)
        } else {
            Ok(Self::Input(Input::memory(&label, bytes)))
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Saved {
    pub(super) kernels: Vec<Arc<SavedKernel>>,
}

impl Saved {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Document {
            schema: u32,
            kernels: Vec<SavedKernel>,
        }
        let document: Document = serde_json::from_str(&format::decode(bytes))
            .map_err(|error| format!("it is not what `gpubrowse kernels --format json` writes: {error}"))?;
        if document.schema > SCHEMA {
            return Err(format!(
                "it has schema {}, and this release reads up to {SCHEMA}: upgrade gpubrowse",
                document.schema
            ));
        }
        Ok(Self { kernels: document.kernels.into_iter().map(Arc::new).collect() })
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Map<String, Json>")]
pub(super) struct SavedKernel {
    pub name: Name,
    pub target: Option<Target>,
    values: Vec<(&'static Field, Value<'static>)>,
}

impl TryFrom<Map<String, Json>> for SavedKernel {
    type Error = String;

    fn try_from(item: Map<String, Json>) -> Result<Self, String> {
        if item.contains_key("copies") {
            return Err("its kernels are folded; save it without --group".to_owned());
        }
        if let Some(key) = ["name", "kind", "target"].iter().find(|key| !item.contains_key(**key)) {
            return Err(format!("a kernel has no `{key}`; save it without --columns"));
        }
        let name = Name::new(item["name"].as_str().ok_or("a kernel's `name` is no text")?);
        let target = item["target"].as_str().map(Target::parse);
        // A later release's fields are skipped, and so are the names, which are long and follow from the symbol.
        let fields = Field::all().iter().filter(|field| !field.is_name());
        let values = fields.filter_map(|field| Some((field, item.get(field.name)?))).map(|(field, json)| {
            Ok((field, value(field, json).ok_or_else(|| format!("a kernel's `{}` has the wrong type", field.name))?))
        });
        Ok(Self { name, target, values: values.collect::<Result<_, String>>()? })
    }
}

fn value(field: &Field, json: &Json) -> Option<Value<'static>> {
    let number = |json: &Json| json.as_u64()?.try_into().ok();
    Some(match (field.name, json) {
        (_, Json::Null) => Value::Null,
        ("occupancy", _) => Value::Occupancy(Occupancy {
            waves: number(&json["waves"]).filter(|&waves| waves <= u16::MAX.into())?,
            max_waves: number(&json["max_waves"]).filter(|&waves| waves > 0)?,
            limited_by: Limit::ALL.into_iter().find(|limit| json["limited_by"] == limit.name())?,
            block: number(&json["block"])?,
        }),
        ("params", _) => {
            let parameters = json.as_array()?.iter().map(|parameter| Parameter {
                name: parameter["name"].as_str().filter(|name| name.len() < 64).map(|name| name.to_owned().into()),
                type_name: None,
                offset: number(&parameter["offset"]),
                size: number(&parameter["size"]),
                hidden: parameter["hidden"] == true,
                kind: None,
                source_type: None,
            });
            Value::Parameters(parameters.collect())
        }
        _ if field.unit.is_numeric() => Value::Number(json.as_u64()?),
        (_, Json::Bool(flag)) => Value::Flag(*flag),
        (_, Json::Array(items)) => {
            Value::List(items.iter().filter_map(|item| Some(item.as_str()?.to_owned().into())).collect())
        }
        _ => json.as_str()?.to_owned().into(),
    })
}

impl SavedKernel {
    fn stored(&self, name: &str) -> Option<&Value<'static>> {
        self.values.iter().find(|(field, _)| field.name == name).map(|(_, value)| value)
    }

    pub fn states(&self, field: &Field) -> bool {
        self.stored(field.name).is_some()
    }
}

impl Facts for SavedKernel {
    fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    fn name(&self) -> Option<&Name> {
        Some(&self.name)
    }

    fn get(&self, field: &Field) -> Value<'_> {
        match (field.name, self.stored("occupancy")) {
            ("name", _) => self.name.stored().into(),
            ("demangled", _) => self.name.demangled().into(),
            ("template", _) => self.name.template().into(),
            ("spills", _) => {
                ["vector_spills", "spill_instructions"].iter().find_map(|name| self.stored(name)?.number()).into()
            }
            ("occupancy_percent", Some(Value::Occupancy(found))) => found.percent().into(),
            ("limited_by", Some(Value::Occupancy(found))) => found.limited_by.name().into(),
            (name, _) => self.stored(name).cloned().unwrap_or(Value::Null),
        }
    }

    /// Saved output does not show the loader's choice, so this is all the code that suits the GPU.
    fn is_loaded_by(&self, gpu: &Gpu) -> bool {
        let kind =
            Kind::ALL.into_iter().find(|kind| self.stored("kind").is_some_and(|name| name.text() == kind.name()));
        let code = self.target.as_ref().zip(kind.and_then(Kind::form));
        code.is_some_and(|(target, form)| loader::fit(&gpu.target, target, form).is_some())
    }
}
