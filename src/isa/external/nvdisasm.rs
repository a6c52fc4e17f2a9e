//! NVIDIA instructions from what nvdisasm prints.

use foldhash::{HashMap, HashSet};

use crate::isa::listing::opcode_start;
use crate::isa::{Disassembly, Flow, Function, Instruction, Live, Program, nvidia};
use crate::text;

/// With more functions than this, a command line would grow too long, and the whole cubin is read.
const MOST_NAMED: usize = 2000;

/// They are numbers and our own words, so that no name from a file can become an option.
pub(super) fn arguments(functions: &[Function], with_live: bool) -> String {
    let symbols: Vec<_> = functions
        .iter()
        .map(|function| function.symbol.to_string())
        .collect();
    let options = if with_live { "-c -lrm count" } else { "-c" };
    if symbols.len() > MOST_NAMED {
        options.to_owned()
    } else {
        format!("{options} -fun {}", symbols.join(","))
    }
}

/// A line, and the cells of the table of live registers beside it.
fn split(line: &str) -> (&str, &str) {
    let (text, cells) = line
        .rsplit_once("// |")
        .or_else(|| line.rsplit_once("// +"))
        .unwrap_or((line, ""));
    (text.trim_end(), cells)
}

/// The part of the output for each function: the section of its name, else the first.
pub(super) fn sections<'a>(output: &'a str, functions: &[Function]) -> Vec<&'a str> {
    let sections = output.split("\n//-----").skip(1);
    let by_name: HashMap<_, _> = sections
        .clone()
        .filter_map(|section| Some((section_name(section)?, section)))
        .collect();
    let only = if functions.len() == 1 {
        sections.clone().next().unwrap_or(output)
    } else {
        ""
    };
    functions
        .iter()
        .map(|function| by_name.get(function.name.stored()).copied().unwrap_or(only))
        .collect()
}

fn section_name(section: &str) -> Option<&str> {
    section
        .lines()
        .find_map(|line| split(line).0.strip_prefix(".text.")?.strip_suffix(':'))
}

/// A number in the table of live registers.
fn count_under(heading: &str, headings: &[&str], cells: &str) -> Option<u16> {
    let column = headings.iter().position(|each| *each == heading)?;
    cells.split('|').nth(column)?.trim().parse().ok()
}

/// The offset of an instruction's line, and the rest of it.
fn instruction_line(line: &str) -> Option<(u32, &str)> {
    let (digits, text) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
    Some((u32::from_str_radix(digits, 16).ok()?, text))
}

pub(super) fn parse(section: &str, program: &Program, function: &Function) -> Disassembly {
    let name = function.name.stored();
    let mut listing = Disassembly::empty(program, function);
    // The bits say where control goes, and nvdisasm names the mnemonics that our table lacks.
    let own = program
        .decode(function, program.code(function))
        .map(|decoded| decoded.instructions)
        .unwrap_or_default();
    let inner_prefix = format!("${name}$");
    let mut headings = Vec::new();
    for (line, cells) in section.lines().map(split) {
        if cells.contains("GPR") {
            headings = cells.split('|').map(str::trim).collect();
        }
        let line = line.replace(&inner_prefix, "$");
        let Some((offset, text)) = instruction_line(&line) else {
            let label = line
                .strip_suffix(':')
                .filter(|label| *label != name && !label.starts_with(".text."));
            listing.labels.extend(label.map(|label| {
                (
                    listing.instructions.len(),
                    text::printable(label).into_owned(),
                )
            }));
            continue;
        };
        // Annotations come after a wide gap.
        let text =
            text::printable(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned();
        let mnemonic = text[opcode_start(&text)..]
            .split(['.', ';', ' '])
            .next()
            .unwrap_or_default();
        if mnemonic.is_empty() {
            continue;
        }
        let own = own
            .get(offset as usize / nvidia::SIZE)
            .filter(|own| own.offset == offset);
        listing.instructions.push(
            own.filter(|own| own.mnemonic == mnemonic)
                .cloned()
                .unwrap_or_else(|| Instruction {
                    flow: own.map_or(Flow::Next, |own| own.flow),
                    ..Instruction::new(
                        offset,
                        nvidia::SIZE as u8,
                        mnemonic.to_owned(),
                        nvidia::meaning(mnemonic),
                    )
                }),
        );
        listing.texts.push(&text);
        let scalar = count_under("UGPR", &headings, cells).unwrap_or(0);
        let live = count_under("GPR", &headings, cells).map(|vector| Live {
            total: vector,
            vector,
            accumulator: 0,
            scalar,
        });
        if !headings.is_empty() {
            listing.live.push(live);
        }
    }
    nvidia::mark_recorded(&mut listing.instructions, function, &program.map);
    // nvdisasm also labels what only an annotation refers to, such as every spill.
    let words = listing
        .texts
        .all()
        .flat_map(|text| text.split(['(', ')', ',', ' ', '"', '@']));
    let targets: HashSet<_> = words.filter(|word| word.starts_with(".L")).collect();
    listing
        .labels
        .retain(|(_, label)| !label.starts_with(".L") || targets.contains(label.as_str()));
    listing
}
