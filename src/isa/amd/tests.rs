//! Random words of every encoding and opcode, against LLVM.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use fastrand::Rng;
use rayon::prelude::*;

use super::item::{File, Half, Item, Register};
use super::table::{self, Encoding, Row, Table};
use super::word::{Mode, Word};
use crate::arch::amd::Gfx;
use crate::isa::Class;

/// Two `s_nop`s: one fills the room of a literal that we did not expect, and one ends a sample.
const FILLER: (u32, &str) = (0xbf80_1111, "s_nop 0x1111");
const DIVIDER: (u32, &str) = (0xbf80_7777, "s_nop 0x7777");
const LITERALS: [u32; 9] = [
    0,
    1,
    0x41,
    0x3800,
    0x3f80,
    0xffff,
    0x3f80_0000,
    0x3ff0_0000,
    u32::MAX,
];

struct Sample {
    encoding: &'static str,
    bytes: Vec<u8>,
    ours: String,
}

fn random_register(register: &Register, is_matrix: bool, random: &mut Rng) -> u128 {
    let value = match (register.file, random.u8(..6)) {
        (File::Any | File::AnyA, choice) if choice < 3 || is_matrix => 256 + 2 * random.u32(..112),
        (File::Any | File::AnyA | File::S, _) if register.constants.is_none() => random.u32(..128),
        (File::Any | File::S, 3) => random.choice([106, 124, 125, 126, 254, 255, 255]).unwrap(),
        (File::Any | File::AnyA | File::S, _) => random.u32(..256),
        _ => random.u32(..224) & !u32::from(is_matrix || random.bool()),
    };
    let half = if let Some(Half::Bit(bit)) = register.half {
        Some(bit)
    } else {
        None
    };
    let flags = [
        register.neg,
        register.abs,
        register.sext,
        register.accumulator,
        register.scalar,
        half,
    ];
    let flags = flags.into_iter().flatten().filter(|_| random.u8(..3) == 0);
    let value =
        u128::from(value & ((1 << register.length) - 1)).unbounded_shl(register.shift.into());
    flags.fold(value, |word, bit| word | 1 << bit)
}

fn random_operands(row: &Row, random: &mut Rng) -> u128 {
    let operand = |item: &&Item| match item {
        Item::Register(register) => {
            random_register(register, row.meaning.class == Class::Matrix, random)
        }
        Item::Spelled(_, bits, _) | Item::Number(bits, _) | Item::Offset { bits, .. } => bits
            .spread(
                random
                    .u32(..)
                    .unbounded_shr(random.choice([0, 0, 24, 28, 32]).unwrap()),
            ),
        Item::Vcc | Item::Gap | Item::Literal(_) | Item::ForWave { .. } => 0,
    };
    let operands: Vec<u128> = row.items.iter().map(operand).collect();
    // Some instructions exist only where fields that their neighbours use are zero.
    let is_sparse = random.u8(..4) == 0;
    let mut word = 0;
    for bits in operands {
        if !is_sparse || random.bool() {
            word |= bits;
        }
    }
    word
}

fn sample(
    table: &Table,
    encoding: &Encoding,
    opcode: usize,
    mode: Mode,
    random: &mut Rng,
) -> Option<Sample> {
    // An opcode that the table lacks borrows the operands of another, in case LLVM knows it.
    let own = encoding.rows.get(opcode).and_then(Option::as_ref);
    let row = own.or_else(|| {
        encoding.rows[random.usize(..encoding.rows.len())..]
            .iter()
            .flatten()
            .next()
    })?;
    let mut word = encoding.opcode.spread(opcode as u32) | random_operands(row, random);
    if let Some(partner) = encoding.partner.map(|partner| &table.encodings[partner]) {
        let opcode = random.usize(..partner.rows.len());
        word |= partner.opcode.spread(opcode as u32)
            | random_operands(partner.rows[opcode].as_ref()?, random);
    }
    // Some opcodes insist on bits that are no operand.
    word |= match (encoding.name.split('_').next()?, table.gfx.major) {
        ("vop3", 10..) if table.mnemonics[usize::from(row.id)].starts_with("v_cmpx") => 126,
        ("vop3p", _) if random.bool() => 1 << 14 | 3 << 59,
        ("buffer", 12) => 1 << 55,
        ("scaled", 9) => 1 << 75,
        ("scaled", 12) => 1 << 58,
        ("tensor", _) => 1 | 1 << 22 | 124 << 56,
        _ => 0,
    };
    // A bit that the table takes for no operand may be one that it overlooks.
    if random.u8(..3) == 0 {
        word ^= 1 << random.u32(..8 * u32::from(encoding.size).min(16));
    }
    let bits = word & !encoding.mask | encoding.values[random.usize(..2)];
    let mut bytes: Vec<_> = bits
        .to_le_bytes()
        .into_iter()
        .chain([9, 8, 7, 6])
        .take(encoding.size.into())
        .collect();
    for _ in 0..2 {
        bytes.extend(
            if random.bool() {
                random.u32(..)
            } else {
                random.choice(LITERALS)?
            }
            .to_le_bytes(),
        );
    }
    let word = Word::decode(table, &bytes);
    let mut ours = String::new();
    word.iter()
        .try_for_each(|word| word.write(mode, None, &mut ours))
        .ok()?;
    // LLVM crashes on many a literal where none may be.
    let has_literal = row
        .sources
        .iter()
        .any(|source| source.value(bits, 0) | 1 == 255);
    bytes.truncate(
        word.map(|word| word.size)
            .or((!has_literal).then_some(encoding.size))?
            .into(),
    );
    // LLVM aborts on SDWA's reserved selector.
    let selectors = if encoding.name.starts_with("vopc") {
        2
    } else {
        3
    };
    let is_reserved = encoding.name.contains("sdwa")
        && bytes.iter().rev().take(selectors).any(|byte| byte & 7 == 7);
    if is_reserved {
        return None;
    }
    Some(Sample {
        encoding: encoding.name,
        bytes,
        ours,
    })
}

fn listed(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:#04x},")).collect()
}

struct Llvm {
    program: PathBuf,
    options: [String; 2],
}

impl Llvm {
    /// Its lines for each of the inputs. A few words crash it, and those get none.
    fn run(&self, action: &str, divider: &str, inputs: &[String]) -> Vec<Vec<String>> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(
            inputs
                .iter()
                .flat_map(|input| [input, "\n", divider, "\n"])
                .collect::<String>()
                .as_bytes(),
        )
        .unwrap();
        let mut command = Command::new(&self.program);
        command
            .args([action, "--triple=amdgcn-amd-amdhsa"])
            .args(&self.options)
            .arg(file.path());
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let Output { status, stdout, .. } = command.output().unwrap();
        match (status.code(), inputs) {
            (Some(_), _) => {}
            (None, [input]) => {
                eprintln!("{:?} crashes on {input}", self.options);
                return vec![Vec::new()];
            }
            (None, _) => {
                return inputs
                    .chunks(inputs.len().div_ceil(4))
                    .flat_map(|part| self.run(action, divider, part))
                    .collect();
            }
        }
        let text = String::from_utf8_lossy(&stdout);
        let lines: Vec<_> = text.lines().map(|line| line.trim().to_owned()).collect();
        lines
            .split(|line| line.starts_with(DIVIDER.1))
            .take(inputs.len())
            .map(<[_]>::to_vec)
            .collect()
    }

    fn disassemble(&self, samples: &[Sample]) -> Vec<Vec<String>> {
        let filler = listed(&FILLER.0.to_le_bytes()).repeat(2);
        let divider = listed(&DIVIDER.0.to_le_bytes());
        let inputs = samples
            .iter()
            .map(|sample| format!("[{}{filler}]", listed(&sample.bytes)));
        self.run(
            "--disassemble",
            &format!("[{divider}]"),
            &inputs.collect::<Vec<_>>(),
        )
    }

    /// The disassembler prints much that is no instruction. A word is valid if its text assembles to it again.
    fn valid<'a>(&self, pairs: Vec<(&'a Sample, String)>) -> Vec<(&'a Sample, String)> {
        let encodings = self.run(
            "--show-encoding",
            DIVIDER.1,
            &pairs
                .iter()
                .map(|(_, text)| text.clone())
                .collect::<Vec<_>>(),
        );
        let is_same = |sample: &Sample, lines: &[String]| {
            lines.iter().any(|line| {
                line.replace(']', ",")
                    .contains(&format!("encoding: [{}", listed(&sample.bytes)))
            })
        };
        pairs
            .into_iter()
            .zip(encodings)
            .filter(|(pair, lines)| is_same(pair.0, lines))
            .map(|(pair, _)| pair)
            .collect()
    }
}

fn faults(program: PathBuf, name: &str, is_wave64: bool) -> Vec<String> {
    let table = Table::of(Gfx::parse(name).unwrap()).unwrap();
    let mode = Mode {
        is_wave64,
        banks: 0,
    };
    let features = [
        ("+real-true16", table.gfx.major >= 11),
        ("+wavefrontsize64", is_wave64),
    ];
    let features: Vec<_> = features
        .into_iter()
        .filter(|(_, is_on)| *is_on)
        .map(|(name, _)| name)
        .collect();
    let llvm = Llvm {
        program,
        options: [
            format!("--mcpu={name}"),
            format!("--mattr={}", features.join(",")),
        ],
    };

    let is_tried = |encoding: &&Encoding| {
        !encoding.name.starts_with("dual") || (encoding.partner.is_some() && !is_wave64)
    };
    let mut random = Rng::with_seed(1);
    let mut samples = Vec::new();
    for encoding in table.encodings.iter().filter(is_tried) {
        let opcodes = (0..encoding.rows.len()).filter(|&opcode| encoding.rows[opcode].is_some());
        let rounds = opcodes.clone().cycle().take((8 * opcodes.count()).max(800));
        let all = 0..1 << encoding.opcode.len();
        let lacking = all.filter(|&opcode| encoding.rows.get(opcode).is_none_or(Option::is_none));
        let rounds = rounds.chain(lacking.flat_map(|opcode| [opcode; 16]));
        samples
            .extend(rounds.filter_map(|opcode| sample(table, encoding, opcode, mode, &mut random)));
    }
    let mut untried: Vec<_> = table
        .encodings
        .iter()
        .filter(is_tried)
        .map(|encoding| encoding.name)
        .collect();
    let mut differing = Vec::new();
    for (sample, lines) in samples.iter().zip(llvm.disassemble(&samples)) {
        let Some((line, rest)) = lines.split_first() else {
            continue;
        };
        let theirs = line.split(" ;").next().unwrap().trim();
        if theirs == sample.ours && rest == [FILLER.1; 2] {
            untried.retain(|&name| name != sample.encoding);
        } else if theirs.contains("scale_offset") && !table.gfx.is_gfx125() {
            // LLVM takes the bit for a modifier that only gfx12.5 has.
            continue;
        } else if !theirs.contains("/*") {
            differing.push((sample, theirs.to_owned()));
        }
    }
    let fault = |(
        Sample {
            encoding,
            bytes,
            ours,
        },
        theirs,
    ): (&Sample, String)| {
        format!(
            "{name} {encoding} {}\n  LLVM {theirs}\n  ours {ours}",
            crate::text::hex(bytes)
        )
    };
    let untried = untried
        .iter()
        .map(|encoding| format!("{name} {encoding}: no word agreed"));
    llvm.valid(differing)
        .into_iter()
        .map(fault)
        .chain(untried)
        .collect()
}

#[test]
fn random_valid_words_read_as_llvm_reads_them() {
    let Some(program) = crate::process::find("llvm-mc-22") else {
        assert!(
            std::env::var_os("GPUBROWSE_REQUIRE_TOOLS").is_none(),
            "llvm-mc-22 is not on PATH"
        );
        writeln!(
            std::io::stderr(),
            "skipped the comparison with LLVM: llvm-mc-22 is not on PATH"
        )
        .ok();
        return;
    };
    let runs = table::probed().map(|name| (name, name.starts_with("gfx9")));
    let with_both = table::probed().filter(|name| {
        Gfx::parse(name).is_some_and(|gfx| gfx.major >= 10 && gfx.runs_wavefront(64))
    });
    let runs = runs.chain(with_both.map(|name| (name, true)));
    // The threads wait for LLVM, and other tests need those of the global pool.
    let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
    let faults: Vec<_> = pool.install(|| {
        runs.par_bridge()
            .flat_map_iter(|(name, is_wave64)| faults(program.clone(), name, is_wave64))
            .collect()
    });
    assert!(
        faults.is_empty(),
        "{} differ:\n{}",
        faults.len(),
        faults.join("\n")
    );
}
