//! Copies between a stored type and the working type that it stands for.

use crate::change::{Change, Confidence, How, Verdict};
use crate::eval::compare::Outcome;
use crate::eval::coverage::Status;

/// A type in which a `Working` value is kept on disk.
pub trait Stores<Working> {
    fn store(working: &Working) -> Self;
    fn open(self) -> Working;
}

/// Declares a stored struct, and copies it field by field to and from the working struct after `for`.
///
/// A new field in the working struct stops the build here, and never a user's record. Name it under
/// `not_stored`, or store it with `#[serde(default)]`, as older lines lack it.
macro_rules! stored {
    (
        struct $name:ident for $working:path {
            $($(#[$attribute:meta])* $field:ident: $type:ty,)*
        }
        $(not_stored { $($left_out:ident),* })?
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[$attribute])* $field: $type,)*
        }

        impl $crate::plan::stored::convert::Stores<$working> for $name {
            fn store(working: &$working) -> Self {
                use $crate::plan::stored::convert::Stores;
                Self { $($field: Stores::store(&working.$field),)* }
            }

            fn open(self) -> $working {
                use $crate::plan::stored::convert::Stores;
                $working {
                    $($field: Stores::open(self.$field),)*
                    $($($left_out: Default::default(),)*)?
                }
            }
        }
    };
}
pub(super) use stored;

macro_rules! stored_as_they_are {
    ($($type:ty),*) => {$(
        impl Stores<$type> for $type {
            fn store(working: &$type) -> Self {
                working.clone()
            }

            fn open(self) -> $type {
                self
            }
        }
    )*};
}

stored_as_they_are!(bool, u32, u64, usize, f64, String);
stored_as_they_are!([f64; 2], [usize; 2], [String; 2]);
stored_as_they_are!((String, usize), (String, [String; 2]));
// These are written as the words that the manual documents.
stored_as_they_are!(Change, Confidence, How, Outcome, Status, Verdict);

impl<Working, Stored: Stores<Working>> Stores<Vec<Working>> for Vec<Stored> {
    fn store(working: &Vec<Working>) -> Self {
        working.iter().map(Stored::store).collect()
    }

    fn open(self) -> Vec<Working> {
        self.into_iter().map(Stored::open).collect()
    }
}

impl<Working, Stored: Stores<Working>> Stores<Option<Working>> for Option<Stored> {
    fn store(working: &Option<Working>) -> Self {
        working.as_ref().map(Stored::store)
    }

    fn open(self) -> Option<Working> {
        self.map(Stored::open)
    }
}
