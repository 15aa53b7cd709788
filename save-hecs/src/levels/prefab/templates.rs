//! The builders of a registry, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use save_core::baseline::Template;

use super::builder::Builder;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result};

/// Registers a prefab: a name, and a `fn(&mut Builder) -> Result<()>` that builds it.
///
/// A name that ends in `*` stands for every name that starts with the rest.
/// See [`Levels`](crate::Levels) for an example.
#[macro_export]
macro_rules! prefab {
    ($name:literal, $build:expr $(,)?) => {
        $crate::__submit! {
            $name, $crate::__private::Declared { is_scene: false, name: $name, build: $build }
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
            $name, $crate::__private::Declared { is_scene: true, name: $name, build: $build }
        }
    };
}

/// The entry of [`prefab!`] and [`scene!`].
#[allow(missing_docs, reason = "only the macros name the fields")]
pub struct Declared {
    pub is_scene: bool,
    pub name: &'static str,
    pub build: fn(&mut Builder<'_>) -> Result<()>,
}

inventory::collect!(Declared);

pub(crate) type Build = Arc<dyn Fn(&mut Builder<'_>) -> Result<()> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Templates {
    exact: BTreeMap<Template, Build>,
    /// Those whose name ends in `*`.
    families: BTreeMap<Template, Build>,
}

impl Templates {
    /// Those that the macros have declared.
    pub(crate) fn declared() -> Result<Self> {
        let mut templates = Self::default();
        for Declared { is_scene, name, build } in inventory::iter::<Declared> {
            let kind = if *is_scene { Template::Scene } else { Template::Prefab };
            templates.add(kind((*name).into()), Arc::new(*build))?;
        }
        Ok(templates)
    }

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
    pub(crate) fn get(&self, template: &Template) -> Result<&Build> {
        let is_scene = |template: &Template| matches!(template, Template::Scene(_));
        let includes = |(family, _): &(&Template, _)| {
            let start = &family.name()[..family.name().len() - 1];
            is_scene(family) == is_scene(template) && template.name().starts_with(start)
        };
        let family = || {
            let families = self.families.iter().filter(includes);
            families.max_by_key(|(family, _)| family.name().len()).map(|(_, build)| build)
        };
        self.exact.get(template).or_else(family).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format_args!("the {template} is not registered"))
        })
    }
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
        self.templates_mut().add(Template::Prefab(name.into()), Arc::new(build))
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
        self.templates_mut().add(Template::Scene(name.into()), Arc::new(build))
    }
}
