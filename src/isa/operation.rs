//! What an instruction does with its operands, in the same terms for every vendor. Only what data flow follows has a
//! kind of its own.

use std::ops::Range;

use super::live::SCALARS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    #[default]
    Absent,
    /// Numbered as in [`super::live`].
    Registers {
        first: u32,
        count: u32,
    },
    /// The low word, where it stands for a wider value.
    Constant(u32),
    /// A constant of the program whose bits are not at hand.
    Literal,
    /// Unknown, but equal in all lanes: a parameter, or the block's number.
    Uniform,
    /// The lane's number, or the thread's x.
    Lane,
    ThreadX,
    /// The thread's y or z.
    ThreadY,
    /// The 64-bit address at which shared memory lies among generic ones, and its high word.
    SharedBase,
    SharedWindow,
    Unknown,
}

impl Operand {
    pub fn registers(self) -> Range<u32> {
        match self {
            Self::Registers { first, count } => first..first + count,
            _ => 0..0,
        }
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Registers { first, .. } if first >= SCALARS)
    }

    /// One 32-bit word of it.
    pub fn word(self, index: u32) -> Self {
        match self {
            Self::Registers { first, count } if index < count => Self::Registers {
                first: first + index,
                count: 1,
            },
            Self::Registers { .. } => Self::Unknown,
            Self::SharedBase if index == 0 => Self::Uniform,
            Self::SharedBase => Self::SharedWindow,
            Self::Constant(value) if index > 0 && value != 0 => Self::Literal,
            other => other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Add,
    Multiply,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
    Generic,
    /// Through one of AMD's descriptors.
    Buffer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ordering {
    Plain,
    /// Nothing writes it while the kernel runs.
    ReadOnly,
    Volatile,
}

/// The address is `base` times `scale`, plus `extra`, plus `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Memory {
    pub space: Space,
    pub base: Operand,
    pub scale: u32,
    pub extra: Operand,
    pub offset: i32,
    /// For each lane.
    pub bytes: u32,
    pub ordering: Ordering,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    Copy,
    /// The first step joins the first two sources, and the second their result with the third.
    Integer(Step, Step),
    /// The high word of a sum of its sources.
    Carry,
    /// One of its first two sources.
    Select,
    MultiplyHigh,
    /// What an integer division's reciprocal is begun with.
    ReciprocalSeed,
    FloatAdd,
    DoubleAdd,
    /// A product or an FMA.
    DoubleProduct,
    /// From float to double, and back.
    Widen,
    Narrow,
    Load(Memory),
    /// Of its first source.
    Store(Memory),
    /// Its sources are the value that is compared, and the new one.
    CompareSwap(Memory),
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operation {
    pub kind: Kind,
    pub result: Operand,
    pub sources: [Operand; 3],
    pub negated: [bool; 3],
    /// NVIDIA's predicate and its negation, where it has one.
    pub guard: Option<u32>,
}

impl Operation {
    pub fn memory(&self) -> Option<Memory> {
        match self.kind {
            Kind::Load(memory) | Kind::Store(memory) | Kind::CompareSwap(memory) => Some(memory),
            _ => None,
        }
    }
}

/// What an instruction costs one wave. `None` is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cost {
    /// Matrix FLOPs, vector FLOPs, global bytes and shared bytes.
    pub amounts: [Option<u64>; 4],
    pub is_guarded: bool,
}

impl Cost {
    pub const MATRIX: usize = 0;
    pub const VECTOR: usize = 1;
    pub const GLOBAL: usize = 2;
    pub const SHARED: usize = 3;
    pub const NOTHING: Self = Self {
        amounts: [Some(0); 4],
        is_guarded: false,
    };
    pub const UNKNOWN: Self = Self {
        amounts: [None; 4],
        is_guarded: false,
    };
}
