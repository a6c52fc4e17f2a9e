//! Variable declarations, and how parameters are laid out.

use std::borrow::Cow;
use std::ops::Range;

use super::lexer::{Lexer, Token};
use crate::format::model::Param;
use crate::format::reader::Result;

/// Above this, ptxas aligns an address in the constant bank, so the offset depends on the GPU.
const PORTABLE_ALIGNMENT: u64 = 16;
/// One type can stand before any number of names, and each of them copies or compares it.
const LONGEST_TYPE: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variable<'a> {
    pub name: &'a str,
    /// Without its dot.
    pub element: &'a str,
    vector: u64,
    stated_alignment: u64,
    is_array: bool,
    /// Elements of an array, or registers of a `name<N>`. `None` for `[]`, and for an overflow.
    pub count: Option<u64>,
}

impl<'a> Variable<'a> {
    /// Reads what follows the state space, up to the first name and its extents.
    pub fn parse(lexer: &mut Lexer<'a>) -> Result<Self> {
        let mut variable = Self {
            vector: 1,
            stated_alignment: 1,
            ..Self::default()
        };
        while let Token::Directive(directive) = lexer.peek()? {
            lexer.next()?;
            // After the type, qualifiers are about the memory that a pointer points to.
            let is_own = variable.element.is_empty();
            match directive {
                ".align" => {
                    let alignment = lexer.number()?.unwrap_or(u64::MAX);
                    if is_own {
                        variable.stated_alignment = alignment;
                    }
                }
                ".attribute" => skip_parentheses(lexer)?,
                ".v2" | ".v4" | ".v8" => variable.vector = directive[2..].parse().unwrap_or(1),
                _ if is_own => {
                    variable.element = &directive[1..directive.floor_char_boundary(LONGEST_TYPE)]
                }
                _ => {}
            }
        }
        variable.next_name(lexer)
    }

    /// Another variable of the same type, as in `.reg .b32 a, b<4>;`.
    pub fn next_name(self, lexer: &mut Lexer<'a>) -> Result<Self> {
        let mut variable = Self {
            name: lexer.name("a variable's name")?,
            count: Some(1),
            is_array: false,
            ..self
        };
        if lexer.eat(b'<')? {
            variable.count = lexer.number()?;
            lexer.expect(b'>')?;
        }
        while lexer.eat(b'[')? {
            let extent = if lexer.peek()? == Token::Mark(b']') {
                None
            } else {
                lexer.number()?
            };
            lexer.expect(b']')?;
            variable.is_array = true;
            variable.count = match (variable.count, extent) {
                (Some(count), Some(extent @ 1..)) => count.checked_mul(extent),
                _ => None,
            };
        }
        Ok(variable)
    }

    /// Reads a whole statement's variables, after the state space.
    pub fn parse_all(lexer: &mut Lexer<'a>, mut each: impl FnMut(Self)) -> Result<()> {
        let mut variable = Self::parse(lexer)?;
        each(variable);
        while lexer.eat(b',')? {
            variable = variable.next_name(lexer)?;
            each(variable);
        }
        if lexer.eat(b'=')? {
            lexer.skip_statement()
        } else {
            lexer.expect(b';')
        }
    }

    fn element_size(&self) -> Option<u64> {
        let size = match self.element {
            "b8" | "u8" | "s8" => 1,
            "b16" | "u16" | "s16" | "f16" => 2,
            "b32" | "u32" | "s32" | "f32" | "f16x2" => 4,
            "b64" | "u64" | "s64" | "f64" => 8,
            "b128" => 16,
            _ => return None,
        };
        Some(size * self.vector)
    }

    pub fn size(&self) -> Option<u32> {
        self.element_size()?
            .checked_mul(self.count?)?
            .try_into()
            .ok()
    }

    fn alignment(&self) -> u64 {
        self.stated_alignment.max(self.element_size().unwrap_or(1))
    }

    /// Its bytes when it follows `end`.
    pub fn placed_after(&self, end: u32) -> Option<Range<u32>> {
        let offset = end.checked_next_multiple_of(self.alignment().try_into().ok()?)?;
        Some(offset..offset.checked_add(self.size()?)?)
    }

    /// Its bytes as a parameter that follows `end`, or why they are unknown.
    fn placed_as_parameter(&self, end: u32) -> std::result::Result<Range<u32>, String> {
        let name = self.name;
        if self.size().is_none() {
            return Err(format!("parameter {name} has no size that can be counted"));
        }
        let alignment = self.alignment();
        if alignment > PORTABLE_ALIGNMENT {
            return Err(format!(
                "parameter {name} is aligned to {alignment}, so its offset depends on the GPU"
            ));
        }
        self.placed_after(end)
            .ok_or_else(|| format!("the parameters overflow at {name}"))
    }

    fn type_name(&self) -> Cow<'a, str> {
        let vector = if self.vector > 1 {
            format!("v{}.", self.vector)
        } else {
            String::new()
        };
        match (self.is_array, self.count) {
            (false, _) if vector.is_empty() => self.element.into(),
            (false, _) => format!("{vector}{}", self.element).into(),
            (true, Some(count)) => format!("{vector}{}[{count}]", self.element).into(),
            (true, None) => format!("{vector}{}[]", self.element).into(),
        }
    }
}

/// Skips a parenthesised list whose `(` comes next.
pub(super) fn skip_parentheses(lexer: &mut Lexer) -> Result<()> {
    lexer.expect(b'(')?;
    let mut depth = 1usize;
    while depth > 0 {
        match lexer.next()? {
            Token::Mark(b'(') => depth += 1,
            Token::Mark(b')') => depth -= 1,
            Token::End => return Err(lexer.unexpected(Token::End, "`)`")),
            _ => {}
        }
    }
    Ok(())
}

pub(super) struct ParamLayout<'a> {
    pub params: Vec<Param<'a>>,
    /// The end of the last parameter, or why it is unknown.
    pub bytes: std::result::Result<u32, String>,
}

impl ParamLayout<'_> {
    /// Makes room for one more parameter, and gives its offset if it has one.
    fn place(&mut self, variable: &Variable) -> Option<u32> {
        let &end = self.bytes.as_ref().ok()?;
        // A reference takes no bytes, but ptxas rounds the offset for it.
        if matches!(variable.element, "texref" | "samplerref" | "surfref") {
            self.bytes = Ok(end.checked_next_multiple_of(4).unwrap_or(end));
            return None;
        }
        match variable.placed_as_parameter(end) {
            Ok(place) => {
                self.bytes = Ok(place.end);
                Some(place.start)
            }
            Err(reason) => {
                self.bytes = Err(reason);
                None
            }
        }
    }
}

/// Whether the name is `<kernel>_param_<index>`.
fn is_numbered(name: &str, kernel: &str, index: usize) -> bool {
    let Some(rest) = name.strip_prefix(kernel) else {
        return false;
    };
    let Some(number) = rest.strip_prefix("_param_") else {
        return false;
    };
    number.parse() == Ok(index) && (number == "0" || !number.starts_with('0'))
}

pub(super) fn lay_out<'a>(kernel: &str, variables: &[Variable<'a>]) -> ParamLayout<'a> {
    let mut layout = ParamLayout {
        params: Vec::with_capacity(variables.len()),
        bytes: Ok(0),
    };
    for (index, variable) in variables.iter().enumerate() {
        let name = variable.name;
        let numbered = is_numbered(name, kernel, index);
        let offset = layout.place(variable);
        layout.params.push(Param {
            name: (!numbered).then_some(name.into()),
            numbered,
            stated_type: Some(variable.type_name()),
            offset,
            size: variable.size(),
            ..Param::default()
        });
    }
    layout
}
