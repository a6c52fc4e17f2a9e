//! Textual IR, read by lines as LLVM prints it.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::{AMD_INTRINSIC, Attributes, Function, Ir};
use crate::format::ReadContext;
use crate::format::ptx::line_end;
use crate::format::reader::{Error, Result};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^define([^@]*)@(?:"([^"]*)"|([-a-zA-Z$._0-9]+))"#));
static STRING_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"]*)" *= *"([^"]*)""#));
static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"#([0-9]+)"));
static ANNOTATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"@([-a-zA-Z$._0-9]+), !"kernel", i32 1"#));

/// The line without its comment. Strings escape a quote as `\22`, so quotes always pair up.
fn code(line: &str) -> &str {
    let mut in_string = false;
    for (at, byte) in line.bytes().enumerate() {
        match byte {
            b'"' => in_string = !in_string,
            b';' if !in_string => return line[..at].trim(),
            _ => {}
        }
    }
    line.trim()
}

/// What the pattern's first group matches.
fn captured<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    Some(pattern.captures(text)?.get(1)?.as_str())
}

/// The first string on a line.
fn quoted(line: &str) -> &str {
    line.split('"').nth(1).unwrap_or_default()
}

pub(crate) fn begins_module(head: &str) -> bool {
    let Some(first) = head
        .split(['\n', '\r'])
        .map(code)
        .find(|line| !line.is_empty())
    else {
        return false;
    };
    const HEADINGS: [&str; 3] = [
        "source_filename = \"",
        "target datalayout = \"",
        "target triple = \"",
    ];
    if HEADINGS.iter().any(|heading| first.starts_with(heading)) {
        return true;
    }
    let is_function = first.starts_with("define ") || first.starts_with("declare ");
    is_function && first.contains(" @") && first.contains('(')
}

#[derive(Default)]
struct LineReader<'a> {
    groups: HashMap<&'a str, Attributes>,
    /// The attribute group of each function.
    references: Vec<Option<&'a str>>,
    annotated_kernels: foldhash::HashSet<&'a str>,
    /// OpenBrackets brackets of the definition being read; `None` between definitions.
    open: Option<OpenBrackets>,
}

#[derive(Clone, Copy, Default)]
struct OpenBrackets {
    parentheses: usize,
    braces: usize,
    past_parameters: bool,
}

pub(super) fn read(text: &str, context: &ReadContext, ir: &mut Ir) -> Result<()> {
    let mut reader = LineReader::default();
    let mut start = 0;
    for line in text.split_inclusive(line_end(text.as_bytes()) as char) {
        let place = start..start + line.trim_end().len();
        reader.line(code(line), place, context, ir);
        start += line.len();
    }
    for (function, group) in ir.functions.iter_mut().zip(&reader.references) {
        if let Some(attributes) = group.and_then(|group| reader.groups.get(group)) {
            function.attributes = attributes.clone();
        }
        function.is_kernel |= reader.annotated_kernels.contains(function.name.stored());
        function.intrinsics.sort_unstable();
        function.intrinsics.dedup();
    }
    if reader.open.is_some()
        && let Some(cut) = ir.functions.pop()
    {
        return Err(Error::Other(format!(
            "the text ends inside the function {}",
            cut.name.stored()
        )));
    }
    Ok(())
}

fn add_string_attributes(text: &str, attributes: &mut Attributes) {
    for pair in STRING_ATTRIBUTE.captures_iter(text) {
        attributes.set(&pair[1], &pair[2]);
    }
}

impl<'a> LineReader<'a> {
    fn line(
        &mut self,
        mut line: &'a str,
        place: std::ops::Range<usize>,
        context: &ReadContext,
        ir: &mut Ir,
    ) {
        if self.open.is_none() {
            let Some(definition) = DEFINITION.captures(line) else {
                self.top_level(line, ir);
                return;
            };
            let name = definition
                .get(2)
                .or(definition.get(3))
                .map_or("", |name| name.as_str());
            ir.functions.push(Function {
                name: context.names.intern(name.as_bytes()),
                is_kernel: definition[1]
                    .split_whitespace()
                    .any(|word| matches!(word, "amdgpu_kernel" | "ptx_kernel" | "spir_kernel")),
                attributes: Attributes::default(),
                intrinsics: Vec::new(),
                span: Some(place.clone()),
            });
            self.references.push(None);
            self.open = Some(OpenBrackets::default());
            line = &line[definition[0].len()..];
        }
        self.definition_line(line, place.end, ir);
    }

    fn definition_line(&mut self, line: &'a str, end: usize, ir: &mut Ir) {
        let (Some(open), Some(function), Some(group)) = (
            &mut self.open,
            ir.functions.last_mut(),
            self.references.last_mut(),
        ) else {
            return;
        };
        if open.braces == 0 {
            let head = line.rsplit_once('{').map_or(line, |(head, _)| head);
            add_string_attributes(head, &mut function.attributes);
            if group.is_none() {
                *group = captured(&GROUP, head);
            }
        }
        // Odd pieces are strings.
        for piece in line.split('"').step_by(2) {
            for global in piece.split('@').skip(1) {
                if let Some(call) = global.strip_prefix(AMD_INTRINSIC)
                    && let Some((name, _)) = call.split_once('(')
                {
                    function.intrinsics.push(name.trim().to_owned());
                }
            }
            if piece.bytes().any(|byte| open.closes_with(byte)) {
                if let Some(span) = &mut function.span {
                    span.end = end;
                }
                self.open = None;
                return;
            }
        }
    }

    fn top_level(&mut self, line: &'a str, ir: &mut Ir) {
        if line.starts_with("target triple") {
            quoted(line).clone_into(&mut ir.triple);
        } else if let Some(group) = line.strip_prefix("attributes #")
            && let Some((number, attributes)) = group.split_once('=')
        {
            add_string_attributes(attributes, self.groups.entry(number.trim()).or_default());
        } else if line.starts_with('!') {
            self.metadata(line, ir);
        }
    }

    fn metadata(&mut self, line: &'a str, ir: &mut Ir) {
        let text = quoted(line);
        if text.contains("clang version") && ir.producer.is_none() {
            let producer = text.split(" (").next().unwrap_or_default();
            ir.producer = Some(producer.to_owned());
        } else if text == "kernel"
            && let Some(name) = captured(&ANNOTATION, line)
        {
            self.annotated_kernels.insert(name);
        }
    }
}

impl OpenBrackets {
    /// Follows the brackets, and says whether this byte ends the definition.
    fn closes_with(&mut self, byte: u8) -> bool {
        match byte {
            b'(' => self.parentheses += 1,
            b')' => {
                self.parentheses = self.parentheses.saturating_sub(1);
                self.past_parameters |= self.parentheses == 0;
            }
            b'{' if self.past_parameters && self.parentheses == 0 => self.braces += 1,
            b'}' if self.braces > 0 && self.parentheses == 0 => {
                self.braces -= 1;
                return self.braces == 0;
            }
            _ => {}
        }
        false
    }
}
