//! Room for the data of features, in types that must not know those features.

use std::any::Any;
use std::sync::Arc;

/// At most one value of each type. A clone shares the values until one is changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct TypeMap(Vec<Arc<dyn Any + Send + Sync>>);

impl TypeMap {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }

    /// The value of type `T`, which is its default if there was none.
    pub(crate) fn get_mut<T: Any + Clone + Default + Send + Sync>(&mut self) -> &mut T {
        let value = self.take::<T>();
        self.insert(value);
        let last = self.0.last_mut().and_then(Arc::get_mut);
        last.and_then(|value| value.downcast_mut()).expect("it has just been inserted")
    }

    /// Removes the value of type `T` and returns it, or else returns the default.
    pub(crate) fn take<T: Any + Clone + Default + Send + Sync>(&mut self) -> T {
        let position = self.0.iter().position(|value| value.is::<T>());
        let value = position.and_then(|position| self.0.remove(position).downcast().ok());
        value.map_or_else(T::default, Arc::unwrap_or_clone)
    }

    pub(crate) fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.0.retain(|old| !old.is::<T>());
        self.0.push(Arc::new(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_keeps_its_values_when_the_original_changes() {
        let mut map = TypeMap::default();
        *map.get_mut::<u8>() += 1;
        map.insert("text");
        let clone = map.clone();
        *map.get_mut::<u8>() += 1;
        assert_eq!(map.take::<&str>(), "text");
        assert_eq!((map.get::<u8>(), map.get::<&str>()), (Some(&2), None));
        assert_eq!((clone.get::<u8>(), clone.get::<&str>()), (Some(&1), Some(&"text")));
    }
}
