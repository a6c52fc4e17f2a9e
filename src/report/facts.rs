//! Everything about one kernel or code object, in words: for `show`, the browser and the clipboard.

use std::fmt::Write;

use super::{Column, Format, Listing};
use crate::arch::gpu;
use crate::arch::occupancy::Limit;
use crate::format::model::Status;
use crate::inventory::{Parameter, Row};
use crate::query::field::{Level, Subject, Unit};
use crate::query::{Context, Field, Tone, Value};
use crate::text;

pub(crate) struct Fact {
    pub field: Field,
    /// Harmless on a terminal.
    pub text: String,
    pub tone: Tone,
}

impl Fact {
    pub fn label(&self) -> String {
        self.field.name.replace('_', " ")
    }
}

/// The facts of a kernel that are known and not shown elsewhere, as its names and parameters are.
pub(crate) fn of_kernel(row: &Row, context: &Context) -> Vec<Fact> {
    const ELSEWHERE: [Field; 6] = [
        Field::Name,
        Field::Demangled,
        Field::Template,
        Field::Params,
        Field::ReservedSharedBytes,
        Field::ConstantBytes,
    ];
    let fields = Field::listed(Subject::Kernels)
        .filter(|field| field.level >= Level::Either && !ELSEWHERE.contains(field));
    let fields = fields.filter(|&field| field != Field::Status || row.status() != Status::Complete);
    fields
        .filter_map(|field| fact(field, row, context))
        .collect()
}

/// "412: 2 matrix, 1 fp64; widest load 16 bytes; calls vprintf". It takes decoding, so it is apart from the others.
pub(crate) fn of_code(row: &Row) -> Option<Fact> {
    let code = row.code_unasked(crate::isa::Depth::Counts)?;
    let counts = [
        (code.matrix_ops, "matrix"),
        (code.fp64_ops, "fp64"),
        (code.atomic_ops, "atomic"),
        (code.async_copies, "async copy"),
        (code.local_ops, "local"),
        (code.unknown, "unknown"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts
        .map(|&(count, name)| format!("{} {name}", text::grouped(count.into())))
        .collect();
    let total = text::grouped(code.instructions.into());
    let calls: Vec<_> = code.calls.iter().map(|name| name.template()).collect();
    let parts = [
        Some(if counts.is_empty() {
            total
        } else {
            format!("{total}: {}", counts.join(", "))
        }),
        code.widest_load
            .map(|bytes| format!("widest load {}", text::count(bytes as usize, "byte"))),
        (!calls.is_empty()).then(|| format!("calls {}", text::some_of(&calls, 8))),
    ];
    let line = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
    Some(Fact {
        field: Field::Instructions,
        tone: Tone::Plain,
        text: text::printable(&line).into_owned(),
    })
}

pub(crate) fn of_object(row: &Row) -> Vec<Fact> {
    let row = Row::of_object(&row.object);
    Field::listed(Subject::Objects)
        .filter(|&field| field != Field::Target)
        .filter_map(|field| fact(field, &row, Context::plain()))
        .collect()
}

fn fact(field: Field, row: &Row, context: &Context) -> Option<Fact> {
    let reserved = row
        .kernel()
        .and_then(|kernel| kernel.cubin())
        .map_or(0, |cubin| u64::from(cubin.reserved_shared));
    let value = field.get(row, context);
    let tone = if let Value::Judgement(_, tone) = value {
        tone
    } else {
        Tone::Plain
    };
    let text = match (field, value) {
        (_, Value::Null) | (Field::UnstatedSpills, Value::Number(0)) => return None,
        (Field::Occupancy, _) => occupancy(row, context)?,
        (Field::SharedBytes, Value::Number(bytes)) if reserved > 0 => {
            format!(
                "{} ({} declared + {} reserved)",
                text::grouped(bytes),
                text::grouped(bytes - reserved),
                text::grouped(reserved)
            )
        }
        (Field::Offset, Value::Number(offset)) => format!("{offset:#x}"),
        (Field::Processor, Value::Text(name)) => {
            gpu::describe(&name).map_or(name.to_string(), |about| format!("{name} ({about})"))
        }
        (_, Value::Number(number)) => text::grouped(number),
        (_, value) => value.text().into_owned(),
    };
    if text.is_empty() {
        return None;
    }
    Some(Fact {
        field,
        tone,
        text: text::printable(&text).into_owned(),
    })
}

/// "4 of 8 waves per SIMD at 256 threads, limited by registers; 2 fewer registers would give 5".
pub(crate) fn occupancy(row: &Row, context: &Context) -> Option<String> {
    let state = occupancy_alone(row, context)?;
    match next_step(row, context) {
        Some(step) => Some(format!("{state}; {step}")),
        None => Some(state),
    }
}

/// Without what would raise it.
pub(crate) fn occupancy_alone(row: &Row, context: &Context) -> Option<String> {
    let found = row.occupancy(context.launch_of(row))?;
    let waves = found.waves;
    let block = found.block;
    let bound = row.kernel()?.max_threads.unwrap_or(1024);
    let limit = match found.limited_by {
        _ if waves == 0 && block > bound => {
            return Some(format!(
                "cannot launch with {block} threads: its bound is {bound}"
            ));
        }
        _ if waves == found.max_waves => String::new(),
        Limit::Waves | Limit::Blocks => ", limited by the block size".to_owned(),
        Limit::Shared => ", limited by shared memory".to_owned(),
        limit => format!(", limited by {}", limit.name().replace('-', " ")),
    };
    let state = match waves {
        0 => format!("cannot launch with {block} threads{limit}"),
        _ => format!(
            "{waves} of {} {} at {block} threads{limit}",
            found.max_waves,
            row.object.kind.vendor()?.words().occupancy
        ),
    };
    Some(state)
}

/// "12.8 ms in 241 launches, 28.2% of the profile".
pub(crate) fn time(row: &Row, context: &Context) -> Option<String> {
    let timing = context.timing(row)?;
    let share = text::percent(context.timings.get()?.share(timing.time_ns));
    let doubt = match timing.matched {
        crate::inventory::Match::Exact => "",
        crate::inventory::Match::Ambiguous => "; other code of this name may have run",
        crate::inventory::Match::OtherBuild => "; another build ran, with other registers",
        crate::inventory::Match::None => "; its code is not in these files",
    };
    let launches = if timing.launches == 1 {
        "launch"
    } else {
        "launches"
    };
    Some(format!(
        "{} in {} {launches}, {share} of the profile{doubt}",
        text::duration(timing.time_ns),
        text::grouped(timing.launches)
    ))
}

/// "2 fewer registers would give 5".
pub(crate) fn next_step(row: &Row, context: &Context) -> Option<String> {
    let step = row.next_step(context.launch_of(row))?;
    let savings = [
        (step.fewer_registers, "fewer register", ""),
        (step.fewer_shared_bytes, "fewer byte", " of shared memory"),
    ];
    let savings = savings
        .iter()
        .filter(|(amount, ..)| *amount > 0)
        .map(|(amount, noun, of)| text::count(*amount as usize, noun) + of);
    Some(format!(
        "{} would give {}",
        savings.collect::<Vec<_>>().join(" and "),
        step.waves
    ))
}

/// What to call a parameter. The name that a compiler makes up from the kernel's is cut to its number.
pub(crate) fn parameter_name<'p>(row: &Row, parameter: &'p Parameter) -> Option<&'p str> {
    let kernel = row.name()?.stored();
    let name = parameter.name.as_deref().map(|name| {
        name.strip_prefix(kernel)
            .filter(|rest| kernel.len() > 24 && rest.starts_with("_param_"))
            .unwrap_or(name)
    });
    if parameter.hidden {
        name.or(parameter.kind)
    } else {
        name
    }
}

/// The C++ type and the stated one, where each says something.
pub(crate) fn parameter_type(parameter: &Parameter) -> Option<String> {
    match (parameter.source_type, parameter.type_name) {
        (Some(source), Some(stated)) if source != stated => Some(format!("{source} ({stated})")),
        _ if parameter.hidden => Some("(hidden)".to_owned()),
        (_, stated) => stated.or(parameter.kind).map(str::to_owned),
    }
}

/// The parameter block as a table, or why there is none.
pub(crate) fn parameter_table(row: &Row) -> String {
    let Some(parameters) = row.parameters().filter(|parameters| !parameters.is_empty()) else {
        return if row.parameters().is_some() {
            "no parameters\n"
        } else {
            "its parameters are not stated\n"
        }
        .to_owned();
    };
    let has_names = parameters
        .iter()
        .any(|parameter| parameter_name(row, parameter).is_some());
    let keys = [
        ("#", Unit::Count),
        ("offset", Unit::Count),
        ("size", Unit::Count),
        ("name", Unit::Text),
        ("type", Unit::Text),
    ];
    let rows = parameters.iter().enumerate().map(|(index, parameter)| {
        let name = has_names.then(|| parameter_name(row, parameter).into());
        [index.into(), parameter.offset.into(), parameter.size.into()]
            .into_iter()
            .chain(name)
            .chain([parameter_type(parameter).into()])
            .collect()
    });
    let columns = keys
        .iter()
        .filter(|(key, _)| has_names || *key != "name")
        .map(|&(key, unit)| Column::new(key, unit))
        .collect();
    Listing::of_values("params", columns, rows.collect()).to_text(Format::Table)
}

/// Labels and values in two columns.
pub(crate) fn aligned(lines: &[(String, String)]) -> String {
    let width = lines
        .iter()
        .map(|(label, _)| label.len())
        .max()
        .unwrap_or(0);
    lines.iter().fold(String::new(), |mut all, (label, value)| {
        writeln!(all, "  {label:width$}  {value}").ok();
        all
    })
}

/// One copy of a kernel in full. Nothing in it is shortened.
pub(crate) fn sheet(row: &Row, context: &Context) -> String {
    let Some(name) = row.name() else {
        return aligned(
            &of_object(row)
                .into_iter()
                .map(|fact| (fact.label(), fact.text))
                .collect::<Vec<_>>(),
        );
    };
    let object = &row.object;
    let place = [Some(&object.file().label), object.container.label.as_ref()]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join(", ");
    let identity = [
        (
            "symbol",
            Some(name.stored().to_owned()).filter(|stored| stored != name.demangled()),
        ),
        (
            "target",
            object
                .target()
                .map(|target| format!("{target} ({})", object.kind.name())),
        ),
        (
            "object",
            Some(format!(
                "{} in {place} ({})",
                object.label,
                object.role().name()
            )),
        ),
        (
            "compiler",
            object.module().and_then(|module| module.compiler.clone()),
        ),
        ("options", object.options().map(str::to_owned)),
        (
            "ptx version",
            object
                .module()
                .and_then(|module| module.ptx_version.clone()),
        ),
    ];
    let identity = identity.into_iter().filter_map(|(label, value)| {
        Some((label.to_owned(), text::printable(&value?).into_owned()))
    });
    let lines: Vec<_> = identity
        .chain(
            of_kernel(row, context)
                .into_iter()
                .chain(of_code(row))
                .map(|fact| (fact.label(), fact.text)),
        )
        .collect();
    let parameters: String = parameter_table(row)
        .lines()
        .map(|line| format!("  {line}\n"))
        .collect();
    format!(
        "{}\n{}\n{parameters}",
        text::printable(name.demangled()),
        aligned(&lines)
    )
}
