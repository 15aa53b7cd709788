//! Saved types that are more than one value on one entity.
//!
//! Each file is one feature: a public trait or option, a [`TypeFeature`] that holds the functions of
//! one such type without naming it, and an [`Extension`](crate::extension::Extension) that the
//! type installs when it is registered. Relations and shared data are saved as columns that no live
//! component has. A restore loads those as helper components, and once their targets are in the
//! world the feature turns them into what they stand for.
//!
//! [`TypeFeature`]: crate::registry::registration::TypeFeature

pub(crate) mod form;
pub(crate) mod relation;
mod saved_families;
pub(crate) mod shared;
pub(crate) mod shared_check;
pub(crate) mod sibling_places;
pub(crate) mod system;
