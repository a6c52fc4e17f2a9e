//! What Triton writes beside a code object: how it is launched, and the stages that it was compiled through.

use super::Extent;
use crate::text;

#[derive(Debug)]
pub(crate) struct Launcher {
    /// The error says why its JSON cannot be read.
    pub config: Result<Config, String>,
    /// Each with its file's extension, from the first to the last.
    pub stages: Vec<(&'static str, Extent)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
pub(crate) struct Config {
    pub shared: u32,
    pub num_warps: u32,
    pub num_stages: Option<u32>,
}

impl std::fmt::Display for Config {
    /// "4 warps, 3 stages".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::count(self.num_warps as usize, "warp"))?;
        self.num_stages.map_or(Ok(()), |stages| {
            write!(f, ", {}", text::count(stages as usize, "stage"))
        })
    }
}
