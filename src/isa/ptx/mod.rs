//! PTX as instructions, with a line's number for an offset. Then loops and source lines follow as for machine code.

mod meaning;
mod statements;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use regex::Regex;

use super::code::Traffic;
use super::graph::Graph;
use super::live::{Access, Accesses};
use super::loops::Loops;
use super::{Analysis, Dialect, Disassembly, Flow, Frames, Function, Instruction, Position};
use crate::name::Name;
use crate::text;
pub(crate) use meaning::is_opcode_pattern;
use statements::{Piece, Statement};

/// Of a longer chain of inlined calls, the middle is left out.
const MOST_FRAMES: usize = 256;

/// What a module's functions share.
pub(crate) struct PtxModule {
    pub text: Arc<str>,
    line_starts: Vec<usize>,
    files: HashMap<u32, Arc<str>>,
    /// Those that are no kernels, each with its definition's place if it has one here.
    functions: Vec<(Name, Option<Range<usize>>)>,
    numbers: HashMap<String, u32>,
}

/// A function's instructions, before anything is made of them.
pub(super) struct Body<'a> {
    pub instructions: Vec<Instruction>,
    pub statements: Vec<Statement<'a>>,
    /// Labels and declarations, each with the index of the instruction that it stands before.
    others: Vec<(usize, String)>,
    frames: Vec<Frames>,
}

impl PtxModule {
    pub fn new(text: Arc<str>) -> Self {
        static FILE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)\.file\s+(\d+)\s+"((?u:[^"\n]){0,4096})""#).expect("a valid pattern")
        });
        static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)\.func\s*(?:\.attribute\([\w., ()]*\)\s*)?(?:\([\w\s.,\[\]%$]*\))?\s*([\w$%]+)").expect("a valid pattern")
        });
        let line_end = crate::format::ptx::line_end(text.as_bytes());
        let line_starts = [0]
            .into_iter()
            .chain(memchr::memchr_iter(line_end, text.as_bytes()).map(|at| at + 1))
            .collect();
        let mut files = HashMap::default();
        for found in FILE.captures_iter(&text) {
            files.extend(
                found[1]
                    .parse()
                    .ok()
                    .map(|number| (number, found[2].trim_start_matches("./").into())),
            );
        }
        let mut functions: Vec<(Name, Option<Range<usize>>)> = Vec::new();
        let mut numbers = HashMap::default();
        let mut at = 0;
        while let Some(found) = FUNCTION.captures_at(&text, at) {
            let whole = found.get_match();
            let (end, is_defined) = statements::end_of_function(&text, whole.end());
            at = end;
            let number = *numbers
                .entry(found[1].to_owned())
                .or_insert(functions.len() as u32);
            if number as usize == functions.len() {
                functions.push((Name::new(&found[1]), None));
            }
            if is_defined {
                functions[number as usize].1 = Some(whole.start()..end);
            }
        }
        Self {
            text,
            line_starts,
            files,
            functions,
            numbers,
        }
    }

    /// The function that a [`Flow::Call`] names, and where it is defined.
    pub fn callee(&self, number: u32) -> (Name, Option<Range<usize>>) {
        self.functions[number as usize].clone()
    }

    fn line_at(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    pub(super) fn body(&self, span: Range<usize>) -> Body<'_> {
        let mut body = Body {
            instructions: Vec::new(),
            statements: Vec::new(),
            others: Vec::new(),
            frames: Vec::new(),
        };
        let mut labels: HashMap<&str, Vec<usize>> = HashMap::default();
        let mut places = HashMap::default();
        let mut frames = Frames::default();
        let mut has_lines = false;
        statements::split(
            self.text.get(span.clone()).unwrap_or_default(),
            |at, piece| match piece {
                Piece::Label(label) => {
                    labels
                        .entry(label)
                        .or_default()
                        .push(body.instructions.len());
                    // Those mark places for a debugger alone.
                    if !label.starts_with("$L__tmp") && !label.starts_with("$L__func") {
                        body.others
                            .push((body.instructions.len(), format!("{label}:")));
                    }
                }
                Piece::Declaration(words) => body
                    .others
                    .push((body.instructions.len(), words.to_owned())),
                Piece::Location(words) => {
                    frames = self.location(words, &mut places);
                    has_lines = true;
                }
                Piece::Instruction(statement) => {
                    body.instructions.push(meaning::instruction(
                        self.line_at(span.start + at),
                        &statement,
                    ));
                    body.statements.push(statement);
                    body.frames.push(frames.clone());
                }
            },
        );
        for index in 0..body.instructions.len() {
            body.instructions[index].flow = self.flow(&body, index, &labels);
        }
        if !has_lines {
            body.frames.clear();
        }
        body
    }

    /// From `.loc 1 8 3, function_name f, inlined_at 1 16 7`. `places` has the frames of each earlier one.
    fn location(&self, words: &str, places: &mut HashMap<[u32; 3], Frames>) -> Frames {
        let numbers = |part: &str| {
            let mut numbers = part
                .split([' ', '\t', ','])
                .filter_map(|word| word.trim().parse().ok());
            [(); 3].map(|()| numbers.next().unwrap_or(0))
        };
        let position = |[file, line, _]: [u32; 3]| {
            Some(Position {
                file: self.files.get(&file)?.clone(),
                line,
            })
        };
        let own = numbers(words);
        let mut frames = Vec::from_iter(position(own).filter(|position| position.line > 0));
        if !frames.is_empty()
            && let Some((_, caller)) = words.split_once("inlined_at")
        {
            match places.get(&numbers(caller)) {
                Some(outer) => {
                    frames.extend_from_slice(&outer[outer.len().saturating_sub(MOST_FRAMES)..])
                }
                None => frames.extend(position(numbers(caller))),
            }
        }
        let frames = Frames::from(frames);
        places.insert(own, frames.clone());
        frames
    }

    fn flow(&self, body: &Body, index: usize, labels: &HashMap<&str, Vec<usize>>) -> Flow {
        let statement = &body.statements[index];
        let is_guarded = !statement.guard.is_empty();
        match &*body.instructions[index].mnemonic {
            "bra" => {
                // Inline assembly repeats its labels in blocks of their own, so the nearest is meant.
                let places = labels
                    .get(statement.operands.trim())
                    .map_or(&[][..], Vec::as_slice);
                let after = places.partition_point(|&place| place <= index);
                let near = &places[after.saturating_sub(1)..places.len().min(after + 1)];
                let target = near.iter().min_by_key(|place| place.abs_diff(index));
                let offset = target
                    .and_then(|&place| body.instructions.get(place))
                    .map_or(u32::MAX, |each| each.offset);
                if is_guarded {
                    Flow::Branch(offset)
                } else {
                    Flow::Jump(offset)
                }
            }
            "brx" => Flow::Indirect,
            "call" => Flow::Call(
                statement
                    .callee()
                    .and_then(|name| self.numbers.get(name).copied()),
            ),
            "ret" | "exit" | "trap" if !is_guarded => Flow::End,
            _ => Flow::Next,
        }
    }

    /// Of the function that is defined at `span`.
    pub fn analysis(&self, name: &Name, span: Range<usize>) -> Analysis {
        let Body {
            instructions,
            statements,
            others,
            frames,
        } = self.body(span);
        // A mangled name would fill the line.
        let long_prefix = format!("{}_param_", name.stored());
        let shown = |raw: &str| {
            let words: Vec<&str> = raw.split_whitespace().collect();
            text::printable(&words.join(" ").replace(&long_prefix, "param_")).into_owned()
        };
        let mut listing = Disassembly::of_text(Function::of_text(name.clone()));
        for statement in &statements {
            listing.texts.push(&shown(statement.whole));
        }
        listing.labels = others
            .into_iter()
            .map(|(index, raw)| (index, shown(&raw)))
            .collect();
        let graph = Graph::new(&instructions, &[], &[]);
        let loops = Loops::of(&graph, &instructions);
        let mut caveats = Vec::new();
        if frames.is_empty() {
            caveats.push("No source lines: -lineinfo adds them.".to_owned());
        }
        if instructions.iter().any(|each| each.flow == Flow::Indirect) {
            caveats.push("It has indirect branches, so its loops are approximate.".to_owned());
        }
        listing.instructions = instructions;
        debug_assert_eq!(listing.function.dialect, Dialect::Ptx);
        let (accesses, names) = registers(&statements);
        Analysis::of_text(
            listing,
            loops,
            frames,
            caveats,
            Traffic {
                accesses,
                graph,
                detours: Vec::new(),
            },
            names,
        )
    }
}

/// What each statement reads and writes, and the name of each register.
fn registers(statements: &[Statement]) -> (Accesses, Vec<String>) {
    let mut accesses = Accesses::with_capacity(statements.len());
    let mut numbers: HashMap<&str, u32> = HashMap::default();
    let mut names = Vec::new();
    for statement in statements {
        let (results, sources) = meaning::results_and_sources(statement);
        for (words, is_write) in [(results, true), (sources, false), (statement.guard, false)] {
            for name in words
                .split(|c: char| !c.is_ascii_alphanumeric() && !"%_$".contains(c))
                .filter(|word| word.starts_with('%'))
            {
                let number = *numbers.entry(name).or_insert_with(|| {
                    names.push(name.to_owned());
                    names.len() as u32 - 1
                });
                accesses.all.push(Access {
                    is_write,
                    is_guarded: !statement.guard.is_empty(),
                    ..Access::read(number..number + 1)
                });
            }
        }
        accesses.ends.push(accesses.all.len());
    }
    (accesses, names)
}
