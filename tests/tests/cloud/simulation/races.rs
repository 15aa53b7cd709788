//! Orders of events that random histories reach too seldom.

use std::sync::Arc;

use fastrand::Rng;
use save_hecs::cloud::Cloud;
use save_hecs::store::{AsyncSlots, SlotOptions};

use super::device::{advance, finish};
use super::faults::{Disk, Network};
use crate::support::snapshot;

#[test]
fn a_save_that_is_deleted_as_it_arrives_stays_deleted() {
    let rng = &mut Rng::with_seed(0);
    let network = Network::new(rng);
    let [(here, cloud), (there, other_cloud)] = [(); 2].map(|()| {
        let slots = AsyncSlots::new(Arc::new(Disk::new(rng)), SlotOptions::default());
        (slots, Cloud::new(network.clone()))
    });
    finish(here.save("slot", &snapshot("first")));
    finish(here.delete("slot"));
    finish(cloud.sync_async(&here));
    finish(other_cloud.sync_async(&there));
    finish(there.save("slot", &snapshot("second")));
    finish(other_cloud.sync_async(&there));

    // The sync has yet to clear away the record of the first deletion.
    let mut sync = Box::pin(cloud.sync_async(&here));
    while finish(here.info("slot")).is_none() {
        assert!(advance(&mut sync, 1).is_none());
    }
    finish(here.delete("slot"));
    finish(sync);

    for (slots, cloud) in [(&here, &cloud), (&there, &other_cloud)] {
        finish(cloud.sync_async(slots));
        assert!(finish(slots.list()).is_empty());
    }
}
