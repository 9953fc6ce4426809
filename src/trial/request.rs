//! What `try` is asked to do, and how it ends.

use super::variants::NewVariant;
use crate::plan::{Project, Signature, Trial};
use crate::runner::{Options, Stop};

/// What the user asked `try` to do.
pub struct Attempt {
    pub variant: String,
    /// The variant, where it is not declared yet. It is written once nothing can refuse it.
    pub new_variant: Option<NewVariant>,
    /// The variant to compare with, in place of the last kept one.
    pub against: Option<String>,
    pub reps: Option<u64>,
    /// The most conversations that reruns may take, on both sides together.
    pub max_reruns: Option<usize>,
    /// The drop in the score that matters, in place of the configured one.
    pub margin: Option<f64>,
    pub fresh: bool,
    pub accepts_gap: bool,
    /// Nobody is there to act on a gap or on changed code, and the plan is left as it is.
    pub is_unattended: bool,
    pub signature: Signature,
    pub options: Options,
}

impl Attempt {
    pub fn new(variant: &str, signature: Signature, options: Options) -> Self {
        Attempt {
            variant: variant.into(),
            new_variant: None,
            against: None,
            reps: None,
            max_reruns: None,
            margin: None,
            fresh: false,
            accepts_gap: false,
            is_unattended: false,
            signature,
            options,
        }
    }

    /// The variant to compare with.
    pub fn against<'a>(&'a self, project: &'a Project) -> &'a str {
        self.against.as_deref().unwrap_or(project.record.current())
    }
}

pub enum Ending {
    /// The change was refused, as these chains have no task.
    Gap(Vec<String>),
    /// The runs show that the change was not made, for this reason.
    NotMade(String),
    Stopped(Stop),
    Compared(Box<Trial>),
}
