//! What each member takes of a solid archive, whose stream does not say.
//!
//! Code that is compressed already shrinks no further, and the rest to a fraction. So samples of each member are
//! compressed, and the stream's bytes shared out by the result.

use rayon::prelude::*;

use super::tree::{Body, Member};

const WINDOW: usize = 64 << 10;
const MOST_WINDOWS: usize = 48;

/// Changes the members' shares so that their stored bytes add up as before.
pub(super) fn weigh(members: &mut [Member]) {
    let measured: Vec<(f64, f64)> = members
        .par_iter()
        .map(|member| measure(member).unwrap_or((0.0, 1.0)))
        .collect();
    let plain: f64 = measured.iter().map(|(size, _)| size).sum();
    let packed: f64 = measured.iter().map(|(size, ratio)| size * ratio).sum();
    if packed == 0.0 {
        return;
    }
    for (member, (_, ratio)) in members.iter_mut().zip(measured) {
        member.share = Some(member.share.unwrap_or(1.0) * ratio * plain / packed);
    }
}

/// Its size, and what is left of each byte once it is compressed.
fn measure(member: &Member) -> Option<(f64, f64)> {
    let Body::Stored { extent, .. } = &member.body else {
        return None;
    };
    let bytes = extent.open().ok()?;
    let step = bytes.len().div_ceil(WINDOW).div_ceil(MOST_WINDOWS).max(1);
    let mut plain = 0;
    let mut packed = 0;
    for window in bytes.chunks(WINDOW).step_by(step) {
        plain += window.len();
        packed += zstd::bulk::compress(window, 1)
            .ok()?
            .len()
            .min(window.len());
    }
    bytes.release();
    Some((bytes.len() as f64, packed as f64 / plain.max(1) as f64))
}
