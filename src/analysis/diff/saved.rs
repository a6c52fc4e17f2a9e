//! Reading back what `kernels --format json` wrote, in this release or an earlier one.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::analysis::requirements::Requirements;
use crate::arch::Target;
use crate::arch::occupancy::Launch;
use crate::arch::occupancy::Occupancy;
use crate::blob::Blob;
use crate::format::model::Kind;
use crate::inventory::Inventory;
use crate::inventory::{Limits, Parameter, Role};
use crate::load::Input;
use crate::name::Name;
use crate::query::Query;
use crate::query::field::Facts;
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

fn is_json(head: &[u8]) -> bool {
    crate::text::decode(head.to_vec())
        .trim_start()
        .starts_with('{')
}

#[derive(Clone, Debug)]
pub(crate) struct Saved {
    pub(super) head: SavedHead,
    pub(super) kernels: Vec<Arc<SavedKernel>>,
}

/// What the gates need of a build beside its kernels. JSONL and the first releases have none of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedHead {
    /// Of gpubrowse.
    pub version: Option<String>,
    pub launch: Option<Launch>,
    /// `None` where a filter selects a part.
    pub disk_bytes: Option<u64>,
    pub needs: Option<Requirements>,
}

impl SavedHead {
    pub fn of(inventory: &Inventory, query: Query) -> Self {
        Self {
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            launch: Some(query.context.launch),
            disk_bytes: query.filter.is_empty().then_some(inventory.disk_bytes),
            needs: Some(Requirements::of(inventory, query)),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("saved output has no `{}`, so a filter on it cannot be answered; leave it out, or compare the binaries", .0.name)]
pub(crate) struct Unanswerable(Field);

impl Saved {
    pub fn admit(&self, filter: &Filter) -> Result<(), Unanswerable> {
        for field in filter.fields() {
            if !self.kernels.iter().all(|kernel| kernel.answers(field)) {
                return Err(Unanswerable(field));
            }
        }
        Ok(())
    }
    fn parse(bytes: &Blob) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Document {
            schema: u32,
            #[serde(flatten)]
            head: SavedHead,
            kernels: Vec<SavedKernel>,
        }
        let text = bytes.text();
        // Only JSONL begins with a line that is a whole kernel.
        let first_line = serde_json::from_str::<Map<String, Json>>(
            text.trim_start().lines().next().unwrap_or_default(),
        );
        let mut saved_head = SavedHead::default();
        let kernels = if first_line.is_ok_and(|item| !item.contains_key("schema")) {
            serde_json::Deserializer::from_str(&text)
                .into_iter()
                .collect::<Result<_, _>>()?
        } else {
            let Document {
                schema,
                head,
                kernels,
            } = serde_json::from_str(&text)?;
            if schema > SCHEMA {
                return Err(Fault::Schema(schema));
            }
            saved_head = head;
            kernels
        };
        Ok(Self {
            head: saved_head,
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
        let mut values = Vec::new();
        for field in Field::all().filter(|field| !field.is_name()) {
            if let Some(json) = item.get(field.name) {
                values.push((field, value(field, json).ok_or(Fault::Type(field.name))?));
            }
        }
        Ok(Self {
            name,
            target,
            values,
        })
    }
}

fn number(json: &Json) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

fn value(field: Field, json: &Json) -> Option<Value<'static>> {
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

    /// Whether it has the field, or something that it follows from.
    fn answers(&self, field: Field) -> bool {
        field.is_name()
            || self.states(field)
            || field.inputs().iter().any(|&input| self.states(input))
    }

    /// A later release may know more kinds.
    pub fn kind(&self) -> Kind {
        self.get(Field::Kind)
            .text()
            .parse()
            .unwrap_or(Kind::Unknown)
    }

    pub fn role(&self) -> Role {
        self.get(Field::Role)
            .text()
            .parse()
            .unwrap_or(Role::Loadable)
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
        match self.stored(field) {
            Some(value) => value.clone(),
            None => field.derive(self).unwrap_or(Value::Null),
        }
    }
}
