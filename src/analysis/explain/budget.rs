//! What a round of a loop costs, and what was looked for, in words.

use foldhash::HashMap;

use super::Explanation;
use crate::isa::Span;
use crate::text;

fn amount(span: Option<Span>, noun: &str) -> Option<String> {
    match span {
        None => Some(format!("unknown {noun}")),
        Some(Span { max: 0, .. }) => None,
        Some(Span { min, max }) if min == max => Some(format!("{} {noun}", text::grouped(max))),
        Some(Span { min, max }) => Some(format!(
            "{} to {} {noun}",
            text::grouped(min),
            text::grouped(max)
        )),
    }
}

impl Explanation {
    /// "65,536 matrix FLOPs, 0 to 4,096 global bytes", for one wave and round.
    pub fn budget(&self, id: usize) -> Option<String> {
        let budget = self.code.budgets.get(id)?;
        let amounts = [
            amount(budget.matrix_flops, "matrix FLOPs"),
            amount(budget.vector_flops, "vector FLOPs"),
            amount(budget.global_bytes, "global bytes"),
            amount(budget.shared_bytes, "shared bytes"),
        ];
        let amounts: Vec<String> = amounts.into_iter().flatten().collect();
        Some(if amounts.is_empty() {
            "no FLOPs and no bytes".to_owned()
        } else {
            amounts.join(", ")
        })
    }

    /// The mnemonics of a loop's own instructions with their counts, the commonest first.
    pub fn mnemonics(&self, id: usize) -> Vec<(&str, usize)> {
        let loops = &self.code.loops;
        let mut counts: HashMap<&str, usize> = HashMap::default();
        for index in loops.all[id]
            .span
            .clone()
            .filter(|&index| loops.innermost(index) == Some(id))
        {
            *counts
                .entry(&self.code.listing.instructions[index].mnemonic)
                .or_default() += 1;
        }
        let mut counts: Vec<(&str, usize)> = counts.into_iter().collect();
        counts.sort_by_key(|&(mnemonic, count)| (std::cmp::Reverse(count), mnemonic));
        counts
    }

    /// "304 v_accvgpr_read_b32, 64 v_mfma_f32_32x32x8_f16 and 92 others".
    pub fn commonest(&self, id: usize) -> String {
        const MOST: usize = 5;
        let counts = self.mnemonics(id);
        let named: Vec<String> = counts
            .iter()
            .take(MOST)
            .map(|(mnemonic, count)| format!("{} {mnemonic}", text::grouped(*count as u64)))
            .collect();
        match counts.iter().skip(MOST).map(|(_, count)| count).sum() {
            0 => named.join(", "),
            rest => format!("{} and {}", named.join(", "), text::count(rest, "other")),
        }
    }

    /// What to say where there is no advice.
    pub fn looked_for(&self) -> &'static str {
        match &self.code.review {
            None if self.code.is_ptx() => {
                "Spills, registers and advice come only with machine code."
            }
            None => "No rule of advice was tried on this code.",
            Some(review) if review.is_partial => {
                "No advice, but an indirect branch or an unknown instruction kept some rules from judging."
            }
            Some(_) => {
                "No advice: we looked for serial wgmma and loads, narrow loads, local arrays, CAS loops, waterfalls, bank \
                 conflicts, stray doubles, generic pointers to shared memory, and divisions in loops."
            }
        }
    }
}
