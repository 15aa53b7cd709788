//! Entities that the game's own code builds: prefabs, and through the same code scenes.
//!
//! A builder runs for every instance, at every load. What it gives the first is the template's
//! baseline, and `variation` notes where other runs give something else. A load goes through these:
//!
//! | file | does |
//! |---|---|
//! | `instances` | finds the instances and the baselines in the save |
//! | `rounded` | pins the changes that a migration step has hidden |
//! | `prepared` | runs their builders into a `scratch` world, which lists what they `built`, and delivers that |
//! | `survey` | finds the saved entities that a patch concerns |
//! | `rebase` | rewrites those, with `links` for their references and `mix` for their values |
//! | `stored_parts` | asks one stored scene's record which parts it has lost |
//! | `transient` | leads references to the `Transient` parts that are built anew |
//! | `former` | remembers what a component was built as that outlasts its place in the builder |
//! | `namesakes` | sees that no two of the entities that are then in the world have one name |

mod as_built;
mod awaited;
pub(crate) mod builder;
mod built;
pub(super) mod find;
mod former;
pub(crate) mod instances;
mod links;
pub(crate) mod loading;
mod lost_baselines;
mod mix;
pub(super) mod namesakes;
pub(crate) mod prepared;
pub(crate) mod rebase;
pub(crate) mod rounded;
pub(crate) mod scratch;
pub(crate) mod sharing;
pub(crate) mod spawn;
mod stored_parts;
mod survey;
pub(crate) mod templates;
mod transient;
mod variation;
pub(super) mod view;
mod whole;
