//! What one round of a loop costs one wave, as the least and the most over the ways round it.

use super::code::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Span {
    pub min: u64,
    pub max: u64,
}

/// Without the loops within it. `None` where an instruction keeps its amount in a descriptor, or is unknown.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub(crate) struct Budget {
    pub matrix_flops: Option<Span>,
    pub vector_flops: Option<Span>,
    pub global_bytes: Option<Span>,
    pub shared_bytes: Option<Span>,
}

type Spans = [Option<Span>; 4];
const NOTHING: Spans = [Some(Span { min: 0, max: 0 }); 4];

fn combined(a: Spans, b: Spans, join: fn(Span, Span) -> Span) -> Spans {
    std::array::from_fn(|place| Some(join(a[place]?, b[place]?)))
}

fn sum(a: Span, b: Span) -> Span {
    Span {
        min: a.min + b.min,
        max: a.max + b.max,
    }
}

fn either(a: Span, b: Span) -> Span {
    Span {
        min: a.min.min(b.min),
        max: a.max.max(b.max),
    }
}

/// Deeper loops than this would make the work quadratic, and get no budget.
const DEEPEST: u32 = 16;

impl Code<'_> {
    /// For each loop.
    pub fn budgets(&self) -> Vec<Budget> {
        let ids = 0..self.loops.all.len();
        ids.map(|id| self.budget(id).unwrap_or_default()).collect()
    }

    fn budget(&self, id: usize) -> Option<Budget> {
        let own = &self.loops.all[id];
        if own.depth > DEEPEST {
            return None;
        }
        let head = self.graph.block_of(own.head);
        let order = self.blocks_in_order(id, head);
        let places: foldhash::HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let mut before: Vec<Option<Spans>> = vec![None; order.len()];
        before[0] = Some(NOTHING);
        let mut round: Option<Spans> = None;
        for (place, &block) in order.iter().enumerate() {
            let after = combined(before[place]?, self.block_cost(id, block), sum);
            for next in &self.graph.successors[block] {
                let slot = match places.get(next) {
                    Some(0) => &mut round,
                    Some(&later) if later > place => &mut before[later],
                    _ => continue,
                };
                *slot = Some(slot.map_or(after, |other| combined(other, after, either)));
            }
        }
        let [matrix_flops, vector_flops, global_bytes, shared_bytes] = round?;
        Some(Budget {
            matrix_flops,
            vector_flops,
            global_bytes,
            shared_bytes,
        })
    }

    /// Each before those that it leads to, the ways back aside.
    fn blocks_in_order(&self, id: usize, head: usize) -> Vec<usize> {
        let mut order = Vec::new();
        let mut seen = foldhash::HashSet::default();
        let mut stack = vec![(head, false)];
        while let Some((block, is_leaving)) = stack.pop() {
            if is_leaving {
                order.push(block);
            } else if self
                .loops
                .around(self.graph.instructions(block).start)
                .take(2 * DEEPEST as usize)
                .any(|other| other == id)
                && seen.insert(block)
            {
                stack.push((block, true));
                stack.extend(
                    self.graph.successors[block]
                        .iter()
                        .map(|&next| (next, false)),
                );
            }
        }
        order.reverse();
        order
    }

    fn block_cost(&self, id: usize, block: usize) -> Spans {
        let mut total = NOTHING;
        for index in self
            .graph
            .instructions(block)
            .filter(|&index| self.loops.innermost(index) == Some(id))
        {
            let cost = self.cost(index);
            let spans = cost.amounts.map(|amount| {
                amount.map(|max| Span {
                    min: if cost.is_guarded { 0 } else { max },
                    max,
                })
            });
            total = combined(total, spans, sum);
        }
        total
    }
}
