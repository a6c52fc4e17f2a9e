//! The filter language.

use std::borrow::Cow;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::field::{Unit, UnknownField};
use super::filter::{Term, Test};
use super::pattern::PatternError;
use super::{Field, Filter, TargetPattern};
use crate::arch::gpu::{Gpu, GpuError};
use crate::name::pattern::NamePattern;
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SyntaxError {
    pub message: String,
    /// The bytes of the query that are at fault.
    pub span: Range<usize>,
}

/// What is wrong with one term.
#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error(transparent)]
    Gpu(#[from] GpuError),
    #[error(transparent)]
    Target(#[from] PatternError),
    #[error("`!=` needs a term of its own")]
    MixedInequality,
    #[error(
        "a space means \"and\", a comma \"or\" and ! \"not\"; to look for the name, quote it: \"{0}\""
    )]
    Conjunction(String),
    #[error("a regular expression ends with `/`")]
    OpenRegex,
    /// The last line of the crate's message has the cause.
    #[error("{}", .0.to_string().lines().last().unwrap_or_default().replace("error:", "bad regular expression:"))]
    Regex(#[from] regex::Error),
    #[error("`{0}` needs a value")]
    NoValue(String),
    #[error("write `gpu=NAME`")]
    GpuOperator,
    #[error("`{0}` is text: compare it with =, != or ~")]
    TextOperator(String),
    #[error("`{field}` {expected}, not `{value}`")]
    Value {
        field: String,
        expected: String,
        value: String,
    },
}

/// Not a field, since it is a question about a whole container.
pub(super) const GPU: &str = "gpu";

static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z_][A-Za-z_0-9]*) *(>=|<=|!=|==|[<>=~]) *").expect("a valid pattern")
});
static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)^(gfx([0-9*?\[][-0-9a-z*?\[\]]*)?|(sm|compute)_([0-9*?\[][-0-9*?\[\]]*[af]?\*?)?|sm\*|amdgcnspirv|spir64|air64|(acm|adl|arl|bmg|lnl|mtl|nvl|ptl|pvc)-[a-z0-9*]{1,3}|\*-?generic)(:[-+:a-z]*)?$";
    Regex::new(pattern).expect("a valid pattern")
});

/// Whether a bare word is a target rather than part of a name.
fn is_target(word: &str) -> bool {
    TARGET.is_match(word)
}

/// The term that selects a target, whatever it is called.
pub(crate) fn target_term(target: &str) -> String {
    if is_target(target) {
        target.to_owned()
    } else {
        format!("target={}", quoted(target))
    }
}

/// A value as it must be written in a filter.
pub(crate) fn quoted(value: &str) -> Cow<'_, str> {
    if value
        .chars()
        .all(|c| c.is_alphanumeric() || "_-+.:".contains(c))
    {
        value.into()
    } else {
        format!("\"{}\"", value.replace('"', "\"\"")).into()
    }
}

/// Where each term of a query lies, and whether it is a plain list of targets or GPUs. Empty if the query has an error.
pub(crate) fn term_spans(query: &str) -> Vec<(Range<usize>, bool)> {
    let mut spans = Vec::new();
    for (span, term) in terms(query).unwrap_or_default() {
        let names_targets = term
            .tests
            .iter()
            .all(|test| matches!(test, Test::Target(_) | Test::Gpu(_)));
        spans.push((span, names_targets && !term.negated));
    }
    spans
}

impl Filter {
    pub fn parse(query: &str) -> Result<Self, SyntaxError> {
        Ok(Self {
            terms: terms(query)?.into_iter().map(|(_, term)| term).collect(),
        })
    }
}

fn terms(query: &str) -> Result<Vec<(Range<usize>, Term)>, SyntaxError> {
    let mut parser = Parser { query, at: 0 };
    let mut terms = Vec::new();
    loop {
        parser.at = query.len() - parser.rest().trim_start().len();
        if parser.rest().is_empty() {
            return Ok(terms);
        }
        let start = parser.at;
        let term = parser.term()?;
        if !term.tests.is_empty() {
            terms.push((start..parser.at, term));
        }
    }
}

struct Parser<'a> {
    query: &'a str,
    at: usize,
}

/// A field's name and an operator.
type Comparison<'a> = (&'a str, &'a str);

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.query[self.at..]
    }

    fn eat(&mut self, mark: char) -> bool {
        let found = self.rest().starts_with(mark);
        self.at += usize::from(found);
        found
    }

    fn error(&self, start: usize, mistake: &Mistake) -> SyntaxError {
        SyntaxError {
            message: mistake.to_string(),
            span: start..self.at,
        }
    }

    fn term(&mut self) -> Result<Term, SyntaxError> {
        let mut term = Term {
            negated: self.eat('!'),
            tests: Vec::new(),
        };
        let mut comparison: Option<Comparison> = None;
        loop {
            let start = self.at;
            if let Some(next) = self.comparison()? {
                let was_inequality = matches!(comparison, Some((_, "!=")));
                let is_inequality = matches!(next, (_, "!="));
                if !term.tests.is_empty() && (is_inequality || was_inequality) {
                    return Err(self.error(start, &Mistake::MixedInequality));
                }
                term.negated ^= is_inequality;
                comparison = Some(next);
            }
            let test = match comparison {
                Some((name, operator)) => compare(name, operator, &self.word()?.0).map(Some),
                None if self.eat('/') => self.regex().map(Some),
                None => match self.word()? {
                    (word, _) if word.is_empty() => Ok(None),
                    (word, false)
                        if ["and", "or", "not", "&", "&&", "|", "||"]
                            .contains(&word.to_lowercase().as_str()) =>
                    {
                        Err(Mistake::Conjunction(word))
                    }
                    (word, false) if is_target(&word) => TargetPattern::parse(&word)
                        .map(Test::Target)
                        .map(Some)
                        .map_err(Mistake::from),
                    (word, _) => Ok(Some(Test::Name(NamePattern::new(&word)))),
                },
            };
            term.tests
                .extend(test.map_err(|mistake| self.error(start, &mistake))?);
            if !self.eat(',') {
                return Ok(term);
            }
            // People put a space after a comma.
            self.at = self.query.len() - self.rest().trim_start().len();
            if self.rest().is_empty() {
                return Ok(term);
            }
        }
    }

    /// Reads `field<operator>` if that is what follows. `mirror<96>` and `size<3>` are names.
    fn comparison(&mut self) -> Result<Option<Comparison<'a>>, SyntaxError> {
        let Some(found) = COMPARISON.captures(self.rest()) else {
            return Ok(None);
        };
        let (whole, [name, operator]) = found.extract();
        let value = self.rest()[whole.len()..]
            .split([' ', ','])
            .next()
            .unwrap_or_default();
        let is_known = name.eq_ignore_ascii_case(GPU) || Field::find(name).is_some();
        let is_meant =
            is_known || (name.len() > 3 && !value.is_empty() && Field::closest(name).is_some());
        if operator == "<"
            && !(is_meant
                && (value.is_empty() || value.starts_with(|c: char| c.is_ascii_digit()))
                && !value.contains('>'))
        {
            return Ok(None);
        }
        if !is_known {
            let message = UnknownField(name.to_owned()).to_string();
            return Err(SyntaxError {
                message,
                span: self.at..self.at + name.len(),
            });
        }
        self.at += whole.len();
        Ok(Some((name, operator)))
    }

    /// A quoted text, or what reaches to a space or comma outside brackets. Says whether it was quoted.
    fn word(&mut self) -> Result<(String, bool), SyntaxError> {
        let start = self.at;
        if self.eat('"') {
            let mut text = String::new();
            loop {
                let Some((piece, _)) = self.rest().split_once('"') else {
                    return Err(SyntaxError {
                        message: "this quote is not closed".to_owned(),
                        span: start..self.query.len(),
                    });
                };
                text.push_str(piece);
                self.at += piece.len() + 1;
                if !self.eat('"') {
                    return Ok((text, true));
                }
                text.push('"');
            }
        }
        let mut depth = 0usize;
        let end = self.rest().find(|c: char| {
            depth = (depth + usize::from("<(".contains(c))).saturating_sub(">)".contains(c).into());
            depth == 0 && (c == ',' || c.is_whitespace())
        });
        self.at += end.unwrap_or(self.rest().len());
        Ok((self.query[start..self.at].to_owned(), false))
    }

    fn regex(&mut self) -> Result<Test, Mistake> {
        let rest = self.rest();
        let mut slashes = rest.match_indices('/').map(|(at, _)| at);
        let end = slashes.find(|at| ends_term(&rest[at + 1..]));
        self.at += end.map_or(rest.len(), |end| end + 1);
        let pattern = &rest[..end.ok_or(Mistake::OpenRegex)?];
        Ok(Test::Regex(
            RegexBuilder::new(pattern).case_insensitive(true).build()?,
        ))
    }
}

fn ends_term(following: &str) -> bool {
    following
        .chars()
        .next()
        .is_none_or(|c| c == ',' || c.is_whitespace())
}

fn wrong_value(field: &str, value: &str, expected: &str) -> Mistake {
    Mistake::Value {
        field: field.to_owned(),
        expected: expected.to_owned(),
        value: value.to_owned(),
    }
}

fn compare(name: &str, operator: &str, value: &str) -> Result<Test, Mistake> {
    if value.is_empty() {
        return Err(Mistake::NoValue(format!("{name}{operator}")));
    }
    let orders: &[Ordering] = match operator {
        "<" => &[Less],
        "<=" => &[Less, Equal],
        ">" => &[Greater],
        ">=" => &[Greater, Equal],
        _ => &[Equal],
    };
    let is_equality = operator.ends_with('=') && orders == [Equal];
    let lower = value.to_lowercase();
    let Some(field) = Field::find(name) else {
        return if is_equality {
            Ok(Test::Gpu(Gpu::parse(value)?))
        } else {
            Err(Mistake::GpuOperator)
        };
    };

    match field.unit {
        _ if is_equality && lower == "null" => Ok(Test::Equals(field, lower)),
        _ if operator == "~" && matches!(field, Field::Name | Field::Demangled) => {
            Ok(Test::Name(NamePattern::new(value)))
        }
        _ if operator == "~" => Ok(Test::Contains(field, lower)),
        Unit::Nanoseconds => {
            let time = text::parse_duration(&lower)
                .ok_or_else(|| wrong_value(name, value, "needs a time such as 500us or 2ms"))?;
            Ok(Test::Number(field, orders, time))
        }
        Unit::Percent => match value.trim_end_matches('%').parse::<f64>() {
            Ok(percent @ 0.0..=100.0) => Ok(Test::Number(
                field,
                orders,
                (percent * 100.0).round() as u64,
            )),
            _ => Err(wrong_value(name, value, "needs a percentage such as 2.5")),
        },
        Unit::Count | Unit::Bytes => {
            let percent = if field.less_is_worse() {
                value.strip_suffix('%')
            } else {
                None
            };
            let number = text::parse_amount(percent.unwrap_or(value));
            let number = number
                .ok_or_else(|| wrong_value(name, value, "needs a number such as 128 or 48k"))?;
            Ok(Test::Number(
                if percent.is_some() {
                    Field::OccupancyPercent
                } else {
                    field
                },
                orders,
                number,
            ))
        }
        _ if !is_equality => Err(Mistake::TextOperator(name.to_owned())),
        Unit::Flag => match lower.as_str() {
            "yes" | "true" | "1" => Ok(Test::Number(field, orders, 1)),
            "no" | "false" | "0" => Ok(Test::Number(field, orders, 0)),
            _ => Err(wrong_value(name, value, "is yes or no")),
        },
        Unit::Choice(choices) if !choices.contains(&lower.as_str()) => Err(wrong_value(
            name,
            value,
            &format!("is {}", text::alternatives(choices)),
        )),
        Unit::Target if matches!(field, Field::Processor | Field::Target) => {
            Ok(Test::Target(TargetPattern::parse(value)?))
        }
        _ if field == Field::Uses => uses_test(name, value),
        Unit::Target => Ok(Test::Glob(field, TargetPattern::parse(value)?)),
        Unit::Text | Unit::Choice(_) => Ok(Test::Equals(field, lower)),
    }
}

/// `*` and `?` are wildcards. AMD's endings for an encoding may be left out, and so may PTX's last modifiers.
fn uses_test(name: &str, typed: &str) -> Result<Test, Mistake> {
    let compile = |glob: &str, endings: &str| {
        let pattern = regex::escape(glob).replace(r"\*", ".*").replace(r"\?", ".");
        regex::Regex::new(&format!("(?i)^{pattern}{endings}$"))
            .map_err(|_| wrong_value(name, typed, "is a mnemonic"))
    };
    // Every global access has `.E`, and nvdisasm prints it.
    let glob = typed.to_uppercase().replace(".E.", ".");
    let (mnemonic, modifier) = glob.split_once('.').unwrap_or((&glob, ""));
    let pattern = compile(mnemonic, "(_e32|_e64)?(_dpp|_sdwa)?")?;
    // PTX is written in lower case, and NVIDIA's machine code in upper.
    let may_match_ptx = !typed.starts_with(char::is_uppercase)
        && crate::isa::ptx::is_opcode_pattern(|opcode| pattern.is_match(opcode));
    if modifier.is_empty() {
        return Ok(Test::Uses {
            field: Field::Uses,
            pattern,
            may_match_ptx,
        });
    }
    let known = crate::isa::known_modifiers(mnemonic);
    if !may_match_ptx && known.is_empty() {
        return Err(wrong_value(
            name,
            typed,
            "takes a modifier only in PTX, and after MUFU and NVIDIA's loads and stores",
        ));
    }
    if !may_match_ptx && !known.contains(&modifier) && !modifier.contains(['*', '?']) {
        return Err(wrong_value(
            name,
            typed,
            &format!("takes {mnemonic} with {}", text::alternatives(known)),
        ));
    }
    Ok(Test::Uses {
        field: Field::Modifiers,
        pattern: compile(&glob, r"(\..*)?")?,
        may_match_ptx,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each term as its kinds of test.
    fn shape(query: &str) -> String {
        let kind = |test: &Test| {
            format!("{test:?}")
                .split('(')
                .next()
                .unwrap()
                .to_lowercase()
        };
        let term = |term: &Term| {
            format!(
                "{}{}",
                if term.negated { "!" } else { "" },
                term.tests.iter().map(kind).collect::<Vec<_>>().join("|")
            )
        };
        Filter::parse(query)
            .unwrap()
            .terms
            .iter()
            .map(term)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn terms_are_told_apart() {
        for (query, wanted) in [
            ("gfx9*,gfx11-generic regs>16", "target|target number"),
            (
                "gfx90a:xnack+ SM_90a compute_80 gfx11",
                "target target target target",
            ),
            (
                "gfx942_gemm sm_90_gemm generic \"sm_90\"",
                "name name name name",
            ),
            ("reduce<float, 256> size<3> regs<128", "name name number"),
            ("spills>0,stack>0 shared >= 48k", "number|number number"),
            ("kind!=ptx,cubin !file~blas", "!equals|equals !contains"),
            ("/a b|c,d/ gpu=\"rtx 5090\" name~sm_90", "regex gpu name"),
            ("gfx942, gfx950", "target|target"),
            ("  ! , ", ""),
        ] {
            assert_eq!(shape(query), wanted, "{query}");
        }
    }

    #[test]
    fn errors_point_at_their_place() {
        for (query, place, message) in [
            ("gemm regsiters>5", "regsiters", "did you mean `registers`"),
            ("gemm regs>many", "regs>many", "needs a number"),
            ("kind=pxt gemm", "kind=pxt", "ptx"),
            ("a /b(/", "/b(/", "unclosed group"),
            ("a \"b", "\"b", "not closed"),
            ("regs>60 and stack=0", "and", "a space means"),
            ("gfx90a:xnack", "gfx90a:xnack", "xnack+"),
        ] {
            let error = Filter::parse(query).unwrap_err();
            assert_eq!(&query[error.span], place);
            assert!(error.message.contains(message), "{}", error.message);
        }
    }
}
