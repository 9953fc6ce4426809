//! The lazily parsed values that every source yields.

pub mod json;
pub mod node;
mod python_repr;
mod string_end;
mod tree;
