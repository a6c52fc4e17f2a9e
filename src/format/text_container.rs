//! Containers that are text: a bundle from `clang -S`, and the saved output of `cuobjdump -ptx`.

use super::container::{Entry, Format, Listing};
use super::model::{Kind, Status};
use super::{bundle, sniff};
use crate::arch::Target;

const START: &str = "__CLANG_OFFLOAD_BUNDLE____START__ ";
const END: &str = "__CLANG_OFFLOAD_BUNDLE____END__ ";
const PTX_BANNER: &str = "Fatbin ptx code:";

/// Lines with their ends, and where each starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let line_end = super::ptx::line_end(text.as_bytes()) as char;
    text.split_inclusive(line_end).scan(0, |at, line| {
        Some((std::mem::replace(at, *at + line.len()), line))
    })
}

/// The entry ID on a comment line that begins with `mark`.
fn marked<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    Some(
        line.strip_prefix(['#', ';', '/'])?
            .trim_start_matches(['/', ' '])
            .strip_prefix(mark)?
            .trim(),
    )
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

pub(crate) fn list_bundle(text: &str) -> Listing {
    let mut entries = Vec::new();
    let mut add = |open: Option<(&str, usize)>, end: usize, fault: Option<&str>| {
        let Some((id, start)) = open else { return };
        entries.extend(bundle::entry(id, start..end).map(|entry| {
            Entry {
                kind: Some(sniff::kind(&text.as_bytes()[start..end]))
                    .filter(|kind| kind.is_text())
                    .or(Some(Kind::Assembly)),
                fault: fault.map(|fault| (Status::Malformed, fault.to_owned())),
                ..entry
            }
        }));
    };
    let unended = Some("the text bundle's entry has no END line");
    let mut open = None;
    for (at, line) in lines(text) {
        if let Some(id) = marked(line, START) {
            add(open.replace((id, at + line.len())), at, unended);
        } else if marked(line, END).is_some() {
            add(open.take(), at, None);
        }
    }
    add(open, text.len(), unended);
    Listing {
        len: text.len(),
        entries,
    }
}

pub(crate) fn list_dump(text: &str) -> Listing {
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
    Listing {
        len: text.len(),
        entries,
    }
}
