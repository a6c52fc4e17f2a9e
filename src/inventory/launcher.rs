//! What Triton and AOTriton write beside a code object: how it is launched, and the stages that it was compiled through.

use super::Extent;
use crate::text;

#[derive(Debug)]
pub(crate) struct Launcher {
    /// The error says why its JSON cannot be read.
    pub config: Result<Config, String>,
    /// Each with its file's extension, from the first to the last.
    pub stages: Vec<(&'static str, Extent)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Config {
    pub shared: u32,
    pub block: Block,
    pub stages: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Block {
    Warps(u32),
    Threads(u32),
}

impl Config {
    pub fn threads(self, wavefront: u32) -> Option<u32> {
        let threads = match self.block {
            Block::Warps(warps) => warps.checked_mul(wavefront)?,
            Block::Threads(threads) => threads,
        };
        (threads > 0).then_some(threads)
    }
}

impl std::fmt::Display for Config {
    /// "4 warps, 3 stages".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&match self.block {
            Block::Warps(warps) => text::count(warps as usize, "warp"),
            Block::Threads(threads) => text::count(threads as usize, "thread"),
        })?;
        self.stages.map_or(Ok(()), |stages| {
            write!(f, ", {}", text::count(stages as usize, "stage"))
        })
    }
}
