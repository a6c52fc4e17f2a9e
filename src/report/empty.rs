//! What to say in place of an empty table.

use crate::arch;
use crate::arch::gpu::Gpu;
use crate::arch::occupancy::Launch;
use crate::format::model::Status;
use crate::inventory::{Inventory, Row};
use crate::query::field::Subject;
use crate::query::{Field, Filter, Value};
use crate::text;

/// As in "no kernel matches gfx1031; this file has gfx1030, gfx1100".
pub(crate) fn reason(inventory: &Inventory, filter: &Filter, subject: Subject) -> String {
    let noun = if subject == Subject::Kernels {
        "kernel"
    } else {
        "code object"
    };
    let first_problem = |status| {
        inventory
            .objects
            .iter()
            .find(|object| object.status() == status)?
            .problems()
            .next()
    };
    let processors = inventory.processors();
    let whole = if inventory.files().count() > 1 {
        "these files have"
    } else {
        "this file has"
    };
    let present = if processors.is_empty() {
        String::new()
    } else {
        format!("; {whole} {}", text::some_of(&processors, 40))
    };

    let absent = filter.targets().find(|pattern| {
        !inventory
            .objects
            .iter()
            .filter_map(|object| object.target())
            .any(|target| pattern.matches(target))
    });
    if let Some(pattern) = absent.filter(|_| !processors.is_empty()) {
        let wanted = pattern.text.as_str();
        let is_known = wanted.contains(['*', '?', '[', ':'])
            || arch::known_processors()
                .any(|known| known == wanted.trim_end_matches(['a', 'f']) || known == wanted);
        let product = Gpu::parse(wanted)
            .ok()
            .filter(|gpu| gpu.target.as_str() != wanted && !is_known);
        let hint = match text::closest(wanted, &processors) {
            _ if product.is_some() => {
                format!(" (for a GPU, filter by gpu={})", wanted.replace(' ', ""))
            }
            _ if processors
                .iter()
                .any(|processor| processor.starts_with(wanted)) =>
            {
                format!(" (a processor matches exactly: try {wanted}*)")
            }
            Some(near) if !is_known => format!(" (did you mean {near}?)"),
            _ => String::new(),
        };
        return format!("no {noun} matches {wanted}{hint}{present}");
    }
    let has_kernels = inventory.objects.iter().any(|object| {
        object
            .module()
            .is_none_or(|module| !module.kernels.is_empty())
    });
    let asked =
        filter
            .without_kernel_terms()
            .select(inventory, Subject::Objects, Launch::default());
    if let Some(gpu) = filter
        .gpu()
        .filter(|_| asked.is_empty() && !processors.is_empty())
    {
        return format!("nothing that is selected loads on {}{present}", gpu.label());
    }
    let needs_kernels = subject == Subject::Kernels || filter.is_about_kernels();
    if has_kernels && needs_kernels && !asked.is_empty() {
        let kernels: Vec<_> = asked
            .iter()
            .flat_map(|row| Row::kernels_of(&row.object))
            .collect();
        let is_unknown = |field: &Field| {
            kernels
                .iter()
                .all(|row| field.get(row, Launch::default()) == Value::Null)
        };
        match (
            kernels.first(),
            asked.iter().find_map(|row| row.object.problems().next()),
        ) {
            (None, Some(problem)) => {
                return format!("no kernel of the selected code can be listed: {problem}");
            }
            (None, None) => return format!("the selected code has no kernels{present}"),
            (Some(row), _) => {
                if let Some(field) = filter.only_kernel_terms().fields().find(is_unknown) {
                    return format!(
                        "no {noun} matches: this {} code states no `{}`",
                        row.object.kind.name(),
                        field.name
                    );
                }
            }
        }
    }
    match first_problem(Status::Unsupported).or(first_problem(Status::Malformed)) {
        _ if inventory.objects.is_empty() && !inventory.emptied.is_empty() => {
            "no GPU code was found: every fatbin is empty, as after nvprune".to_owned()
        }
        _ if inventory.objects.is_empty() => "no GPU code was found".to_owned(),
        Some(problem) if !inventory.objects.iter().any(|object| object.is_code()) => {
            format!("nothing can be listed: {problem}")
        }
        Some(problem) if !has_kernels && subject == Subject::Kernels => {
            format!("no kernel can be listed: {problem}{present}")
        }
        _ if !has_kernels && subject == Subject::Kernels => {
            format!("the GPU code has no kernels{present}")
        }
        _ if filter.target_terms() > 1 => {
            format!("no {noun} is for several targets at once: put commas between them{present}")
        }
        _ => format!("no {noun} matches the filter{present}"),
    }
}
