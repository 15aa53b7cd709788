//! The bits of an `Entity`, and the handles that no entity ever has.

use std::any::TypeId;
use std::sync::LazyLock;

use hecs::Entity;
use save_core::codec::Handles;
use serde::Deserialize;
use serde::de::value::U64Deserializer;
use twox_hash::XxHash3_64;

use crate::Error;

/// What the codec, which cannot name `Entity`, must know to recognise one.
pub(crate) static HANDLES: LazyLock<Handles> = LazyLock::new(|| {
    // Generation 0, with an id that no message is likely to hold by chance.
    let invalid = 3_735_928_559;
    let refusal = Entity::deserialize(U64Deserializer::<Error>::new(invalid))
        .expect_err("no entity has generation 0");
    Handles {
        types: vec![TypeId::of::<Entity>(), TypeId::of::<&Entity>(), TypeId::of::<&&Entity>()],
        lowest: 1 << 32,
        invalid,
        refusal: refusal.message().to_owned(),
    }
});

// A world would need two billion entities to reach these ids.
const WAITING_IDS: u32 = 0x8000_0000;
const LOST_IDS: u32 = 0xc000_0000;

pub(crate) fn bits(entity: Entity) -> u64 {
    entity.to_bits().get()
}

/// The id and the generation in a handle's bits.
pub(crate) fn split(bits: u64) -> (u32, u32) {
    (bits as u32, (bits >> 32) as u32)
}

/// The handle with this id and generation. Generations start at 1, so 0 counts as 1.
pub(crate) fn handle(id: u32, generation: u32) -> Entity {
    Entity::from_bits(u64::from(generation.max(1)) << 32 | u64::from(id))
        .expect("the generation is not 0")
}

/// What stands in a reference until the entity called `name` exists.
///
/// It follows from the name alone, so a copy that outlives the wait can still be traced.
pub(crate) fn placeholder(name: &str) -> Entity {
    let hash = XxHash3_64::oneshot(name.as_bytes());
    handle(WAITING_IDS | hash as u32 >> 2, (hash >> 32) as u32)
}

pub(crate) fn is_placeholder(entity: Entity) -> bool {
    (WAITING_IDS..LOST_IDS).contains(&entity.id())
}

/// What a reference to the `index`th outside entity becomes if that is lost. `salt` keeps
/// the lost targets of different saves apart.
pub(crate) fn lost(index: u32, salt: u32) -> Entity {
    handle(LOST_IDS | index, salt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serde_reads_an_entity_from_its_bits() {
        let entity = handle(5, 9);
        assert_eq!((entity.id(), split(bits(entity))), (5, (5, 9)));
        assert_eq!(
            Entity::deserialize(U64Deserializer::<Error>::new(9 << 32 | 5)).unwrap(),
            entity
        );
        assert_eq!(HANDLES.lowest, bits(handle(0, 1)));
    }
}
