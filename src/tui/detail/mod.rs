//! The documents of the detail pane. A worker makes them, since some need unpacking or another program.

mod change;
mod chart;
mod code;
pub(super) mod compare;
mod facts;
pub(super) mod machine;
mod object;
mod parameters;
pub(super) mod text_file;

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::model::{Answer, Key, View};
use super::theme::Theme;
use super::worker::Worker;
use super::{Event, Setup};
use crate::analysis::explain::Sources;
use crate::inventory::Row;
use crate::report::facts::of_code;
use crate::tui::worker::Ticket;

use crate::text;
use text_file::TextFile;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
pub(super) enum Tab {
    #[default]
    Facts,
    Parameters,
    Object,
    Descriptor,
    Source,
    #[strum(serialize = "Machine code")]
    MachineCode,
    Compare,
}

impl Tab {
    pub fn title(self) -> &'static str {
        self.into()
    }
}

pub(super) struct Request {
    pub answer: Arc<Answer>,
    /// The selected line of the answer's view.
    pub line: usize,
    pub tab: Tab,
    pub width: usize,
    pub is_zoomed: bool,
    pub masks_registers: bool,
    pub shows_encodings: bool,
    /// The calls that were followed from the kernel.
    pub calls: Vec<u32>,
    /// Which of Triton's texts the Source tab shows; for other PTX, whether it shows the kernel or its whole module.
    pub stage: usize,
    pub compared: Option<[Row; 2]>,
    /// How often the inputs have been read again, and so the source files must be.
    pub reading: u64,
}

#[derive(Clone, Default)]
pub(super) struct Document {
    /// Which copy of the kernel it is about, and the like.
    pub caption: String,
    /// All of a written document, or what stands above code.
    pub lines: Vec<Line<'static>>,
    pub code: Option<Code>,
}

#[derive(Clone)]
pub(super) struct Code {
    pub file: Arc<TextFile>,
    /// The selected kernel's bytes, where the text opens and what is copied.
    pub own: Range<usize>,
    pub machine: Option<Arc<machine::Machine>>,
    /// What is copied in place of `file`, where that leaves something out.
    pub verbatim: Option<(Arc<TextFile>, Range<usize>)>,
    pub comparison: Option<Arc<compare::Comparison>>,
}

impl Code {
    fn of(file: Arc<TextFile>) -> Self {
        Self {
            own: 0..file.text.len(),
            file,
            machine: None,
            verbatim: None,
            comparison: None,
        }
    }
}

impl Document {
    pub fn len(&self) -> usize {
        self.code
            .as_ref()
            .map_or(self.lines.len(), |code| code.file.len())
    }

    pub fn plain_text(&self) -> String {
        let Some(code) = &self.code else {
            let mut text = String::new();
            for line in &self.lines {
                text.push_str(line.to_string().trim_end());
                text.push('\n');
            }
            return text;
        };
        if let Some((module, span)) = &code.verbatim {
            return text::printable_lines(&module.text[span.clone()]).into_owned() + "\n";
        }
        match &code.machine {
            Some(machine) => machine.explanation.code.listing.text(),
            None => text::printable_lines(&code.file.text[code.own.clone()]).into_owned() + "\n",
        }
    }
}

/// Writes styled lines of a given width.
struct Page<'a> {
    lines: Vec<Line<'static>>,
    width: usize,
    is_zoomed: bool,
    theme: &'a Theme,
}

impl Page<'_> {
    /// Wraps text from anywhere, and makes it harmless.
    fn say(&mut self, words: &str, style: Style) {
        self.lines.extend(
            text::wrap(&text::printable(words), self.width)
                .into_iter()
                .map(|line| Line::styled(line.to_owned(), style)),
        );
    }

    fn gap(&mut self) {
        self.lines.push(Line::default());
    }

    /// A label and its value, and beside it a line of help where there is room.
    fn fact(&mut self, label: &str, value: &str, style: Style, help: &str) {
        const LABEL: usize = 22;
        const VALUE: usize = 10;
        let label_width = LABEL.min(self.width / 3);
        let room = self.width - label_width;
        let taken = (text::width(value) + 2).max(VALUE);
        let is_help_below = self.is_zoomed && taken + text::width(help) > room && !help.is_empty();
        let mut lines = Vec::new();
        for piece in text::wrap(value, room) {
            let label = if lines.is_empty() { label } else { "" };
            lines.push(self.labelled(label, label_width, Span::styled(piece.to_owned(), style)));
        }
        if is_help_below {
            for piece in text::wrap(help, room) {
                lines.push(self.labelled(
                    "",
                    label_width,
                    Span::styled(piece.to_owned(), self.theme.dim),
                ));
            }
        } else if room >= taken + 24 {
            let gap = " ".repeat(taken - text::width(value));
            lines[0].push_span(Span::styled(
                format!("{gap}{}", text::clip(help, room - taken)),
                self.theme.dim,
            ));
        }
        self.lines.extend(lines);
    }

    fn labelled(&self, label: &str, width: usize, words: Span<'static>) -> Line<'static> {
        let label = format!("{:width$}", text::clip(label, width.saturating_sub(1)));
        Line::from(vec![Span::styled(label, self.theme.accent), words])
    }

    fn finish(self, caption: String) -> Document {
        Document {
            caption,
            lines: self.lines,
            code: None,
        }
    }
}

/// "gfx942", and which of how many copies it is.
fn caption(lead: &Row, rows: &[Row]) -> String {
    let target = super::model::copy_label(lead);
    if rows.len() > 1 {
        format!("{target}, 1 of {} copies", text::grouped(rows.len() as u64))
    } else {
        target
    }
}

pub(super) fn spawn(theme: Theme, setup: &Setup, events: Sender<Event>) -> Worker<Request> {
    let tools = setup.tools.clone();
    let maps = setup.source_map.clone();
    let mut library = code::Library::new(tools.clone(), Sources::new(maps.clone()));
    let mut reading = 0;
    Worker::spawn(move |request: Request, ticket| {
        if reading != request.reading {
            reading = request.reading;
            library = code::Library::new(tools.clone(), Sources::new(maps.clone()));
        }
        let work = Work {
            ticket,
            request: &request,
            theme: &theme,
            events: &events,
        };
        let document = write(&work, &mut library);
        work.send(document, true);
    })
}

/// One request, while it is being answered.
struct Work<'a> {
    ticket: &'a Ticket,
    request: &'a Request,
    theme: &'a Theme,
    events: &'a Sender<Event>,
}

impl<'a> Work<'a> {
    fn page(&self) -> Page<'a> {
        Page {
            lines: Vec::new(),
            width: self.request.width.max(8),
            is_zoomed: self.request.is_zoomed,
            theme: self.theme,
        }
    }

    fn send(&self, document: Document, is_final: bool) {
        self.events
            .send(Event::Documented {
                number: self.ticket.number,
                document,
                is_final,
            })
            .ok();
    }

    fn say_meanwhile(&self, words: &str) {
        let mut page = self.page();
        page.say(words, self.theme.dim);
        self.send(page.finish(String::new()), false);
    }
}

fn write(work: &Work, library: &mut code::Library) -> Document {
    let request = work.request;
    let answer = &request.answer;
    let page = work.page();
    if answer.question.view == View::Diff {
        return change::write(page, request, library, work);
    }
    if let (Tab::Compare, Some(sides)) = (request.tab, &request.compared) {
        return compare::write(page, request, sides, library, work);
    }
    let Some(line) = answer.table.lines.get(request.line) else {
        return Document::default();
    };
    let Some(lead) = answer.lead(line) else {
        return Document::default();
    };
    let rows = answer.table.rows_of(line);
    let stages = match &lead.object.file().launcher {
        Some(launcher) => &launcher.stages[..],
        None => &[],
    };
    match request.tab {
        Tab::Facts if lead.kernel().is_some() => {
            let mut code = None;
            if !matches!(line.key, Key::Template(_)) {
                // Decoding may mean unpacking, so the other facts go ahead.
                if lead.object.kind.is_machine_code() {
                    work.send(facts::write(work.page(), request, line, lead, None), false);
                }
                if !work.ticket.is_stale() {
                    code = of_code(lead);
                }
            }
            facts::write(page, request, line, lead, code)
        }
        Tab::Source if !stages.is_empty() => {
            let (name, _) = stages[request.stage % stages.len()];
            match rows.iter().find(|row| {
                name == "ptx"
                    && row.object.kind == crate::format::model::Kind::Ptx
                    && row.object.config() == lead.object.config()
            }) {
                Some(ptx) => library.ptx_stage(page, ptx, stages, request),
                None => code::stage(page, lead, rows, stages, request.stage),
            }
        }
        Tab::Facts | Tab::Object | Tab::Compare => {
            object::write(page, lead, rows, &answer.overview)
        }
        Tab::Parameters => parameters::write(page, lead, rows),
        Tab::Descriptor => code::descriptor(page, lead, rows),
        Tab::Source => library.source(page, lead, rows, request),
        Tab::MachineCode => machine::write(page, request, lead, rows, library, work),
    }
}
