//! The operands and modifiers that the opcode table describes.

use crate::isa::bits::{self, Bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Role {
    Dst,
    Src,
    /// Loaded or stored, as the mnemonic says.
    Data,
    /// One of an image's coordinates.
    Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum File {
    V,
    A,
    S,
    /// Nine bits: a scalar source, or from 256 on a vector register.
    Any,
    AnyA,
}

/// The type of an operand's constants, which decides how they are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Constants {
    B32,
    I64,
    F64,
    I16,
    F16,
    Bf16,
    MixedF16,
    #[strum(serialize = "v2f16")]
    PairF16,
    #[strum(serialize = "v2bf16")]
    PairBf16,
    #[strum(serialize = "v2int")]
    PairInt,
    Raw,
}

/// What chooses between a register's 16-bit halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Half {
    Low,
    /// Bit 7 of the register's number.
    Top,
    Bit(u8),
}

#[derive(Debug)]
pub(super) struct Register {
    pub shift: u8,
    pub length: u8,
    pub scale: u8,
    pub file: File,
    pub role: Role,
    /// Each of these five is the place of the bit that turns it on.
    pub neg: Option<u8>,
    pub abs: Option<u8>,
    pub sext: Option<u8>,
    pub accumulator: Option<u8>,
    pub scalar: Option<u8>,
    pub half: Option<Half>,
    /// Which pair of bits in `s_set_vgpr_msb` extends it.
    pub slot: Option<u8>,
    pub constants: Option<Constants>,
    pub takes_literal: bool,
    pub wave64_width: Option<u8>,
    /// In registers, for each value of `by`. 0 is `off`, and -1 leaves the operand out.
    pub widths: Box<[i8]>,
    pub by: Bits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Style {
    Decimal,
    Hex,
    Signed,
    SignedHex,
    /// Decimal where it could be an inline constant.
    Small,
    SmallSigned,
    /// Left out when it is 0.
    Optional,
}

/// A literal that an opcode always has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Literal {
    Hex,
    /// Spelled as an inline constant where it could be one.
    Constant,
    Double,
}

/// An operand or modifier with a syntax of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Syntax {
    /// One of a list, by its value.
    Operand,
    Modifier,
    Branch,
    Hwreg,
    Sendmsg,
    Waitcnt,
    Delay,
    Depctr,
    Version,
    Swizzle,
    Dpp,
    Dpp8,
}

#[derive(Debug)]
pub(super) enum Item {
    Register(Register),
    /// `vcc` or `vcc_lo`, by the wave's size.
    Vcc,
    /// A second space after the mnemonic.
    Gap,
    Literal(Literal),
    Number(Bits, Style),
    Offset {
        bits: Bits,
        name: &'static str,
        style: Style,
        even_zero: bool,
    },
    Spelled(Syntax, Bits, Box<[&'static str]>),
    /// A modifier that has this form in waves of one size alone.
    ForWave {
        is_wave64: bool,
        item: Box<Item>,
    },
}

impl Item {
    pub fn parse(line: &'static str) -> Option<Self> {
        let (kind, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (place, tail) = rest.split_once(' ').unwrap_or((rest, ""));
        let bits = || Bits::parse(place.strip_prefix("bits=")?);
        Some(match kind {
            "register" => Self::Register(Register::parse(rest)?),
            "vcc" => Self::Vcc,
            "gap" => Self::Gap,
            "wave32" | "wave64" => Self::ForWave {
                is_wave64: kind == "wave64",
                item: Box::new(Self::parse(rest)?),
            },
            "literal" => Self::Literal(place.parse().ok()?),
            "number" => Self::Number(bits()?, tail.parse().ok()?),
            "offset" => {
                let mut words = tail.split(' ');
                let name = words.next()?;
                let style = words.next()?.parse().ok()?;
                Self::Offset {
                    bits: bits()?,
                    name,
                    style,
                    even_zero: words.next().is_some(),
                }
            }
            _ => Self::Spelled(kind.parse().ok()?, bits()?, tail.split('|').collect()),
        })
    }

    /// `None` if it does not apply.
    pub fn in_wave(&self, is_wave64: bool) -> Option<&Self> {
        match self {
            Self::ForWave {
                is_wave64: own,
                item,
            } => (*own == is_wave64).then_some(item),
            _ => Some(self),
        }
    }

    pub fn is_modifier(&self) -> bool {
        use Syntax::{Dpp, Dpp8, Modifier, Swizzle};
        matches!(
            self,
            Self::Offset { .. } | Self::Spelled(Modifier | Swizzle | Dpp | Dpp8, ..)
        )
    }

    /// The text of a plain modifier.
    pub fn modifier(&self, word: u128) -> Option<&'static str> {
        let Self::Spelled(Syntax::Modifier, bits, choices) = self else {
            return None;
        };
        choices.get(bits.of(word) as usize).copied()
    }
}

impl Register {
    fn parse(settings: &str) -> Option<Self> {
        let settings: Settings = settings
            .split(' ')
            .filter_map(|setting| setting.split_once('='))
            .collect();
        let mut place = settings.get("at")?.split(',').map(|part| part.parse().ok());
        Some(Self {
            shift: place.next()??,
            length: place.next()??,
            scale: place.next()??,
            file: settings.get("file")?.parse().ok()?,
            role: settings.get("role")?.parse().ok()?,
            neg: number(&settings, "neg"),
            abs: number(&settings, "abs"),
            sext: number(&settings, "sext"),
            accumulator: number(&settings, "acc"),
            scalar: number(&settings, "scalar"),
            half: settings.get("half").map(|&half| match half.parse() {
                Ok(bit) => Half::Bit(bit),
                Err(_) if half == "top" => Half::Top,
                Err(_) => Half::Low,
            }),
            slot: number(&settings, "slot"),
            constants: settings
                .get("constants")
                .copied()
                .map(str::parse)
                .transpose()
                .ok()?,
            takes_literal: settings.contains_key("literal"),
            wave64_width: number(&settings, "wave64"),
            widths: settings
                .get("width")?
                .split(',')
                .map(|width| width.parse().ok())
                .collect::<Option<_>>()?,
            by: Bits::parse(settings.get("by").copied().unwrap_or_default())?,
        })
    }

    /// `beyond` has the bits after the word's, where an image's last addresses can lie.
    pub fn value(&self, word: u128, beyond: u64) -> u32 {
        let word = if self.shift < 128 {
            word
        } else {
            beyond.into()
        };
        bits::field(word, self.shift % 128, self.length) * u32::from(self.scale)
    }
}

type Settings<'a> = std::collections::BTreeMap<&'a str, &'a str>;

fn number(settings: &Settings, key: &str) -> Option<u8> {
    settings.get(key)?.parse().ok()
}
