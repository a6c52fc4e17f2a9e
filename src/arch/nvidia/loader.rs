//! Which code the CUDA driver loads for a GPU.

use super::{Sm, Suffix};
use crate::arch::loader::{Fit, Form};

impl Sm {
    pub(super) fn is_jetson(self) -> bool {
        matches!(self.number, 53 | 62 | 72 | 87)
    }

    pub(in crate::arch) fn fit(self, code: Self, form: Form) -> Option<Fit> {
        let gpu = self.current_number();
        let number = code.current_number();
        let serves = match (code.suffix, form) {
            (Suffix::Exact, _) => gpu == number,
            (_, Form::Machine) if self.is_jetson() || code.is_jetson() => gpu == number,
            (_, Form::Machine) | (Suffix::Family, _) => number / 10 == gpu / 10 && gpu >= number,
            // PTX keeps the meaning of the number that it states, renamed or not.
            (Suffix::Plain, Form::Portable) => gpu >= code.number,
        };
        if serves {
            Some(Fit::new(form, u64::from(number) << 2 | code.suffix as u64))
        } else {
            None
        }
    }

    pub(in crate::arch) fn why_unfit(self, code: Option<Self>) -> &'static str {
        match code {
            Some(code) if code.suffix == Suffix::Exact => "runs on that processor alone",
            Some(code) if code.current_number() > self.current_number() => "is for newer GPUs",
            Some(code) if code.is_jetson() => "runs on that Jetson alone",
            Some(code) if self.number == 87 && code.number >= 80 => {
                "does not load on a Jetson (PyTorch's table lets it from CUDA 13.2 on), and no PTX fits"
            }
            _ if self.is_jetson() => "does not load on a Jetson, and no PTX fits",
            _ => "runs only within its generation, and no PTX fits",
        }
    }

    /// Whether two places name the same code. A cubin's header cannot say `f`.
    pub(in crate::arch) fn agrees_with(self, other: Self) -> bool {
        let is_exact = self.suffix == Suffix::Exact;
        let other_is_exact = other.suffix == Suffix::Exact;
        self.current_number() == other.current_number() && is_exact == other_is_exact
    }
}
