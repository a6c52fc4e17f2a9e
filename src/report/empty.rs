//! What to say in place of an empty table.

use crate::arch;
use crate::arch::gpu::Gpu;
use crate::format::model::Status;
use crate::inventory::{Container, Inventory, Row};
use crate::machine::Device;
use crate::query::field::{Level, Subject};
use crate::query::{Context, Field, Filter, Query, TargetPattern, Value};
use crate::text;

/// As in "no kernel matches gfx1031; this file has gfx1030, gfx1100".
pub(crate) fn reason(inventory: &Inventory, filter: &Filter, subject: Subject) -> String {
    let noun = match subject {
        Subject::Kernels => "kernel",
        Subject::Objects => "code object",
    };
    if !inventory.has_objects() {
        return if inventory.containers().any(Container::is_emptied) {
            "no GPU code was found: every fatbin is empty, as after nvprune".to_owned()
        } else {
            "no GPU code was found".to_owned()
        };
    }
    let processors = inventory.processors();
    let present = present(inventory, &processors);
    let shipped = Query::of(filter).shipped(inventory);
    if !processors.is_empty() {
        if let Some(pattern) = filter
            .targets()
            .find(|pattern| is_absent(inventory, pattern))
        {
            let wanted = &pattern.text;
            return format!(
                "no {noun} matches {wanted}{}{present}",
                hint(wanted, &processors)
            );
        }
        if shipped.is_empty()
            && let Some(gpu) = filter.gpu()
        {
            return format!(
                "nothing that is selected loads on {}{}{present}",
                gpu.label(),
                other_cpu(inventory, gpu)
            );
        }
    }
    let may_have_kernels = inventory
        .objects()
        .any(|object| !object.is_read() || !object.kernels().is_empty());
    let needs_kernels = subject == Subject::Kernels || filter.is_about_kernels();
    if may_have_kernels && needs_kernels && !shipped.is_empty() {
        let kernels: Vec<Row> = shipped.iter().copied().flat_map(Row::kernels_of).collect();
        let Some(first) = kernels.first() else {
            return match shipped.iter().find_map(|object| object.problems().next()) {
                Some(problem) => format!("no kernel of the selected code can be listed: {problem}"),
                None => format!("the selected code has no kernels{present}"),
            };
        };
        if let Some(reason) = missed_name(filter, &kernels) {
            return reason;
        }
        if let Some(field) = unstated_field(filter, &kernels) {
            return format!(
                "no {noun} matches: this {} code states no `{}`",
                first.object.kind.name(),
                field.name
            );
        }
    }
    let problem = first_problem(inventory, Status::Unsupported)
        .or(first_problem(inventory, Status::Malformed));
    if let Some(problem) = problem
        && !inventory.objects().any(|object| object.is_code())
    {
        return format!("nothing can be listed: {problem}");
    }
    if !may_have_kernels && subject == Subject::Kernels {
        return match problem {
            Some(problem) => format!("no kernel can be listed: {problem}{present}"),
            None => format!("the GPU code has no kernels{present}"),
        };
    }
    if filter.target_terms() > 1 {
        return format!(
            "no {noun} is for several targets at once: put commas between them{present}"
        );
    }
    format!("no {noun} matches the filter{present}")
}

/// "; this file has gfx1030, gfx1100".
fn present(inventory: &Inventory, processors: &[&str]) -> String {
    if processors.is_empty() {
        return String::new();
    }
    let whole = if inventory.has_several_files() {
        "these files have"
    } else {
        "this file has"
    };
    format!("; {whole} {}", text::some_of(processors, 40))
}

fn is_absent(inventory: &Inventory, pattern: &TargetPattern) -> bool {
    let mut targets = inventory.objects().filter_map(|object| object.target());
    !targets.any(|target| pattern.matches(target))
}

/// What may have been meant by a target that matches nothing.
fn hint(wanted: &str, processors: &[&str]) -> String {
    let without_suffix = wanted.trim_end_matches(['a', 'f']);
    let is_known = wanted.contains(['*', '?', '[', ':'])
        || arch::known_processors().any(|known| known == without_suffix || known == wanted);
    if !is_known && Gpu::parse(wanted).is_ok_and(|gpu| gpu.target.as_str() != wanted) {
        return format!(" (for a GPU, filter by gpu={})", wanted.replace(' ', ""));
    }
    if processors
        .iter()
        .any(|processor| processor.starts_with(wanted))
    {
        return format!(" (a processor matches exactly: try {wanted}*)");
    }
    if !is_known && let Some(near) = text::closest(wanted, processors) {
        return format!(" (did you mean {near}?)");
    }
    String::new()
}

fn other_cpu(inventory: &Inventory, gpu: &Gpu) -> String {
    let device = Device::of(gpu);
    let foreign = inventory
        .files_with_code()
        .find_map(|file| device.foreign_cpu(file.cpu()));
    match (foreign, device.host) {
        (Some(own), Some(host)) => format!(", whose CPU is {}, not {}", host.name(), own.name()),
        _ => String::new(),
    }
}

/// "no kernel is named like gem; did you mean gemm?"
fn missed_name(filter: &Filter, kernels: &[Row]) -> Option<String> {
    const LEAST_LIKENESS: f64 = 0.75;
    let pattern = filter.names().find(|pattern| {
        !kernels
            .iter()
            .filter_map(Row::name)
            .any(|name| pattern.matches(name))
    })?;
    let wanted = pattern.typed().to_lowercase();
    let templates: std::collections::BTreeSet<&str> = kernels
        .iter()
        .filter_map(|row| Some(row.name()?.template()))
        .collect();
    let mut near = Vec::new();
    for template in templates {
        let own = template.rsplit("::").next().unwrap_or(template);
        let lower = own.to_lowercase();
        let likeness = lower
            .split('_')
            .chain([&*lower])
            .map(|part| {
                strsim::jaro_winkler(text::clip(&wanted, 80).as_ref(), &text::clip(part, 80))
            })
            .fold(0.0, f64::max);
        if likeness >= LEAST_LIKENESS {
            near.push((likeness, own));
        }
    }
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.len().cmp(&b.1.len())));
    near.dedup_by_key(|(_, name)| *name);
    let names: Vec<&str> = near.iter().take(3).map(|&(_, name)| name).collect();
    let hint = if names.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", text::alternatives(&names))
    };
    Some(format!(
        "no kernel matches {}{hint}",
        text::clip(pattern.typed(), 60)
    ))
}

/// A kernel's field that the filter tests, and that none of these has.
fn unstated_field(filter: &Filter, kernels: &[Row]) -> Option<Field> {
    let mut tested = filter.fields().filter(|field| field.level >= Level::Kernel);
    tested.find(|field| {
        kernels
            .iter()
            .all(|row| field.get(row, Context::plain()) == Value::Null)
    })
}

fn first_problem(inventory: &Inventory, status: Status) -> Option<&str> {
    inventory
        .objects()
        .find(|object| object.status() == status)?
        .problems()
        .next()
}
