//! An instruction, in the same terms for every vendor.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Memory,
    Shared,
    /// AMD's scratch, NVIDIA's local memory.
    Scratch,
    Matrix,
    Barrier,
    Branch,
    Other,
    /// Bytes that could not be decoded.
    Unknown,
}

impl Class {
    pub const COUNTED: [(Self, &str); 6] = [
        (Self::Memory, "memory"),
        (Self::Shared, "shared"),
        (Self::Scratch, "scratch"),
        (Self::Matrix, "matrix"),
        (Self::Barrier, "barrier"),
        (Self::Branch, "branch"),
    ];
}

/// What an instruction does that people search for, besides its class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub is_fp64: bool,
    pub is_atomic: bool,
    pub is_async_copy: bool,
    /// Per thread; 0 unless it loads from global memory.
    pub loaded_bytes: u8,
}

/// Where control goes from an instruction. Targets are offsets, and may lie outside the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Jump(u32),
    /// There, or to the next.
    Branch(u32),
    /// With the callee's index among the program's functions, where it is known.
    Call(Option<u32>),
    /// An exit or a return.
    End,
    /// To an address in a register.
    Indirect,
}

impl Flow {
    pub fn target(self) -> Option<u32> {
        if let Self::Jump(target) | Self::Branch(target) = self {
            Some(target)
        } else {
            None
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    /// From the function's start.
    pub offset: u32,
    pub size: u8,
    pub mnemonic: Cow<'static, str>,
    /// The mnemonic's place in its decoder's list, and that of a dual instruction's second half. 0 is none.
    pub(super) ids: [u16; 2],
    pub class: Class,
    pub traits: Traits,
    pub flow: Flow,
    pub is_spill: bool,
    /// A local load of which nothing tells whether it refills a register or reads an array.
    pub may_be_spill: bool,
}

impl Instruction {
    pub(super) fn new(
        offset: u32,
        size: u8,
        mnemonic: impl Into<Cow<'static, str>>,
        meaning: (Class, Traits),
    ) -> Self {
        let (class, traits) = meaning;
        let mnemonic = mnemonic.into();
        Self {
            offset,
            size,
            mnemonic,
            ids: [0; 2],
            class,
            traits,
            flow: Flow::Next,
            is_spill: false,
            may_be_spill: false,
        }
    }

    /// Whether it works out a condition that a branch can test.
    pub fn is_comparison(&self) -> bool {
        self.mnemonic == "setp"
            || self.mnemonic.starts_with("s_cmp")
            || self.mnemonic.contains("SETP")
    }
}

/// "412 instructions: 31 memory, 12 scratch, 4 branch".
pub(crate) fn mix<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> String {
    let mut counts = [0; Class::Unknown as usize + 1];
    for instruction in instructions {
        counts[instruction.class as usize] += 1;
    }
    let total = crate::text::count(
        counts[..Class::Unknown as usize].iter().sum(),
        "instruction",
    );
    let classes = Class::COUNTED
        .into_iter()
        .chain([(Class::Unknown, "more unknown")]);
    let classes: Vec<_> = classes
        .filter(|&(class, _)| counts[class as usize] > 0)
        .map(|(class, name)| {
            format!(
                "{} {name}",
                crate::text::grouped(counts[class as usize] as u64)
            )
        })
        .collect();
    if classes.is_empty() {
        total
    } else {
        format!("{total}: {}", classes.join(", "))
    }
}

/// Instructions are in the order of their offsets.
pub(super) fn index_at(instructions: &[Instruction], offset: u32) -> Option<usize> {
    // A line of PTX may have several.
    let index = instructions.partition_point(|instruction| instruction.offset < offset);
    (instructions.get(index)?.offset == offset).then_some(index)
}
