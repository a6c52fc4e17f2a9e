//! What Triton and AOTriton write beside a code object: how it is launched, and the stages that it was compiled through.

use super::Extent;
use std::sync::LazyLock;

use regex::Regex;

use crate::text;

#[derive(Debug)]
pub(crate) struct Launcher {
    /// The error says why its JSON cannot be read.
    pub config: Result<Config, String>,
    /// Each with its file's extension, from the first to the last.
    pub stages: Vec<(&'static str, Extent)>,
    /// How many blocks work together.
    pub ctas: u32,
    pub shape: std::sync::OnceLock<Shape>,
}

/// What tells one autotuned config from another, and only its stages have.
#[derive(Debug, Default)]
pub(crate) struct Shape {
    /// As in `64x64x32`.
    pub tile: Option<String>,
    /// Under warp specialisation, the compiler adds more to these.
    pub asked_warps: Option<u32>,
}

impl Launcher {
    pub fn shape(&self) -> &Shape {
        static DOT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:tt\.dot|group_dot) .* : [^<]*<(?:\d+x)?(\d+)x(\d+)x[a-z].* -> tensor<(?:\d+x)*(\d+)x[a-z]").expect("a valid pattern")
        });
        static WARPS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\.num-warps" = (\d+)"#).expect("a valid pattern"));
        self.shape.get_or_init(|| {
            let mut shape = Shape::default();
            for (_, extent) in self
                .stages
                .iter()
                .filter(|(name, _)| matches!(*name, "ttir" | "ttgir" | "glir"))
            {
                let Ok(bytes) = extent.open() else { continue };
                let text = bytes.text();
                shape.tile = shape.tile.or_else(|| {
                    DOT.captures(&text)
                        .map(|dot| format!("{}x{}x{}", &dot[1], &dot[3], &dot[2]))
                });
                shape.asked_warps = shape
                    .asked_warps
                    .or_else(|| WARPS.captures(&text)?[1].parse().ok());
            }
            shape
        })
    }

    /// "64x64x32, 4 warps (12 with its helpers), 3 stages, 2 CTAs".
    pub fn describe(&self) -> Option<String> {
        let config = self.config.as_ref().ok()?;
        let shape = self.shape();
        let mut parts = Vec::from_iter(shape.tile.clone());
        match (config.block, shape.asked_warps) {
            (Block::Warps(all), Some(asked)) if asked < all => {
                parts.push(format!(
                    "{} ({all} with its helpers)",
                    text::count(asked as usize, "warp")
                ));
                parts.extend(
                    config
                        .stages
                        .map(|stages| text::count(stages as usize, "stage")),
                );
            }
            _ => parts.push(config.to_string()),
        }
        if self.ctas > 1 {
            parts.push(format!("{} CTAs", self.ctas));
        }
        Some(parts.join(", "))
    }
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
