//! The spill instructions of a function, and of all that it calls.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use super::loops::Loops;
use super::program::Decoded;
use super::{Class, Dialect, Error, Flow, Function, Program};
use crate::format::model::Kernel;
use crate::name::Name;

/// More than this are not followed from one kernel.
const MOST_CALLEES: usize = 4096;

const UNRECORDED: &str = "it has no record of them, and keeps arrays on its stack";
const UNKNOWN_INSTRUCTIONS: &str = "it has unknown instructions";
const POINTER: &str = "it calls through a pointer, perhaps a function that spills";
const UNREAD_CALLEE: &str = "a function that it calls cannot be read";

#[derive(Clone, Debug, Default)]
pub(crate) struct Spills {
    /// In a cubin, this has the functions that were copied into its section.
    pub own: u32,
    /// Those that spill, the worst first.
    pub callees: Vec<CalleeSpills>,
    /// Its own and its callees'. All of a function's count if it is called from a loop.
    pub in_loops: u32,
    /// Why there may be more.
    pub doubt: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct CalleeSpills {
    pub name: Name,
    pub instructions: u32,
    pub in_loops: u32,
}

impl Spills {
    pub fn in_callees(&self) -> u32 {
        self.callees.iter().map(|callee| callee.instructions).sum()
    }
}

/// One function, without those that it calls.
#[derive(Debug, Default)]
struct Tally {
    spills: u32,
    in_loops: u32,
    calls: Vec<Call>,
    calls_pointer: bool,
    doubt: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
struct Call {
    callee: u32,
    is_in_loop: bool,
}

/// What is known of a program's functions. Many kernels call the same few.
pub(super) struct Callees {
    tallies: Mutex<HashMap<u32, Arc<Tally>>>,
    /// Symbols can claim the same bytes again and again.
    bytes_left: AtomicUsize,
    some_spills: std::sync::OnceLock<bool>,
}

impl Callees {
    pub fn new(object_size: usize) -> Self {
        Self {
            tallies: Mutex::default(),
            bytes_left: AtomicUsize::new(4 * object_size),
            some_spills: std::sync::OnceLock::new(),
        }
    }
}

impl Program {
    pub fn spills_of_kernel(&self, kernel: &Kernel) -> Result<Spills, Error> {
        let function = self.kernel(kernel)?;
        // The file's own count is then the whole, even for a processor that we cannot decode.
        if function.stated_spills.is_some()
            && self.device_functions.is_empty()
            && self.decoder().is_err()
        {
            return Ok(Spills::default());
        }
        self.spills(&function)
    }

    pub fn spills(&self, function: &Function) -> Result<Spills, Error> {
        let decoded = self.decode(function, self.code_without_padding(function))?;
        let loops = self.loops(function, &decoded.instructions);
        Ok(self.spills_in(function, &decoded, &loops))
    }

    pub(super) fn spills_in(
        &self,
        function: &Function,
        decoded: &Decoded,
        loops: &Loops,
    ) -> Spills {
        let own = self.tally(function, decoded, loops);
        let mut spills = Spills {
            own: own.spills,
            in_loops: own.in_loops,
            callees: Vec::new(),
            doubt: own.doubt,
        };
        if !function.has_stack {
            return spills;
        }
        let mut calls_pointer = own.calls_pointer;
        let reached = self.reached_from(function, &own.calls);
        if reached.len() > MOST_CALLEES {
            spills.doubt = Some(UNREAD_CALLEE);
        }
        for Call { callee, is_in_loop } in reached {
            let tally = self.callee_tally(function, callee);
            calls_pointer |= tally.calls_pointer;
            spills.doubt = spills.doubt.or(tally.doubt);
            if tally.spills > 0 {
                let in_loops = if is_in_loop {
                    tally.spills
                } else {
                    tally.in_loops
                };
                spills.in_loops += in_loops;
                spills.callees.push(CalleeSpills {
                    name: self.name_of(callee),
                    instructions: tally.spills,
                    in_loops,
                });
            }
        }
        spills
            .callees
            .sort_by_key(|callee| std::cmp::Reverse((callee.in_loops, callee.instructions)));
        if calls_pointer && self.pointer_may_spill(function) {
            spills.doubt = spills.doubt.or(Some(POINTER));
        }
        spills
    }

    /// Each function once, in the order of the program.
    fn reached_from(&self, function: &Function, calls: &[Call]) -> Vec<Call> {
        let mut reached = std::collections::BTreeMap::new();
        let mut pending = calls.to_vec();
        while let Some(Call { callee, is_in_loop }) = pending.pop()
            && reached.len() <= MOST_CALLEES
        {
            let is_itself = self.map.functions[callee as usize].place == Some(function.place);
            // One that is found in a loop later is walked a second time.
            if is_itself || reached.get(&callee) >= Some(&is_in_loop) {
                continue;
            }
            reached.insert(callee, is_in_loop);
            for call in &self.callee_tally(function, callee).calls {
                pending.push(Call {
                    callee: call.callee,
                    is_in_loop: is_in_loop || call.is_in_loop,
                });
            }
        }
        reached
            .into_iter()
            .map(|(callee, is_in_loop)| Call { callee, is_in_loop })
            .collect()
    }

    /// A pointer can lead to any function that is not some kernel's private copy.
    fn pointer_may_spill(&self, caller: &Function) -> bool {
        // Without its symbols, an AMD object does not say where its functions lie.
        if caller.dialect == Dialect::Amd && self.device_functions.is_empty() {
            return true;
        }
        *self.callees.some_spills.get_or_init(|| {
            self.device_functions.iter().any(|&index| {
                let place = self.map.functions[index as usize].place.unwrap_or(0);
                let is_private = caller.dialect == Dialect::Sass && place as u32 != 0;
                if is_private {
                    return false;
                }
                let tally = self.callee_tally(caller, index);
                tally.spills > 0 || tally.doubt.is_some()
            })
        })
    }

    fn callee_tally(&self, caller: &Function, index: u32) -> Arc<Tally> {
        let mut tallies = self
            .callees
            .tallies
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let tally = tallies.entry(index).or_insert_with(|| {
            Arc::new(match self.read_callee(caller, index) {
                Ok(tally) => tally,
                // The driver's own, such as vprintf, or another file's, which is judged there.
                Err(Error::Elsewhere) => Tally::default(),
                Err(_) => Tally {
                    doubt: Some(UNREAD_CALLEE),
                    ..Tally::default()
                },
            })
        });
        tally.clone()
    }

    fn read_callee(&self, caller: &Function, index: u32) -> Result<Tally, Error> {
        let function = self.callee(caller, index)?;
        let spent = self
            .callees
            .bytes_left
            .fetch_update(Relaxed, Relaxed, |left| {
                left.checked_sub(function.bytes.len())
            });
        if spent.is_err() {
            return Err(Error::NoCode);
        }
        let decoded = self.decode(&function, self.code_without_padding(&function))?;
        let loops = self.loops(&function, &decoded.instructions);
        Ok(self.tally(&function, &decoded, &loops))
    }

    fn tally(&self, function: &Function, decoded: &Decoded, loops: &Loops) -> Tally {
        let inner = self
            .map
            .functions_within(function.place, function.bytes.len());
        let mut tally = Tally {
            calls_pointer: decoded.calls_pointer,
            ..Tally::default()
        };
        let repeated = self.repeated(function, decoded, loops);
        let mut called_in_loops = HashSet::default();
        for (instruction, is_repeated) in decoded.instructions.iter().zip(repeated) {
            tally.spills += u32::from(instruction.is_spill);
            tally.in_loops += u32::from(instruction.is_spill && is_repeated);
            if let Flow::Call(Some(callee)) = instruction.flow
                && is_repeated
            {
                called_in_loops.insert(callee);
            }
            if instruction.may_be_spill {
                tally.doubt = Some(UNRECORDED);
            }
            // On AMD a call could hide in one. A cubin lists its calls, and its spills are known words.
            if instruction.class == Class::Unknown
                && function.dialect == Dialect::Amd
                && function.has_stack
            {
                tally.doubt = Some(UNKNOWN_INSTRUCTIONS);
            }
        }
        for &callee in decoded
            .callees
            .iter()
            .filter(|callee| !inner.contains(callee))
        {
            tally.calls.push(Call {
                callee,
                is_in_loop: called_in_loops.contains(&callee),
            });
        }
        tally
    }

    /// For each instruction: whether it lies in a loop, or in a private copy of a function that a
    /// loop calls.
    fn repeated(&self, function: &Function, decoded: &Decoded, loops: &Loops) -> Vec<bool> {
        let instructions = &decoded.instructions;
        let inner = self
            .map
            .functions_within(function.place, function.bytes.len());
        let mut repeated: Vec<bool> = (0..instructions.len())
            .map(|index| loops.depth(index) > 0)
            .collect();
        let mut pending: Vec<usize> = (0..instructions.len())
            .filter(|&index| repeated[index])
            .collect();
        let mut seen = HashSet::default();
        while let Some(index) = pending.pop() {
            if let Flow::Call(Some(callee)) = instructions[index].flow
                && inner.contains(&callee)
                && seen.insert(callee)
            {
                let own = self.instructions_of_inner(function, decoded, callee, &inner);
                repeated[own.clone()].fill(true);
                pending.extend(own);
            }
        }
        repeated
    }

    /// A private copy reaches to the next.
    fn instructions_of_inner(
        &self,
        function: &Function,
        decoded: &Decoded,
        callee: u32,
        inner: &Range<u32>,
    ) -> Range<usize> {
        let [start, end] = [callee, callee + 1].map(|index| {
            if !inner.contains(&index) {
                return decoded.instructions.len();
            }
            let place = self.map.functions[index as usize].place.unwrap_or(0);
            let offset = place.saturating_sub(function.place);
            decoded
                .instructions
                .partition_point(|each| u64::from(each.offset) < offset)
        });
        start..end
    }
}
