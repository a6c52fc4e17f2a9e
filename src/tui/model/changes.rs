//! The Diff view.

use foldhash::HashMap;

use super::sheet::{Sheet, SheetCell, SheetRow, Width};
use crate::analysis::diff::{Change, Diff};
use crate::arch::Target;
use crate::format::model::Kind;
use crate::name::{Name, short};
use crate::query::{Tone, group};
use crate::text;

/// A row for each change, in their order.
pub(super) fn sheet(diff: &Diff) -> Sheet {
    let alike = group::group_by(&diff.changes, |change| &change.kernel.name);
    let names: Vec<&Name> = alike.iter().map(|same| &same[0].kernel.name).collect();
    let labels: HashMap<&Name, String> = names.iter().copied().zip(short::labels(&names)).collect();
    let rows = diff
        .changes
        .iter()
        .map(|change| row(change, &labels[&change.kernel.name]));
    let mut summary = vec![
        diff.headline().unwrap_or_default(),
        comings_and_goings(diff),
        counts(diff),
    ];
    summary.retain(|line| !line.is_empty());
    let mut title = "Diff".to_owned();
    if let [Some(old), Some(new)] = &diff.versions
        && old != new
    {
        title += &format!(" · {old} → {new}");
    }
    title += &format!(" · {}", text::count(diff.changes.len(), "change"));
    let columns = [
        ("  change", Width::Word),
        ("target", Width::Word),
        ("kernel", Width::Name),
        ("what", Width::Text),
    ];
    Sheet::new(&title, summary, &columns, rows.collect())
}

fn row(change: &Change, label: &str) -> SheetRow {
    let impact = change.impact();
    let kernel = &change.kernel;
    let mark = if impact.is_regression() {
        SheetCell::new(format!("! {}", impact.name())).toned(Tone::Warning)
    } else {
        SheetCell::new(format!("  {}", impact.name()))
    };
    let mut target = kernel.target.as_ref().map_or("", Target::as_str).to_owned();
    if !matches!(kernel.kind, Kind::Amdgpu | Kind::Cubin) {
        target += &format!(" {}", kernel.kind.name());
    }
    SheetRow {
        cells: vec![
            mark,
            SheetCell::new(target.trim()),
            SheetCell::new(label).exactly(kernel.name.demangled().to_owned()),
            SheetCell::new(change.summary()),
        ],
        ..SheetRow::default()
    }
}

fn comings_and_goings(diff: &Diff) -> String {
    let lists: [(&str, Vec<String>); 5] = [
        (
            "Lost",
            diff.processors_removed
                .iter()
                .map(|change| change.label())
                .collect(),
        ),
        (
            "Gained",
            diff.processors_added
                .iter()
                .map(|change| change.label())
                .collect(),
        ),
        ("Files removed:", diff.files_removed.clone()),
        ("Files added:", diff.files_added.clone()),
        ("Now needs", diff.new_needs()),
    ];
    let mut sentences = Vec::new();
    for (what, items) in lists {
        if !items.is_empty() {
            sentences.push(format!("{what} {}.", text::some_of(&items, 12)));
        }
    }
    sentences.join(" ")
}

fn counts(diff: &Diff) -> String {
    let mut counts = Vec::new();
    for same in group::group_by(&diff.changes, Change::impact) {
        counts.push(format!(
            "{} {}",
            text::grouped(same.len() as u64),
            same[0].impact().name()
        ));
    }
    counts.push(format!(
        "{} unchanged",
        text::grouped(diff.unchanged as u64)
    ));
    counts.extend(diff.uncompared.describe());
    counts.join(" · ")
}
