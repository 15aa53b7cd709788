//! The prefabs that one run of a builder has built within itself. Where one of them varies, so does
//! that builder.

use std::collections::HashMap;

use super::{Pins, Template};
use crate::codec::Name;

/// One prefab that a builder contains or extends, at any depth.
pub struct Inclusion {
    /// Its name.
    pub prefab: Name,
    /// The key of its root.
    pub root: Name,
    /// Whether it has added parts beside that.
    pub has_parts: bool,
    /// How many of [`Included::overlaid`] there were when it ended.
    pub overlays_before: usize,
}

/// All that a builder has included. It is not saved, since every load runs the builder again.
#[derive(Default)]
pub struct Included {
    /// In the order in which they ended.
    pub prefabs: Vec<Inclusion>,
    /// In order, the part and the key of each component that has taken the place of another.
    pub overlaid: Vec<(Name, &'static str)>,
}

impl Included {
    /// By part, where the builder varies because of its prefabs. `varied` says where each does.
    pub fn variation(&self, varied: &dyn Fn(&Template) -> Pins) -> Pins {
        let mut last_overlay = HashMap::new();
        for (position, (part, component)) in self.overlaid.iter().enumerate() {
            last_overlay.insert((&**part, *component), position);
        }
        let mut by_prefab: HashMap<&Name, Pins> = HashMap::new();
        let mut places = Pins::default();
        for Inclusion { prefab, root, overlays_before, .. } in &self.prefabs {
            let of_prefab = by_prefab
                .entry(prefab)
                .or_insert_with(|| varied(&Template::Prefab(prefab.clone())));
            for own_key in of_prefab.names() {
                let slash = if root.is_empty() || own_key.is_empty() { "" } else { "/" };
                let key = format!("{root}{slash}{own_key}");
                let mut of_part = of_prefab.within(own_key).clone();
                for component in of_prefab.within(own_key).names() {
                    // The outer builder has put its own in place of what was rolled.
                    let overlay = last_overlay.get(&(&*key, component));
                    if overlay.is_some_and(|position| position >= overlays_before) {
                        of_part.take_within(component);
                    }
                }
                places.add_within(&key, &of_part);
            }
        }
        places
    }
}
