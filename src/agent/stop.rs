//! The ways in which a run ends.

use std::fmt;

use super::model::ModelError;

/// How a run ended. Only `Answered` has an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Answered(String),
    HandedOver,
    Empty,
    CutOff,
    Refused,
    /// The model wrote a call or a format that its server could not read.
    Malformed,
    /// The verifier objected twice.
    Withheld,
    TurnLimit,
    TokenLimit,
    TimeLimit,
    Interrupted,
    ModelFailed(ModelError),
}

impl Stop {
    /// Whether it ends the caller's run too, as the caller could not work around it.
    pub fn ends_all(&self) -> bool {
        matches!(
            self,
            Stop::TokenLimit | Stop::TimeLimit | Stop::Interrupted | Stop::ModelFailed(_)
        )
    }

    /// What the user was told. It is empty where the system failed to answer, and `None` where
    /// something outside the system broke the turn off.
    pub(super) fn told(&self) -> Option<&str> {
        match self {
            Stop::Answered(text) => Some(text),
            Stop::TimeLimit | Stop::Interrupted | Stop::ModelFailed(_) => None,
            _ => Some(""),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Stop::Answered(_) => "it answered",
            Stop::HandedOver => "it handed the conversation over",
            Stop::Empty => "its reply was empty",
            Stop::CutOff => "its reply, thinking included, was cut off at the limit `reply_tokens`",
            Stop::Refused => "the model refused",
            Stop::Malformed => "the model wrote a tool call or a reply that is not valid",
            Stop::Withheld => "the verifier rejected its answer twice",
            Stop::TurnLimit => "it reached the limit on turns",
            Stop::TokenLimit => "the conversation reached its limit on tokens",
            Stop::TimeLimit => "the conversation ran out of time",
            Stop::Interrupted => "it was interrupted",
            Stop::ModelFailed(error) => &error.message,
        })
    }
}
