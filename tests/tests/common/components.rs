//! Components that several test programs include. In the library they would register in all.

use hecs::Entity;
use save_hecs::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("name")]
pub struct Name(pub String);

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("follows")]
pub struct Follows(pub Entity);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sprite(pub u32);

save_hecs::unsaved!(Sprite);
