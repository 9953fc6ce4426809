//! Text and values that came from a trace or a run, and so may be a customer's.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A value that may be a customer's.
///
/// It is neither `Display` nor `Serialize`, so no report, template or stored record can hold it by accident. Only a
/// recording stores it, and only [`Private::reveal`] reads it.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Private<T> {
    value: T,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cut: Option<Cut>,
}

/// Who cut a value short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cut {
    /// A limit in the app's tracing, which the user can raise.
    ByTracing,
    /// onefold's own limit on one value.
    ByOnefold,
}

impl<T> Private<T> {
    pub fn new(value: T) -> Self {
        Private { value, cut: None }
    }

    /// The start of a value that a limit cut short.
    pub fn cut(value: T, cut: Cut) -> Self {
        Private {
            value,
            cut: Some(cut),
        }
    }

    /// The value itself. What is made from it must not reach a file that is meant for git.
    pub fn reveal(&self) -> &T {
        &self.value
    }

    /// Another value made from this one, which is as private and as whole.
    pub fn map<U>(&self, make: impl FnOnce(&T) -> U) -> Private<U> {
        Private {
            value: make(&self.value),
            cut: self.cut,
        }
    }

    pub fn is_cut(&self) -> bool {
        self.cut.is_some()
    }

    pub fn is_cut_by_tracing(&self) -> bool {
        self.cut == Some(Cut::ByTracing)
    }
}

impl From<&str> for Private<String> {
    fn from(text: &str) -> Self {
        Private::new(text.into())
    }
}

impl<T> From<T> for Private<T> {
    fn from(value: T) -> Self {
        Private::new(value)
    }
}

impl<T> fmt::Debug for Private<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("<private>")
    }
}

/// Stores an `Option<Private<String>>`, as `#[serde(with = "Private")]` stores a plain one.
pub(super) mod optional {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Private;

    #[derive(Serialize, Deserialize)]
    struct Stored(#[serde(with = "Private")] Private<String>);

    pub fn serialize<S: Serializer>(
        text: &Option<Private<String>>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        text.clone().map(Stored).serialize(out)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(
        reader: D,
    ) -> Result<Option<Private<String>>, D::Error> {
        Ok(Option::<Stored>::deserialize(reader)?.map(|stored| stored.0))
    }
}
