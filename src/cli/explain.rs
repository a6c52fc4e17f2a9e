//! `explain`: where each selected kernel's loops, spills and register pressure are.

use std::io::{self, Write};
use std::path::PathBuf;

use super::invocation::Invocation;
use super::listings::{self, Batch};
use super::output::Output;
use super::page::Page;
use super::{Outcome, texts};
use crate::analysis::explain::{Explanation, Origin, Sources};
use crate::inventory::Row;
use crate::isa::Analysis;
use crate::query::field::Unit;
use crate::query::{Tone, Value};
use crate::report::{Column, Format, Listing, facts, json};
use crate::text;

const MOST_LOOPS: usize = 6;
const MOST_SITES: usize = 6;
/// The heading `spills` is for the file's own count, which for AMD is of registers.
const SPILL_INSTRUCTIONS: &str = "spill_instr.";

const LINE_COLUMNS: [(&str, Unit); 6] = [
    ("source_file", Unit::Text),
    ("line", Unit::Count),
    ("instructions", Unit::Count),
    ("spills", Unit::Count),
    ("loop_depth", Unit::Count),
    ("live", Unit::Count),
];

pub(super) fn run(invocation: &Invocation, paths: &[PathBuf], out: &mut Output) -> Outcome {
    let (inventory, rows) = listings::select_with_ptx(invocation, paths);
    let format = invocation.format;
    let sources = invocation.sources();
    let mut printed = 0;
    match format {
        Format::Json => write!(out, "{{\"schema\":{},\"kernels\":[", json::SCHEMA)?,
        Format::Csv => invocation.print(
            &texts::listing("lines", &LINE_COLUMNS, std::iter::empty()),
            out,
        )?,
        _ => {}
    }

    let to_bytes = |row: &Row, code: Analysis| {
        let explanation = &Explanation::of(code, row);
        Words {
            invocation,
            row,
            explanation,
            sources: &sources,
        }
        .to_bytes()
    };
    let mut print = |bytes: io::Result<Vec<u8>>| {
        printed += 1;
        let (before, after) = match format {
            Format::Json => (if printed > 1 { ",\n" } else { "\n" }, ""),
            Format::Jsonl => ("", "\n"),
            _ => (
                if printed > 1 && format != Format::Csv {
                    "\n"
                } else {
                    ""
                },
                "",
            ),
        };
        out.write_all(&[before.as_bytes(), &bytes?, after.as_bytes()].concat())?;
        out.flush().map(|()| !out.is_closed())
    };
    let (compiled, texts): (Vec<Row>, Vec<Row>) = rows
        .into_iter()
        .partition(|row| row.object.kind.is_machine_code());
    let batch = Batch {
        rows: &compiled,
        tools: &invocation.tools,
        with_live: true,
    };
    let mut exit = batch.run(
        |program, row, listing| to_bytes(row, Analysis::of(program, listing)),
        |_, bytes| print(bytes),
    )?;
    'modules: for of_module in texts.chunk_by(|a, b| a.object.id() == b.object.id()) {
        let module = match of_module[0].object.bytes() {
            Ok(bytes) => crate::isa::ptx::PtxModule::new(bytes.text().into()),
            Err(error) => {
                super::say(format_args!(
                    "cannot read {}: {error}",
                    of_module[0].object.file().label
                ));
                exit = super::Exit::Trouble;
                continue;
            }
        };
        for row in of_module {
            if let Some(kernel) = row.kernel()
                && !print(to_bytes(
                    row,
                    module.analysis(&kernel.name, kernel.source_span().unwrap_or_default()),
                ))?
            {
                break 'modules;
            }
        }
    }
    write!(
        out,
        "{}",
        if format == Format::Json { "\n]}\n" } else { "" }
    )?;
    Ok(invocation.conclude(&inventory, out)?.max(exit))
}

/// One kernel, for a person.
struct Words<'a> {
    invocation: &'a Invocation,
    row: &'a Row,
    explanation: &'a Explanation,
    sources: &'a Sources,
}

/// Without the columns that are empty in every row.
fn table(
    page: &mut Page,
    columns: &[(&str, Unit)],
    mut rows: Vec<Vec<Value<'static>>>,
) -> io::Result<()> {
    let mut columns = Column::several(columns);
    if let Some(spills) = columns
        .iter_mut()
        .find(|column| column.key == SPILL_INSTRUCTIONS)
    {
        spills.tone = Tone::Warning;
    }
    for index in (0..columns.len()).rev().collect::<Vec<_>>() {
        if rows.iter().all(|row| row[index] == Value::Null) {
            columns.remove(index);
            for row in rows.iter_mut() {
                drop(row.remove(index));
            }
        }
    }
    page.table(&Listing::of_values("", columns, rows))
}

impl Words<'_> {
    fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.invocation.format {
            Format::Json | Format::Jsonl => {
                json::write(&mut bytes, &self.explanation.data(self.row))?
            }
            Format::Csv => {
                let mut rows = Vec::new();
                for each in self.explanation.lines() {
                    let cells = vec![
                        each.at.file.into(),
                        each.at.line.into(),
                        each.instructions.into(),
                        each.spills.into(),
                        each.loop_depth.into(),
                        each.live.map(u32::from).into(),
                    ];
                    rows.push((self.row, cells));
                }
                texts::listing("lines", &LINE_COLUMNS, rows.into_iter())
                    .write_more(&mut bytes, Format::Csv)?;
            }
            Format::Table | Format::Markdown => {
                self.write(&mut Page::new(self.invocation, &mut bytes))?
            }
        }
        Ok(bytes)
    }

    fn write(&self, page: &mut Page) -> io::Result<()> {
        let row = self.row;
        let code = &self.explanation.code;
        let name = row.name().map_or("", |name| name.demangled());
        page.heading(&text::shorten(name, page.width().saturating_mul(2)))?;
        let config = row
            .object
            .config_in_words()
            .map_or(String::new(), |config| format!(", {config}"));
        page.hanging(&format!(
            "{}{config}, object {}, {}",
            row.object
                .kind
                .portable_label(row.object.target_name())
                .as_deref()
                .unwrap_or(row.object.target_name()),
            row.object.label,
            code.listing.summary()
        ))?;
        if let Some(time) = facts::time(row, &self.invocation.context) {
            page.hanging(&format!("It took {time}."))?;
        }
        // Spills in a loop cost more than most that the rules find, and others less.
        let spills_lead = code.loops.spills() > 0;
        if spills_lead {
            self.spills(page)?;
        }
        self.advice(page)?;
        if !spills_lead {
            self.spills(page)?;
        }
        self.loops(page)?;
        page.gap();
        self.pressure(page)?;
        if let Some(limit) = code.register_limit
            && let Some(at_launch) = row.kernel().and_then(|kernel| kernel.registers)
            && limit > at_launch
        {
            page.hanging(&format!("It is launched with {at_launch} registers, and setmaxnreg gives some warps {limit}."))?;
        }
        // Fewer registers are no advice for a kernel that spills.
        let occupancy = if row.spilling().amount() > 0 {
            facts::occupancy_alone(row, &self.invocation.context)
        } else {
            facts::occupancy(row, &self.invocation.context)
        };
        if let Some(occupancy) = occupancy {
            page.hanging(&format!("Occupancy: {occupancy}."))?;
        }
        code.caveats
            .iter()
            .try_for_each(|caveat| page.hanging(caveat))
    }

    fn advice(&self, page: &mut Page) -> io::Result<()> {
        let findings = &self.explanation.findings;
        page.gap();
        if findings.is_empty() {
            return page.hanging(self.explanation.looked_for());
        }
        for finding in findings.iter().take(MOST_SITES) {
            let mut paragraphs = vec![format!("{}: {}.", finding.code.name(), finding.message)];
            paragraphs.extend(
                self.source(finding.site.as_ref().and_then(|site| site.origin.as_ref()))
                    .map(|line| format!("> {line}")),
            );
            page.entry(finding.severity, &paragraphs)?;
        }
        if findings.len() > MOST_SITES {
            page.line(&format!(
                "`check --code --all` has {} more.",
                findings.len() - MOST_SITES
            ))?;
        }
        Ok(())
    }

    fn offset(&self, index: usize) -> String {
        self.explanation.code.listing.place_of(index)
    }

    fn source(&self, origin: Option<&Origin>) -> Option<String> {
        self.sources
            .line(&origin?.line, &self.row.object.file().label)
            .map(|line| text::clip(&line, 60).into_owned())
    }

    fn loops(&self, page: &mut Page) -> io::Result<()> {
        let Explanation {
            code, by_weight, ..
        } = self.explanation;
        page.gap();
        let Some(&main) = by_weight.first() else {
            return page.line("No loops.");
        };
        let more = if by_weight.len() > MOST_LOOPS {
            format!(", of which {MOST_LOOPS} are shown")
        } else {
            String::new()
        };
        let head = self.offset(code.loops.all[main].head);
        page.line(&format!(
            "{}{more}. The main one is at {head}.",
            text::count(by_weight.len(), "loop")
        ))?;
        let mut shown = by_weight[..by_weight.len().min(MOST_LOOPS)].to_vec();
        shown.sort_by_key(|&id| code.loops.all[id].span.start);
        let rows = shown.into_iter().map(|id| {
            let each = &code.loops.all[id];
            let origin = self
                .explanation
                .origin(self.explanation.closing(&code.loops.all[id]));
            let spills = if self.explanation.sites.is_empty() {
                None
            } else {
                Some(each.spills)
            };
            let line = origin.map(|origin| origin.line.to_string());
            vec![
                self.offset(each.head).into(),
                each.depth.into(),
                spills.into(),
                line.into(),
                self.explanation.mix(id).into(),
            ]
        });
        let columns = [
            ("loop", Unit::Text),
            ("depth", Unit::Count),
            (SPILL_INSTRUCTIONS, Unit::Count),
            ("line", Unit::Text),
            ("mix", Unit::Text),
        ];
        table(page, &columns, rows.collect())?;
        if let Some(budget) = self.explanation.budget(main) {
            page.hanging(&format!(
                "A round of the main loop, for one wave: {budget}."
            ))?;
        }
        page.hanging(&format!("It is {}.", self.explanation.commonest(main)))
    }

    fn spills(&self, page: &mut Page) -> io::Result<()> {
        page.gap();
        let callees = self.explanation.callee_spills();
        match self.explanation.spills() {
            Some(spills) => self.own_spills(page, &spills)?,
            None if callees.is_empty() => self.no_spills(page)?,
            None => {}
        }
        for callee in callees.iter().take(MOST_SITES) {
            page.hanging(callee)?;
        }
        if callees.len() > MOST_SITES {
            page.line(&format!(
                "{} spill too.",
                text::count(callees.len() - MOST_SITES, "more callee")
            ))?;
        }
        if self.row.spilling().amount() > 0
            && let Some(cap) = crate::analysis::findings::cap::register_cap(self.row)
        {
            page.hanging(&format!("{cap}."))?;
        }
        Ok(())
    }

    /// Says so only where that is known.
    fn no_spills(&self, page: &mut Page) -> io::Result<()> {
        let is_sure = match &self.explanation.code.spills {
            Some(spills) => spills.doubt.is_none(),
            None => self.row.spilling().doubt.is_none(),
        };
        match self.row.spills() {
            _ if self.explanation.code.is_ptx() => Ok(()),
            Some(1..) => page.hanging(
                "Its file states spills, but their instructions cannot be told from the others.",
            ),
            _ if is_sure => page.line("No spills."),
            _ => Ok(()),
        }
    }

    fn own_spills(&self, page: &mut Page, spills: &str) -> io::Result<()> {
        let sites = &self.explanation.sites;
        let more = if sites.len() > MOST_SITES {
            format!(" The worst {MOST_SITES} of {} places:", sites.len())
        } else {
            String::new()
        };
        page.line(&format!("{spills}.{more}"))?;
        let rows = sites.iter().take(MOST_SITES).map(|site| {
            let origin = site.origin.as_ref();
            let first = origin.is_none().then(|| self.offset(site.spills[0]));
            vec![
                site.spills.len().into(),
                site.depth.into(),
                first.into(),
                origin.map(Origin::to_string).into(),
                self.source(origin).into(),
            ]
        });
        let columns = [
            (SPILL_INSTRUCTIONS, Unit::Count),
            ("depth", Unit::Count),
            ("first", Unit::Text),
            ("line", Unit::Text),
            ("source", Unit::Text),
        ];
        table(page, &columns, rows.collect())?;
        let mut files: Vec<_> = sites
            .iter()
            .take(MOST_SITES)
            .filter_map(|site| site.origin.as_ref())
            .collect();
        files.sort_by_key(|origin| &origin.line.file);
        files.dedup_by_key(|origin| &origin.line.file);
        files.into_iter().try_for_each(|Origin { line, .. }| {
            let name = text::base_name(&line.file);
            match self.sources.file(&line.file, &self.row.object.file().label) {
                None => page.hanging(&format!("{} is not here: see --source-map.", line.file)),
                Some(source) if source.is_newer => page.hanging(&format!(
                    "{name} was saved after this was built, so its lines may have moved."
                )),
                Some(_) => Ok(()),
            }
        })
    }

    fn pressure(&self, page: &mut Page) -> io::Result<()> {
        let Some((index, live)) = self.explanation.code.peak() else {
            return Ok(());
        };
        let of = self
            .explanation
            .registers
            .map_or(String::new(), |all| format!(" of {all}"));
        let accumulators = if live.accumulator > 0 {
            format!(" ({} accumulators)", live.accumulator)
        } else {
            String::new()
        };
        let place = match self.explanation.code.loops.innermost(index) {
            Some(id) => format!(
                "in the loop at {}",
                self.offset(self.explanation.code.loops.all[id].head)
            ),
            None => "outside the loops".to_owned(),
        };
        let line = self
            .explanation
            .origin(index)
            .map_or(String::new(), |origin| format!(": {origin}"));
        page.hanging(&format!(
            "Peak: {}{of} registers live{accumulators} at {}, {place}{line}.",
            live.total,
            self.offset(index)
        ))
    }
}
