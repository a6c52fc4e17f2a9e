//! The attribute runs of `.nv.info` and `.nv.compat`.

use crate::format::reader::{Error, Reader, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Id(u8);

impl Id {
    pub const MAX_THREADS: Self = Self(0x05);
    pub const EXTERNS: Self = Self(0x0f);
    pub const REQUIRED_THREADS: Self = Self(0x10);
    /// Callees included. The function's own frame and its "max stack" are other attributes.
    pub const STACK: Self = Self(0x12);
    pub const PARAM: Self = Self(0x17);
    pub const PARAM_BYTES: Self = Self(0x19);
    pub const REGISTER_CAP: Self = Self(0x1b);
    pub const REGISTERS: Self = Self(0x2f);
    pub const CLUSTER: Self = Self(0x3d);
    pub const EXPLICIT_CLUSTER: Self = Self(0x3e);
    pub const MAX_CLUSTER_BLOCKS: Self = Self(0x3f);
    /// Replaces `PARAM` in blocks over 4 KB.
    pub const LARGE_PARAM: Self = Self(0x45);
    pub const VIRTUAL_RESOURCES: Self = Self(0x4a);
    pub const BARRIERS: Self = Self(0x4c);
    pub const ANNOTATIONS: Self = Self(0x55);
    pub const GRID_COUNTS_CLUSTERS: Self = Self(0x5b);
    /// In `.nv.compat`, which has its own numbering: the target has the suffix `a`.
    pub const COMPAT_EXACT: Self = Self(0x09);
}

#[derive(Clone, Copy)]
pub(super) struct Attribute<'a> {
    pub id: Id,
    pub value: u32,
    payload: &'a [u8],
}

impl<'a> Attribute<'a> {
    pub fn payload(&self) -> Reader<'a> {
        Reader::new(self.payload)
    }
}

/// Yields one error, then ends, if the run is damaged.
pub(super) fn of(data: &[u8]) -> impl Iterator<Item = Result<Attribute<'_>>> {
    let mut run = Reader::new(data);
    std::iter::from_fn(move || {
        if run.left() == 0 {
            return None;
        }
        let attribute = next(&mut run);
        if attribute.is_err() {
            run = Reader::new(&[]);
        }
        Some(attribute)
    })
}

/// Where an attribute keeps its value.
mod format {
    pub const NO_VALUE: u8 = 1;
    pub const BYTE: u8 = 2;
    pub const WORD: u8 = 3;
    pub const PAYLOAD: u8 = 4;
}

fn next<'a>(run: &mut Reader<'a>) -> Result<Attribute<'a>> {
    let offset = run.position();
    let [format, id, low, high] = run.array("attribute")?;
    let word = u16::from_le_bytes([low, high]);
    let (value, payload) = match format {
        format::NO_VALUE => (0, &[][..]),
        format::BYTE => (low.into(), &[][..]),
        format::WORD => (word.into(), &[][..]),
        format::PAYLOAD => (0, run.take(word.into(), "attribute payload")?),
        _ => {
            return Err(Error::Invalid {
                field: "attribute format",
                offset,
                value: format.into(),
            });
        }
    };
    Ok(Attribute {
        id: Id(id),
        value,
        payload,
    })
}
