//! The builders of a registry, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use save_core::baseline::Template;

use super::builder::Builder;
use super::loading::Builders;
use super::namesakes;
use crate::levels::data_section;
use crate::levels::marks::not_registered;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result, extension};

/// Registers a prefab: a name, and a `fn(&mut Builder) -> Result<()>` that builds it.
///
/// A name that ends in `*` stands for every name that starts with the rest.
/// See [`Levels`](crate::Levels) for an example.
#[macro_export]
macro_rules! prefab {
    ($name:literal, $build:expr $(,)?) => {
        $crate::__submit! {
            $name, $crate::__private::Declaration($name, |registry| registry.add_prefab($name, $build))
        }
    };
}

/// Registers a scene: a name, and a `fn(&mut Builder) -> Result<()>` that builds it as authored.
///
/// A name that ends in `*`, such as `"chunk/*"`, stands for every name that starts with the
/// rest. See [`Levels`](crate::Levels) for an example.
#[macro_export]
macro_rules! scene {
    ($name:literal, $build:expr $(,)?) => {
        $crate::__submit! {
            $name, $crate::__private::Declaration($name, |registry| registry.add_scene($name, $build))
        }
    };
}

pub(crate) type Build = Arc<dyn Fn(&mut Builder<'_>) -> Result<()> + Send + Sync>;

#[derive(Clone, Default)]
struct Templates {
    exact: BTreeMap<Template, Build>,
    /// Those whose name ends in `*`.
    families: BTreeMap<Template, Build>,
}

impl Templates {
    fn add(&mut self, template: Template, build: Build) -> Result<()> {
        let is_family = template.name().ends_with('*');
        let builds = if is_family { &mut self.families } else { &mut self.exact };
        if builds.contains_key(&template) {
            let message = format!("the {template} is registered twice");
            return Err(Error::new(ErrorKind::Registry, message));
        }
        builds.insert(template, build);
        Ok(())
    }

    /// The builder with that name, or else that of the narrowest family.
    fn get(&self, template: &Template) -> Option<&Build> {
        let is_scene = |template: &Template| matches!(template, Template::Scene(_));
        let includes = |(family, _): &(&Template, _)| {
            let start = &family.name()[..family.name().len() - 1];
            is_scene(family) == is_scene(template) && template.name().starts_with(start)
        };
        let family = || {
            let families = self.families.iter().filter(includes);
            families.max_by_key(|(family, _)| family.name().len()).map(|(_, build)| build)
        };
        self.exact.get(template).or_else(family)
    }
}

/// The builder that `registry` has for `template`.
pub(crate) fn builder_of<'r>(registry: &'r Registry, template: &Template) -> Result<&'r Build> {
    let found = registry.features().get::<Templates>().and_then(|all| all.get(template));
    // The family "*" would else have a scene whose record takes the place of another's data.
    let found = found.filter(|_| !data_section::is_data(template.name()));
    found.ok_or_else(|| not_registered(template))
}

fn add_builder(registry: &mut Registry, template: Template, build: Build) -> Result<()> {
    extension::install(registry, &Builders);
    namesakes::install(registry);
    registry.features_mut().get_mut::<Templates>().add(template, build)
}

impl Registry {
    /// Does what [`prefab!`](crate::prefab) does, for this registry and with any closure.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if the name is taken.
    pub fn add_prefab(
        &mut self,
        name: &str,
        build: impl Fn(&mut Builder<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        add_builder(self, Template::Prefab(name.into()), Arc::new(build))
    }

    /// Does what [`scene!`](crate::scene) does, for this registry and with any closure.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if the name is taken.
    pub fn add_scene(
        &mut self,
        name: &str,
        build: impl Fn(&mut Builder<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        add_builder(self, Template::Scene(name.into()), Arc::new(build))
    }
}
