//! A function's body: its declarations and calls. Every other instruction is skipped unread.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::lexer::{Lexer, Token};
use super::shared::{SharedMemory, Uses};
use super::variable::{self, Variable};
use crate::format::reader::Result;

#[derive(Default)]
pub(super) struct FunctionBody<'a> {
    pub uses: Uses<'a>,
    pub parameters: Vec<Variable<'a>>,
    registers: BTreeMap<&'a str, u64>,
    depth: usize,
    /// Local names that hide a shared variable of the module, each with the depth of its scope.
    hiding: Vec<(&'a str, usize)>,
    hidden: HashSet<&'a str>,
}

impl<'a> FunctionBody<'a> {
    /// Reads from after the opening brace to the one that closes it.
    pub fn parse(
        lexer: &mut Lexer<'a>,
        name: &str,
        parameters: &[Variable<'a>],
        shared: &mut SharedMemory<'a>,
        declares_parameters: bool,
    ) -> Result<Self> {
        let mut body = Self {
            depth: 1,
            ..Self::default()
        };
        for parameter in parameters.iter() {
            body.declare(parameter.name, shared);
        }
        while body.depth > 0 {
            match lexer.next()? {
                Token::Mark(b'{') => body.depth += 1,
                Token::Mark(b'}') => body.leave_scope(),
                Token::Mark(b';') => {}
                // The predicate that guards an instruction.
                Token::Mark(b'@') => {
                    lexer.eat(b'!')?;
                    lexer.next()?;
                }
                Token::Name(_) if lexer.eat(b':')? => {}
                Token::Name("call") => body.call(lexer, shared)?,
                Token::Directive(".loc" | ".file") => lexer.skip_location()?,
                Token::Directive(space @ (".reg" | ".shared" | ".local" | ".param")) => {
                    Variable::parse_all(lexer, |variable| {
                        body.variable(space, variable, shared, declares_parameters)
                    })?;
                }
                Token::Directive(".extern") if lexer.peek()? == Token::Directive(".shared") => {
                    lexer.skip_statement()?
                }
                Token::Directive(".entry" | ".visible" | ".weak") | Token::End => {
                    let name = crate::text::clip(name, 200);
                    return Err(lexer.error(format_args!(
                        "the body of {name} has {} open",
                        crate::text::count(body.depth, "brace")
                    )));
                }
                _ if shared.has_module_variables() => body.instruction(lexer, shared)?,
                _ => lexer.skip_statement()?,
            }
        }
        Ok(body)
    }

    fn variable(
        &mut self,
        space: &str,
        variable: Variable<'a>,
        shared: &mut SharedMemory<'a>,
        declares_parameters: bool,
    ) {
        self.declare(variable.name, shared);
        match space {
            ".reg" => {
                let count = self.registers.entry(variable.element).or_default();
                *count = count.saturating_add(variable.count.unwrap_or(0));
            }
            ".shared" => self.uses.variables.push(shared.add_variable(variable)),
            ".param" if declares_parameters => self.parameters.push(variable),
            _ => {}
        }
    }

    fn declare(&mut self, name: &'a str, shared: &SharedMemory) {
        if shared.module_variable(name).is_some() && self.hidden.insert(name) {
            self.hiding.push((name, self.depth));
        }
    }

    fn leave_scope(&mut self) {
        while let Some((name, _)) = self.hiding.pop_if(|(_, depth)| *depth == self.depth) {
            self.hidden.remove(name);
        }
        self.depth -= 1;
    }

    /// Notes the module's shared variables among an instruction's operands.
    fn instruction(&mut self, lexer: &mut Lexer<'a>, shared: &SharedMemory) -> Result<()> {
        let mut operands = *lexer;
        lexer.skip_statement()?;
        while let Some(name) =
            operands.next_name_before(lexer.position(), |first| shared.may_name_variable(first))
        {
            if let Some(variable) = shared.module_variable(name)
                && !self.hidden.contains(name)
            {
                self.uses.variables.push(variable);
            }
        }
        Ok(())
    }

    /// `call.uni (result), callee, (arguments);`
    fn call(&mut self, lexer: &mut Lexer<'a>, shared: &SharedMemory) -> Result<()> {
        while let Token::Directive(_) = lexer.peek()? {
            lexer.next()?;
        }
        if lexer.peek()? == Token::Mark(b'(') {
            variable::skip_parentheses(lexer)?;
            lexer.eat(b',')?;
        }
        match lexer.peek()? {
            Token::Name(callee) if shared.is_function(callee) => self.uses.calls.push(callee),
            _ => self.uses.calls_through_register = true,
        }
        lexer.skip_statement()
    }

    pub fn register_summary(&self) -> String {
        self.registers
            .iter()
            .map(|(element, count)| format!("{element} {count}"))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
