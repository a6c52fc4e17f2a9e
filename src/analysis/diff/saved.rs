//! Reading back what `kernels --format json` wrote, in this release or an earlier one.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::arch::gpu::Gpu;
use crate::arch::occupancy::Occupancy;
use crate::arch::{Target, loader};
use crate::blob::Blob;
use crate::format::model::Kind;
use crate::inventory::{Limits, Parameter};
use crate::load::Input;
use crate::name::Name;
use crate::query::filter::Facts;
use crate::query::{Field, Filter, Value};
use crate::report::json::SCHEMA;

/// What a path given as one side of a comparison turns out to be.
#[derive(Clone)]
pub(crate) enum Source {
    Saved(Saved),
    /// Anything else, for the loader to read or to complain of.
    Input(Input),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {path}: {fault}")]
pub(crate) struct SavedError {
    path: String,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it is not what `gpubrowse kernels` writes as JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it has schema {0}, and this release reads up to {SCHEMA}: upgrade gpubrowse")]
    Schema(u32),
    #[error("its kernels are folded; save them ungrouped")]
    Folded,
    #[error("a kernel has no `{0}`; save it with all its columns")]
    Missing(&'static str),
    #[error("a kernel's `{0}` has the wrong type")]
    Type(&'static str),
}

impl Source {
    /// `-` is standard input. Saved output may be compressed, or be all that an archive holds.
    pub fn open(path: &Path, limits: Limits) -> Result<Self, SavedError> {
        let input = Input::path(path);
        let is_json = |head: &[u8]| {
            crate::text::decode(head.to_vec())
                .trim_start()
                .starts_with('{')
        };
        match input.sole_file(limits, is_json) {
            Some(bytes) => Saved::parse(&bytes)
                .map(Self::Saved)
                .map_err(|fault| SavedError {
                    path: input.label(),
                    fault,
                }),
            None => Ok(Self::Input(input)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Saved {
    pub(super) kernels: Vec<Arc<SavedKernel>>,
}

#[derive(Debug, thiserror::Error)]
#[error("saved output has no `{}`, so a filter on it cannot be answered; leave it out, or compare the binaries", .0.name)]
pub(crate) struct Unanswerable(Field);

impl Saved {
    pub fn admit(&self, filter: &Filter) -> Result<(), Unanswerable> {
        let is_answered = |field: Field, kernel: &SavedKernel| match field {
            Field::Spills => {
                kernel.states(Field::VectorSpills) || kernel.states(Field::SpillInstructions)
            }
            Field::OccupancyPercent | Field::LimitedBy => kernel.states(Field::Occupancy),
            _ => field.is_name() || kernel.states(field),
        };
        let lacking = filter
            .fields()
            .find(|&field| !self.kernels.iter().all(|kernel| is_answered(field, kernel)));
        lacking.map_or(Ok(()), |field| Err(Unanswerable(field)))
    }
    fn parse(bytes: &Blob) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Document {
            schema: u32,
            kernels: Vec<SavedKernel>,
        }
        let text = bytes.text();
        // Only JSONL begins with a line that is a whole kernel.
        let first_line = serde_json::from_str::<Map<String, Json>>(
            text.trim_start().lines().next().unwrap_or_default(),
        );
        let kernels = if first_line.is_ok_and(|item| !item.contains_key("schema")) {
            serde_json::Deserializer::from_str(&text)
                .into_iter()
                .collect::<Result<_, _>>()?
        } else {
            let Document { schema, kernels } = serde_json::from_str(&text)?;
            if schema > SCHEMA {
                return Err(Fault::Schema(schema));
            }
            kernels
        };
        Ok(Self {
            kernels: kernels.into_iter().map(Arc::new).collect(),
        })
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Map<String, Json>")]
pub(super) struct SavedKernel {
    pub name: Name,
    pub target: Option<Target>,
    values: Vec<(Field, Value<'static>)>,
}

impl TryFrom<Map<String, Json>> for SavedKernel {
    type Error = Fault;

    fn try_from(item: Map<String, Json>) -> Result<Self, Fault> {
        if item.contains_key("copies") {
            return Err(Fault::Folded);
        }
        if let Some(key) = ["name", "kind", "target"]
            .iter()
            .find(|key| !item.contains_key(**key))
        {
            return Err(Fault::Missing(key));
        }
        let name = Name::new(item["name"].as_str().ok_or(Fault::Type("name"))?);
        let target = item["target"].as_str().map(Target::parse);
        // A later release's fields are skipped, and so are the names, which are long and follow from the symbol.
        let fields = Field::all().filter(|field| !field.is_name());
        let values = fields
            .filter_map(|field| Some((field, item.get(field.name)?)))
            .map(|(field, json)| Ok((field, value(field, json).ok_or(Fault::Type(field.name))?)));
        Ok(Self {
            name,
            target,
            values: values.collect::<Result<_, Fault>>()?,
        })
    }
}

fn value(field: Field, json: &Json) -> Option<Value<'static>> {
    let number = |json: &Json| json.as_u64()?.try_into().ok();
    Some(match (field, json) {
        (_, Json::Null) => Value::Null,
        (Field::Occupancy, _) => Value::Occupancy(Occupancy {
            waves: number(&json["waves"]).filter(|&waves| waves <= u16::MAX.into())?,
            max_waves: number(&json["max_waves"]).filter(|&waves| waves > 0)?,
            limited_by: json["limited_by"].as_str()?.parse().ok()?,
            block: number(&json["block"])?,
        }),
        (Field::Params, _) => {
            let parameters = json.as_array()?.iter().map(|parameter| Parameter {
                name: parameter["name"]
                    .as_str()
                    .filter(|name| name.len() < 64)
                    .map(|name| name.to_owned().into()),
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
        (_, Json::Array(items)) => Value::List(
            items
                .iter()
                .filter_map(|item| Some(item.as_str()?.to_owned().into()))
                .collect(),
        ),
        _ => json.as_str()?.to_owned().into(),
    })
}

impl SavedKernel {
    fn stored(&self, wanted: Field) -> Option<&Value<'static>> {
        self.values
            .iter()
            .find(|(field, _)| *field == wanted)
            .map(|(_, value)| value)
    }

    pub fn states(&self, field: Field) -> bool {
        self.stored(field).is_some()
    }
}

impl Facts for SavedKernel {
    fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    fn name(&self) -> Option<&Name> {
        Some(&self.name)
    }

    fn get(&self, field: Field) -> Value<'_> {
        match (field, self.stored(Field::Occupancy)) {
            (Field::Name, _) => self.name.stored().into(),
            (Field::Demangled, _) => self.name.demangled().into(),
            (Field::Template, _) => self.name.template().into(),
            (Field::Spills, _) => [Field::VectorSpills, Field::SpillInstructions]
                .into_iter()
                .find_map(|field| self.stored(field)?.number())
                .into(),
            (Field::OccupancyPercent, Some(Value::Occupancy(found))) => found.percent().into(),
            (Field::LimitedBy, Some(Value::Occupancy(found))) => found.limited_by.name().into(),
            _ => self.stored(field).cloned().unwrap_or(Value::Null),
        }
    }

    /// Saved output does not show the loader's choice, so this is all the code that suits the GPU.
    fn is_loaded_by(&self, gpu: &Gpu) -> bool {
        let kind: Option<Kind> = self
            .stored(Field::Kind)
            .and_then(|name| name.text().parse().ok());
        let code = self.target.as_ref().zip(kind.and_then(Kind::form));
        code.is_some_and(|(target, form)| loader::fit(&gpu.target, target, form).is_some())
    }
}
