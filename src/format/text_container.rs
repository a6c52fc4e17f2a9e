//! Containers that are text: a bundle from `clang -S`, and the saved output of `cuobjdump -ptx`.

use super::container::Fault;
use super::container::{Entry, EntryList, Format};
use super::model::Kind;
use super::{bundle, sniff};
use crate::arch::Target;

const START: &str = "__CLANG_OFFLOAD_BUNDLE____START__ ";
const END: &str = "__CLANG_OFFLOAD_BUNDLE____END__ ";
const PTX_BANNER: &str = "Fatbin ptx code:";

/// Lines with their ends, and where each starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let line_end = super::ptx::line_end(text.as_bytes()) as char;
    let mut end = 0;
    text.split_inclusive(line_end).map(move |line| {
        let start = end;
        end += line.len();
        (start, line)
    })
}

/// The entry ID on a comment line that begins with `mark`.
fn marked<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    let comment = line.strip_prefix(['#', ';', '/'])?;
    let id = comment.trim_start_matches(['/', ' ']).strip_prefix(mark)?;
    Some(id.trim())
}

fn is_banner(line: &str) -> bool {
    line.starts_with("Fatbin ") && line.trim_end().ends_with(" code:")
}

pub(super) fn format_of(head: &str) -> Option<Format> {
    let mut written = lines(head)
        .map(|(_, line)| line)
        .filter(|line| !line.trim().is_empty())
        .peekable();
    if marked(written.peek()?, START).is_some() {
        return Some(Format::TextBundle);
    }
    // A prompt or archive members' names may come first.
    let mut from_banner = written.take(32).skip_while(|line| !is_banner(line));
    from_banner
        .nth(1)?
        .starts_with("====")
        .then_some(Format::PtxDump)
}

/// An entry of a text bundle whose START line has been read.
struct Started<'a> {
    id: &'a str,
    start: usize,
}

impl Started<'_> {
    fn add(self, text: &str, end: usize, has_end_line: bool, entries: &mut Vec<Entry>) {
        let Some(mut entry) = bundle::entry(self.id, self.start..end) else {
            return;
        };
        let kind = sniff::kind(&text.as_bytes()[self.start..end]);
        entry.kind = Some(if kind.is_text() { kind } else { Kind::Assembly });
        if !has_end_line {
            entry.fault = Some(Fault::malformed("the text bundle's entry has no END line"));
        }
        entries.push(entry);
    }
}

pub(crate) fn list_bundle(text: &str) -> EntryList {
    let mut entries = Vec::new();
    let mut open: Option<Started> = None;
    for (at, line) in lines(text) {
        if let Some(id) = marked(line, START) {
            if let Some(unended) = open {
                unended.add(text, at, false, &mut entries);
            }
            open = Some(Started {
                id,
                start: at + line.len(),
            });
        } else if marked(line, END).is_some()
            && let Some(ended) = open.take()
        {
            ended.add(text, at, true, &mut entries);
        }
    }
    if let Some(unended) = open {
        unended.add(text, text.len(), false, &mut entries);
    }
    EntryList {
        len: text.len(),
        entries,
    }
}

pub(crate) fn list_dump(text: &str) -> EntryList {
    enum Within {
        Nothing,
        Settings,
        Module,
    }
    let mut entries: Vec<Entry> = Vec::new();
    let mut within = Within::Nothing;
    for (at, line) in lines(text) {
        let end = at + line.len();
        if line.starts_with(PTX_BANNER) {
            entries.push(Entry {
                kind: Some(Kind::Ptx),
                stored: end..end,
                ..Entry::default()
            });
            within = Within::Settings;
            continue;
        }
        if is_banner(line) || (line.starts_with("member ") && line.trim_end().ends_with(':')) {
            within = Within::Nothing;
        }
        let Some(entry) = entries.last_mut() else {
            continue;
        };
        match (&within, line.trim()) {
            (Within::Nothing, _) => {}
            (Within::Settings, setting)
                if !setting.is_empty() && !setting.starts_with(['.', '/']) =>
            {
                entry.stored = end..end;
                match setting.split_once(" = ") {
                    Some(("arch", processor)) => entry.target = Some(Target::parse(processor)),
                    Some(("ptxasOptions", options)) => entry.options = Some(options.to_owned()),
                    Some(("identifier", name)) => entry.source_name = Some(name.to_owned()),
                    _ => {}
                }
            }
            (_, code) => {
                entry.stored.end = end;
                if !code.is_empty() {
                    within = Within::Module;
                }
            }
        }
    }
    // `cuobjdump -sass` and `-res-usage` print each PTX entry's heading, and none of its text.
    let has_no_text = entries
        .iter()
        .all(|entry| text[entry.stored.clone()].trim().is_empty());
    if has_no_text && text.contains("Fatbin elf code:") {
        entries.clear();
    }
    EntryList {
        len: text.len(),
        entries,
    }
}
