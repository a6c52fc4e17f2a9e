//! Which code the HIP runtime loads for a GPU.

use super::{Gfx, SPIRV};
use crate::arch::Target;
use crate::arch::loader::{Fit, Form};

impl Gfx {
    pub(in crate::arch) fn fit(self, gpu: &Target, code: &Target, form: Form) -> Option<Fit> {
        let closeness = match form {
            Form::Portable if code.processor_name() == SPIRV => 0,
            Form::Machine if code.processor_name() == gpu.processor_name() => 2,
            Form::Machine if Some(code.processor_name()) == self.spec?.generic => 1,
            Form::Machine | Form::Portable => return None,
        };
        if code.features.compatible(gpu.features) {
            Some(Fit::new(form, closeness))
        } else {
            None
        }
    }

    /// LLVM gives more processors a generic one than the HIP runtime's table does.
    pub(in crate::arch) fn is_mapped_by_runtime(self) -> bool {
        match (self.major, self.minor) {
            (..=10, _) | (11 | 12, Some(0)) => true,
            (11, Some(5)) => self.stepping <= Some(3),
            (12, Some(5)) => self.stepping == Some(0),
            _ => false,
        }
    }

    pub(in crate::arch) fn why_unfit(gpu: &Target, code: &Target) -> &'static str {
        if !code.features.compatible(gpu.features) {
            "needs other xnack or sramecc settings"
        } else if code.gfx().is_some_and(Self::is_generic) {
            "does not cover this processor"
        } else {
            "runs on that processor alone"
        }
    }
}
