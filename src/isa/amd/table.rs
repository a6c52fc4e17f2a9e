//! The opcode table, which `scripts/opcodes/amd.py` makes, read for one instruction set at a time.

use std::sync::OnceLock;

use super::item::{File, Item, Literal, Register, Syntax};
use super::meaning::Meaning;
use crate::arch::amd::Gfx;
use crate::isa::bits::Bits;

const SOURCE: &str = include_str!("../../../assets/amd-opcodes.txt");
/// The top bits of the first word, by which the encodings worth trying are looked up.
const PREFIX_BITS: u32 = 9;

#[derive(Debug)]
pub(super) struct Encoding {
    pub name: &'static str,
    pub size: u8,
    pub mask: u128,
    pub values: [u128; 2],
    pub opcode: Bits,
    pub rows: Vec<Option<Row>>,
    /// For the first half of a dual instruction, the encoding of the second.
    pub partner: Option<usize>,
}

/// An encoding, with the bits of the first word that rule it out quickly.
#[derive(Debug)]
struct Candidate {
    mask: u32,
    value: u32,
    index: usize,
}

#[derive(Debug)]
pub(super) struct Row {
    /// In [`Table::mnemonics`].
    pub id: u16,
    pub meaning: Meaning,
    pub items: Box<[&'static Item]>,
    /// The operands whose value can ask for a literal.
    pub sources: Box<[&'static Register]>,
    /// Of the literal that it always has.
    pub literal_bytes: u8,
    pub branch: Option<&'static Bits>,
}

#[derive(Debug)]
pub(in crate::isa) struct Table {
    /// The processor that was probed.
    pub(super) gfx: Gfx,
    pub(super) encodings: Vec<Encoding>,
    by_prefix: Vec<Vec<Candidate>>,
    /// The first is none.
    pub mnemonics: Vec<String>,
}

fn lines_of(kind: &'static str) -> impl Iterator<Item = &'static str> {
    SOURCE
        .lines()
        .filter_map(move |line| line.strip_prefix(kind))
        .map(str::trim_start)
}

/// An operand or a modifier, by its number. Each is parsed when a processor first needs it.
fn item(number: &str) -> Option<&'static Item> {
    type Line = (&'static str, OnceLock<Option<Item>>);
    static ITEMS: OnceLock<Vec<Line>> = OnceLock::new();
    let items = ITEMS.get_or_init(|| lines_of("I ").map(|line| (line, OnceLock::new())).collect());
    let (line, item) = items.get(number.parse::<usize>().ok()?)?;
    item.get_or_init(|| Item::parse(line)).as_ref()
}

fn hex(text: &str) -> Option<u128> {
    u128::from_str_radix(text, 16).ok()
}

fn prefix_of(word: u128) -> u32 {
    word as u32 >> (32 - PREFIX_BITS)
}

/// The encodings that a word with this prefix can have.
fn candidates(encodings: &[Encoding], prefix: u32) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (index, each) in encodings.iter().enumerate() {
        let is_second_half = each.name.ends_with("_y");
        if prefix & prefix_of(each.mask) == prefix_of(each.values[0]) && !is_second_half {
            let mask = (each.mask & !(each.values[0] ^ each.values[1])) as u32;
            candidates.push(Candidate {
                mask,
                value: each.values[0] as u32 & mask,
                index,
            });
        }
    }
    candidates
}

pub(super) fn probed() -> impl Iterator<Item = &'static str> {
    lines_of("P ").take(1).flat_map(|line| line.split(' '))
}

/// The probed processor that has this one's instructions. A generic one has those that its members share.
fn probed_for(gfx: Gfx) -> Option<&'static str> {
    let name = gfx.spec?.name;
    probed()
        .find(|&probed| probed == name)
        .or(match (gfx.major, gfx.minor) {
            (9, Some(4)) => Some("gfx942"),
            (9, _) => Some("gfx900"),
            (10, Some(1)) => Some(if gfx.is_generic() {
                "gfx1010"
            } else {
                "gfx1011"
            }),
            (10, _) => Some("gfx1030"),
            (11, Some(0) | None) => Some("gfx1100"),
            (11, Some(5)) => Some("gfx1150"),
            (12, Some(5)) => Some("gfx1250"),
            (12, _) => Some("gfx1200"),
            _ => None,
        })
}

impl Table {
    pub fn of(gfx: Gfx) -> Option<&'static Self> {
        static TABLES: [OnceLock<Table>; 32] = [const { OnceLock::new() }; 32];
        let name = probed_for(gfx)?;
        let index = probed().position(|probed| probed == name)?;
        Some(
            TABLES[index]
                .get_or_init(|| Self::read(name, index).expect("a well-formed opcode table")),
        )
    }

    fn read(name: &str, index: usize) -> Option<Self> {
        let shapes: Vec<_> = lines_of("S").collect();
        let mut encodings = lines_of("E ")
            .map(Encoding::parse)
            .collect::<Option<Vec<_>>>()?;
        let mut mnemonics = vec![String::new()];
        for line in SOURCE
            .lines()
            .filter(|line| line.starts_with(|c: char| c.is_ascii_lowercase()))
        {
            let (stem, rows) = line.split_once(' ')?;
            let first = mnemonics.len();
            let mut meaning = None;
            for (mask, row) in rows.split(' ').filter_map(|row| row.split_once(',')) {
                let processors = u32::from_str_radix(mask, 16).ok()?;
                if processors >> index & 1 == 0 {
                    continue;
                }
                let mut parts = row.split(',');
                let encoding: usize = parts.next()?.parse().ok()?;
                let opcode: usize = parts.next()?.parse().ok()?;
                let shape: usize = parts.next()?.parse().ok()?;
                let mnemonic = [stem, parts.next()?].concat().replace('~', " ");
                let id = mnemonics[first..]
                    .iter()
                    .position(|known| *known == mnemonic)
                    .unwrap_or_else(|| {
                        mnemonics.push(mnemonic);
                        mnemonics.len() - 1 - first
                    });
                let items = shapes
                    .get(shape)?
                    .split_whitespace()
                    .map(item)
                    .collect::<Option<_>>()?;
                let row = Row::new(
                    (first + id) as u16,
                    *meaning.get_or_insert_with(|| Meaning::of(stem)),
                    items,
                );
                let rows = &mut encodings.get_mut(encoding)?.rows;
                rows.resize_with(rows.len().max(opcode + 1), || None);
                rows[opcode] = Some(row);
            }
        }
        encodings.retain(|encoding| !encoding.rows.is_empty());
        for index in 0..encodings.len() {
            let partner = encodings[index]
                .name
                .strip_suffix("_x")
                .map(|stem| format!("{stem}_y"));
            encodings[index].partner =
                partner.and_then(|name| encodings.iter().position(|each| each.name == name));
        }
        let by_prefix = (0..1 << PREFIX_BITS)
            .map(|prefix| candidates(&encodings, prefix))
            .collect();
        Some(Self {
            gfx: Gfx::parse(name)?,
            encodings,
            by_prefix,
            mnemonics,
        })
    }

    /// The first encoding that fits the word and has its opcode.
    #[inline]
    pub(super) fn find(&self, word: u128) -> Option<(&Encoding, &Row)> {
        let candidates = self.by_prefix[prefix_of(word) as usize].iter();
        candidates
            .filter(|candidate| word as u32 & candidate.mask == candidate.value)
            .map(|candidate| &self.encodings[candidate.index])
            .filter(|encoding| encoding.values.contains(&(word & encoding.mask)))
            .find_map(|encoding| Some((encoding, encoding.row(word)?)))
    }
}

impl Encoding {
    fn parse(line: &'static str) -> Option<Self> {
        let [_, name, size, mask, values, opcode] =
            line.split(' ').collect::<Vec<_>>().try_into().ok()?;

        let (first, second) = values.split_once(',').unwrap_or((values, values));
        let size = size.parse().ok()?;
        let values = [hex(first)?, hex(second)?];
        let opcode = Bits::parse(opcode)?;
        Some(Self {
            name,
            size,
            mask: hex(mask)?,
            values,
            opcode,
            rows: Vec::new(),
            partner: None,
        })
    }

    pub fn row(&self, word: u128) -> Option<&Row> {
        self.rows.get(self.opcode.of(word) as usize)?.as_ref()
    }
}

impl Row {
    fn new(id: u16, meaning: Meaning, items: Box<[&'static Item]>) -> Self {
        let mut sources = Vec::new();
        let mut literal_bytes = 0;
        let mut branch = None;
        for &item in &items {
            match item {
                Item::Register(register)
                    if register.length >= 8 && !matches!(register.file, File::V | File::A) =>
                {
                    sources.push(register);
                }
                Item::Literal(literal) => {
                    literal_bytes = if *literal == Literal::Double { 8 } else { 4 }
                }
                Item::Spelled(Syntax::Branch, bits, _) => branch = Some(bits),
                _ => {}
            }
        }
        Self {
            id,
            meaning,
            items,
            sources: sources.into(),
            literal_bytes,
            branch,
        }
    }

    pub fn registers(&self) -> impl Iterator<Item = &'static Register> {
        self.items.iter().filter_map(|item| {
            if let Item::Register(register) = item {
                Some(register)
            } else {
                None
            }
        })
    }
}
