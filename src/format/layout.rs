//! Sizes of types as C lays them out, for formats that state only the types. `None` is too large to count.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub size: u32,
    alignment: u32,
}

impl Layout {
    pub const POINTER: Self = Self {
        size: 8,
        alignment: 8,
    };

    pub fn scalar(bits: u64) -> Option<Self> {
        let size = u32::try_from(bits.div_ceil(8))
            .ok()?
            .checked_next_power_of_two()?;
        Some(Self {
            size,
            alignment: size,
        })
    }

    /// With a size that the format states.
    pub fn sized(self, size: u32) -> Self {
        Self { size, ..self }
    }

    /// Three elements take the room of four.
    pub fn vector(self, count: u64) -> Option<Self> {
        Self::scalar(count.checked_mul(8 * u64::from(self.size))?)
    }

    pub fn array(self, count: u64) -> Option<Self> {
        Some(Self {
            size: self.size.checked_mul(count.try_into().ok()?)?,
            ..self
        })
    }

    pub fn structure(members: impl Iterator<Item = Option<Self>>, is_packed: bool) -> Option<Self> {
        let mut size = 0u32;
        let mut alignment = 1;
        for member in members {
            let member = member?;
            let own = if is_packed { 1 } else { member.alignment };
            size = size
                .checked_next_multiple_of(own)?
                .checked_add(member.size)?;
            alignment = alignment.max(own);
        }
        Some(Self {
            size: size.checked_next_multiple_of(alignment)?,
            alignment,
        })
    }
}
