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
    let comment = line.bytes().position(|byte| {
        in_string ^= byte == b'"';
        byte == b';' && !in_string
    });
    line[..comment.unwrap_or(line.len())].trim()
}

pub(crate) fn begins_module(head: &str) -> bool {
    let Some(first) = head
        .split(['\n', '\r'])
        .map(code)
        .find(|line| !line.is_empty())
    else {
        return false;
    };
    [
        "source_filename = \"",
        "target datalayout = \"",
        "target triple = \"",
    ]
    .iter()
    .any(|start| first.starts_with(start))
        || ((first.starts_with("define ") || first.starts_with("declare "))
            && first.contains(" @")
            && first.contains('('))
}

#[derive(Default)]
struct Reader<'a> {
    groups: HashMap<&'a str, Attributes>,
    /// The attribute group of each function.
    references: Vec<Option<&'a str>>,
    annotated_kernels: foldhash::HashSet<&'a str>,
    /// Open brackets of the definition being read; `None` between definitions.
    open: Option<Open>,
}

#[derive(Clone, Copy, Default)]
struct Open {
    parentheses: usize,
    braces: usize,
    past_parameters: bool,
}

pub(super) fn read(text: &str, context: &ReadContext, ir: &mut Ir) -> Result<()> {
    let mut reader = Reader::default();
    let mut start = 0;
    for line in text.split_inclusive(line_end(text.as_bytes()) as char) {
        reader.line(
            code(line),
            start..start + line.trim_end().len(),
            context,
            ir,
        );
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
    match reader.open.and_then(|_| ir.functions.pop()) {
        Some(cut) => Err(Error::Other(format!(
            "the text ends inside the function {}",
            cut.name.stored()
        ))),
        None => Ok(()),
    }
}

fn add_string_attributes(text: &str, attributes: &mut Attributes) {
    for pair in STRING_ATTRIBUTE.captures_iter(text) {
        attributes.set(&pair[1], &pair[2]);
    }
}

impl<'a> Reader<'a> {
    fn line(
        &mut self,
        mut line: &'a str,
        place: std::ops::Range<usize>,
        context: &ReadContext,
        ir: &mut Ir,
    ) {
        if self.open.is_none() {
            let Some(definition) = DEFINITION.captures(line) else {
                return self.top_level(line, ir);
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
            self.open = Some(Open::default());
            line = &line[definition[0].len()..];
        }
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
            *group = group.or(GROUP
                .captures(head)
                .and_then(|found| found.get(1))
                .map(|number| number.as_str()));
        }
        // Odd pieces are strings.
        for piece in line.split('"').step_by(2) {
            let called = piece
                .split('@')
                .skip(1)
                .filter_map(|rest| rest.strip_prefix(AMD_INTRINSIC)?.split_once('('));
            function
                .intrinsics
                .extend(called.map(|(name, _)| name.trim().to_owned()));
            if piece.bytes().any(|byte| open.closes_with(byte)) {
                function.span = function.span.take().map(|span| span.start..place.end);
                self.open = None;
                return;
            }
        }
    }

    fn top_level(&mut self, line: &'a str, ir: &mut Ir) {
        let quoted = || line.split('"').nth(1).unwrap_or_default();
        if line.starts_with("target triple") {
            quoted().clone_into(&mut ir.triple);
        } else if let Some((number, attributes)) = line
            .strip_prefix("attributes #")
            .and_then(|rest| rest.split_once('='))
        {
            add_string_attributes(attributes, self.groups.entry(number.trim()).or_default());
        } else if line.starts_with('!') && quoted().contains("clang version") {
            ir.producer
                .get_or_insert_with(|| quoted().split(" (").next().unwrap_or_default().to_owned());
        } else if line.starts_with('!') && quoted() == "kernel" {
            self.annotated_kernels.extend(
                ANNOTATION
                    .captures(line)
                    .and_then(|found| found.get(1))
                    .map(|name| name.as_str()),
            );
        }
    }
}

impl Open {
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
