//! A kernel's static shared memory: its own variables, and those that it reaches through calls.

use foldhash::{HashMap, HashSet};

use super::variable::Variable;
use crate::format::reader::Budget;

/// What one body needs.
#[derive(Default)]
pub(super) struct Uses<'a> {
    /// Indices in file order.
    pub variables: Vec<usize>,
    pub calls: Vec<&'a str>,
    pub calls_through_register: bool,
}

#[derive(Default)]
pub(super) struct SharedMemory<'a> {
    variables: Vec<Variable<'a>>,
    module_variables: HashMap<&'a str, usize>,
    /// A bit for each ASCII byte that a module variable's name begins with, to pass over most operands.
    first_bytes: u128,
    bodies: Vec<Uses<'a>>,
    /// Declared functions, with their body once it is seen.
    functions: HashMap<&'a str, Option<usize>>,
}

impl<'a> SharedMemory<'a> {
    pub fn add_variable(&mut self, variable: Variable<'a>) -> usize {
        self.variables.push(variable);
        self.variables.len() - 1
    }

    pub fn add_module_variable(&mut self, variable: Variable<'a>) {
        let index = self.add_variable(variable);
        self.module_variables.insert(variable.name, index);
        self.first_bytes |= 1 << (variable.name.bytes().next().unwrap_or(0) & 127);
    }

    pub fn has_module_variables(&self) -> bool {
        self.first_bytes != 0
    }

    pub fn may_name_variable(&self, first_byte: u8) -> bool {
        first_byte < 128 && self.first_bytes >> first_byte & 1 == 1
    }

    pub fn module_variable(&self, name: &str) -> Option<usize> {
        self.module_variables.get(name).copied()
    }

    pub fn declare(&mut self, function: &'a str) {
        self.functions.entry(function).or_default();
    }

    pub fn is_function(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    /// Records a body, and returns its index. A kernel has no name here, since nothing calls it.
    pub fn define(&mut self, function: Option<&'a str>, mut uses: Uses<'a>) -> usize {
        uses.variables.sort_unstable();
        uses.variables.dedup();
        uses.calls.sort_unstable();
        uses.calls.dedup();
        let index = self.bodies.len();
        self.bodies.push(uses);
        if let Some(name) = function {
            self.functions.insert(name, Some(index));
        }
        index
    }

    pub fn amounts(&self, text_len: usize) -> Amounts<'_, 'a> {
        let functions_use_any = self
            .functions
            .values()
            .flatten()
            .any(|&body| !self.bodies[body].variables.is_empty());
        Amounts {
            shared: self,
            functions_use_any,
            reached: HashMap::default(),
            budget: Budget::for_input(text_len),
        }
    }
}

pub(super) struct Amounts<'s, 'a> {
    shared: &'s SharedMemory<'a>,
    functions_use_any: bool,
    /// What each list of callees leads to. Kernels mostly call the same few functions.
    reached: HashMap<&'s [&'a str], Uses<'a>>,
    budget: Budget,
}

const TOO_TANGLED: &str =
    "the module's calls are too many to follow, so its shared memory is unknown";

impl<'s, 'a> Amounts<'s, 'a> {
    /// The bytes of a kernel's body, or why they are unknown.
    pub fn of(&mut self, body: usize) -> Result<u32, &'static str> {
        let own = &self.shared.bodies[body];
        let mut variables = own.variables.clone();
        if self.functions_use_any {
            if !self.reached.contains_key(own.calls.as_slice()) {
                self.reached.insert(&own.calls, self.follow(&own.calls)?);
            }
            let reached = &self.reached[own.calls.as_slice()];
            if own.calls_through_register || reached.calls_through_register {
                return Err(
                    "it calls through a register, so its shared memory depends on the function called",
                );
            }
            self.budget
                .spend(reached.variables.len(), "")
                .map_err(|_| TOO_TANGLED)?;
            variables.extend(&reached.variables);
            variables.sort_unstable();
            variables.dedup();
        }
        let mut end = 0;
        for index in variables {
            let place = self.shared.variables[index].placed_after(end);
            end = place
                .ok_or("a shared variable has no size that can be counted")?
                .end;
        }
        Ok(end)
    }

    fn follow(&self, calls: &[&'a str]) -> Result<Uses<'a>, &'static str> {
        let mut reached = Uses::default();
        let mut seen = HashSet::default();
        let mut waiting = calls.to_vec();
        while let Some(name) = waiting.pop() {
            let Some(&Some(body)) = self.shared.functions.get(name) else {
                continue;
            };
            if !seen.insert(body) {
                continue;
            }
            let uses = &self.shared.bodies[body];
            self.budget
                .spend(8 * (1 + uses.calls.len() + uses.variables.len()), "")
                .map_err(|_| TOO_TANGLED)?;
            reached.variables.extend(&uses.variables);
            reached.calls_through_register |= uses.calls_through_register;
            waiting.extend(&uses.calls);
        }
        reached.variables.sort_unstable();
        reached.variables.dedup();
        Ok(reached)
    }
}
