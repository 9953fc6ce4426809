//! A store that keeps each distinct item once.

use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Index;

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Distinct items, in the order in which they first came. Equal items get the same [`Id`].
#[derive(Clone)]
pub struct Pool<T>(IndexSet<T, foldhash::fast::RandomState>);

/// The place of an item in its recording's pool.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Id<T> {
    index: u32,
    #[serde(skip)]
    item: PhantomData<fn() -> T>,
}

impl<T: Hash + Eq> Pool<T> {
    pub fn add(&mut self, item: T) -> Id<T> {
        Id::at(self.0.insert_full(item).0)
    }

    /// As `add`, but it copies the item only if it is new.
    pub fn add_copy(&mut self, item: &T) -> Id<T>
    where
        T: Clone,
    {
        match self.0.get_index_of(item) {
            Some(index) => Id::at(index),
            None => self.add(item.clone()),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Pool(IndexSet::default())
    }
}

impl<T> Index<Id<T>> for Pool<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.0[id.index as usize]
    }
}

impl<T> fmt::Debug for Pool<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "<{} items>", self.0.len())
    }
}

impl<T: Serialize> Serialize for Pool<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(&self.0)
    }
}

impl<'a, T: Deserialize<'a> + Hash + Eq> Deserialize<'a> for Pool<T> {
    fn deserialize<D: Deserializer<'a>>(reader: D) -> Result<Self, D::Error> {
        Ok(Pool(Vec::deserialize(reader)?.into_iter().collect()))
    }
}

impl<T> Id<T> {
    fn at(index: usize) -> Self {
        Id {
            index: index as u32,
            item: PhantomData,
        }
    }
}

// Derived versions of these would ask the same of `T`.
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<T> Eq for Id<T> {}

impl<T> Hash for Id<T> {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.index.hash(hasher);
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "#{}", self.index)
    }
}
