//! Carries out the answer to a dispute, and settles what leaves nothing to choose.

use super::Keep;
use super::device::{COPY_SUFFIX, Device, Taking};
use super::dispute::{Dispute, Side};
use super::pair::{Pair, Relation, share_history};
use super::questions::Answer;
use crate::Result;
use crate::slots::Loser;

/// Settles a slot whose sides went apart without a choice for the player: two deletions, a
/// deletion that was not aimed at the other side's save, or one save under two revisions.
///
/// Returns false if it has to wait until the cloud has had this device's deletion, which
/// `has_published` says that an earlier round has seen to.
pub(super) async fn obvious(
    device: &mut Device<'_>,
    pair: &mut Pair,
    has_published: bool,
) -> Result<bool> {
    let mut is_done = true;
    while let Relation::Apart(ours, theirs) = pair.relation() {
        // A deletion says nothing about a save that shares no history with it, or that came after
        // the end of its playthrough.
        let deletion = if ours.is_deleted() { ours.lineage() } else { theirs.lineage() };
        let has_ended = device.ended.contains(&deletion.playthrough);
        let is_void = has_ended || !share_history(ours.lineage(), theirs.lineage());
        let is_only_here = !pair.is_published() && device.replica.is_own(ours.revision());
        let theirs = theirs.clone();
        match (ours.is_deleted(), theirs.file.is_none()) {
            (true, false) if !is_void => break,
            (true, false) if has_ended || has_published || pair.is_published() => {
                device.take(pair, theirs, Taking::default()).await?;
            }
            // Their save will wipe out our record, and other devices may still hold what it deleted.
            (true, false) => {
                pair.ignore(theirs.lineage().revision);
                is_done = false;
            }
            (false, true) if !is_void => break,
            // A new revision would be at odds with a device that is playing on from this
            // one, so the deletion stays in the cloud until the slot's next save.
            (false, true) if !is_only_here => pair.ignore(theirs.lineage().revision),
            (_, true) => device.renew(pair, Some(theirs.lineage()), None).await?,
            (false, false) if device.is_same_save(pair, &theirs).await? => {
                // The other device may have given its revision an order, to make it the newest.
                let is_raised =
                    pair.save().is_some_and(|ours| ours.meta.rank() < theirs.meta.rank());
                let order =
                    (is_raised && theirs.lineage().is_played()).then(|| theirs.lineage().order);
                device.renew(pair, Some(theirs.lineage()), order).await?;
            }
            (false, false) => break,
        }
    }
    Ok(is_done)
}

/// Installs each revision that came from this device's, and tells whether there was one.
pub(super) async fn take_ahead(device: &mut Device<'_>, pairs: &mut [Pair]) -> Result<bool> {
    let mut has_taken = false;
    for pair in pairs {
        if let Relation::Ahead(theirs) = pair.relation() {
            let taken = device.take(pair, theirs.clone(), Taking::default()).await;
            taken.map_err(|error| error.in_slot(&pair.slot))?;
            has_taken = true;
        }
    }
    Ok(has_taken)
}

/// Carries out `answer`, and returns the slot that holds the winner.
///
/// The winner comes first, and becomes the newest save in the same write. After a crash the
/// player may be asked again about the other slots, but Continue never loads the loser.
pub(super) async fn dispute(
    device: &mut Device<'_>,
    pairs: &mut [Pair],
    dispute: &Dispute,
    answer: Answer,
) -> Result<String> {
    let local = dispute.local.as_ref();
    let cloud = dispute.cloud.as_ref();
    let (winner, defeated) = match answer.keep {
        Keep::Cloud => (cloud, local),
        Keep::Both if local.is_none() => (cloud, local),
        Keep::Local | Keep::Both => (local, cloud),
    };
    let loser = match (winner, defeated) {
        (Some(_), Some(ours)) if answer.keep == Keep::Cloud => {
            Loser::Playthrough(ours.lineage().playthrough)
        }
        (Some(_), Some(theirs)) => Loser::Save(theirs.lineage().revision),
        _ => Loser::Nobody,
    };
    let playthrough = local.or(cloud).map(|side| side.lineage().playthrough).unwrap_or_default();
    let claim = device.claim(loser, playthrough)?;

    if let (Keep::Both, Some(_), Some(cloud)) = (answer.keep, local, cloud) {
        device.copy_beside(&cloud.slot, &cloud.file(device).await?).await?;
    }
    if let Some(winner) = winner {
        let last = last_of_line(device, winner, defeated, answer.keep);
        // A policy that keeps two unrelated games has not chosen between them.
        let must_lead = answer.is_by_player || (dispute.is_related && leads(device, defeated));
        let order = if must_lead { order_to_lead(device, pairs, &last) } else { None };
        match pairs.iter_mut().find(|pair| pair.slot == last.slot) {
            Some(pair) => {
                // The cloud's side may be a save that had arrived before, and is here now.
                let keep = if last.download.is_some() { Keep::Cloud } else { Keep::Local };
                settle_slot(device, pair, keep, order).await?;
            }
            None => {
                if let Some(order) = order {
                    device.reorder(&last.slot, order).await?;
                }
            }
        }
        // The game hears of it only after the other slots, so that it finds them as they will stay.
        let rest = settle_slots(device, pairs, answer.keep, Some(&last.slot)).await;
        let now = device.local(&last.slot).map_or(last.lineage().revision, |it| it.revision());
        claim.carry_out(&last.slot, [last.lineage().revision, now]);
        rest?;
    } else {
        settle_slots(device, pairs, answer.keep, None).await?;
    }

    let is_played = device.replica.playthrough() == Some(playthrough);
    if answer.keep != Keep::Cloud && is_played && dispute.is_related {
        // The running game has won, and may now save over the other device's line.
        // What a second copy of the game has saved here was no part of the question.
        for (slot, save) in device.saves_of(playthrough) {
            if device.replica.is_unseen(slot, save.lineage()) {
                device.replica.accept(save.revision());
            }
        }
    }
    Ok(winner.map_or(&dispute.slot, |side| &side.slot).clone())
}

/// Settles each slot once, but for the one that is `done`. A third save in a slot was not shown,
/// and is a question of its own.
async fn settle_slots(
    device: &mut Device<'_>,
    pairs: &mut [Pair],
    keep: Keep,
    done: Option<&str>,
) -> Result<()> {
    for pair in pairs.iter_mut().filter(|pair| Some(&*pair.slot) != done) {
        settle_slot(device, pair, keep, None).await?;
    }
    Ok(())
}

/// Gives the slot to the side that `keep` names, and to whichever save it then holds `order`.
async fn settle_slot(
    device: &mut Device<'_>,
    pair: &mut Pair,
    keep: Keep,
    order: Option<u64>,
) -> Result<()> {
    match pair.relation() {
        Relation::Apart(ours, theirs)
            if keep == Keep::Cloud || (keep == Keep::Both && ours.is_deleted()) =>
        {
            device.take(pair, theirs.clone(), Taking { ours_lost: true, order }).await
        }
        Relation::Apart(_, theirs) => {
            let theirs = theirs.clone();
            if let Some(file) = &theirs.file {
                device.replica.keep(&pair.slot, file).await?;
            }
            device.renew(pair, Some(theirs.lineage()), order).await
        }
        Relation::Ahead(theirs) => {
            device.take(pair, theirs.clone(), Taking { ours_lost: false, order }).await
        }
        Relation::Known if order.is_some() => device.renew(pair, None, order).await,
        Relation::Known => Ok(()),
    }
}

/// The save to go on from if `winner` wins: itself, or a later one of its line in another slot.
fn last_of_line(device: &Device<'_>, winner: &Side, defeated: Option<&Side>, keep: Keep) -> Side {
    let ours = winner.lineage();
    let has_rival = defeated.is_some_and(|side| side.lineage().playthrough == ours.playthrough);
    // Rotation overwrites the links between saves. Who wrote a save still tells its line.
    let later = device.saves_of(ours.playthrough).filter(|(slot, save)| {
        let is_on_line = match keep {
            _ if !has_rival => true,
            // An arrival that a game here has seen may be where the loser came from. And if the
            // loser is an arrival itself, the others may be of either line.
            Keep::Cloud => {
                device.replica.is_unseen(slot, save.lineage())
                    && defeated.is_none_or(|side| {
                        side.lineage().parent != Some(save.revision())
                            && !device.replica.is_unseen(&side.slot, side.lineage())
                    })
            }
            Keep::Local | Keep::Both => device.replica.is_own(save.revision()),
        };
        // Keeping both makes a copy of the loser, which this process writes.
        let is_copy = slot.contains(COPY_SUFFIX);
        let is_loser = defeated.is_some_and(|side| side.lineage().revision == save.revision());
        let is_further = save.meta.play_time >= winner.meta.play_time;
        is_on_line
            && is_further
            && !is_copy
            && !is_loser
            && *slot != winner.slot
            && save.meta.rank() > winner.meta.rank()
    });
    let last = match later.max_by_key(|(_, save)| save.meta.rank()) {
        Some((slot, save)) => Side::in_slot(slot, save).end_of_line(device),
        None => winner.clone().end_of_line(device),
    };
    // A line that ends in the loser was the loser's, whatever it looked like.
    let is_loser = defeated.is_some_and(|side| side.lineage().revision == last.lineage().revision);
    if is_loser { winner.clone() } else { last }
}

/// Whether Continue would go on with the playthrough of `side` as things stand.
fn leads(device: &Device<'_>, side: Option<&Side>) -> bool {
    let (Some(side), Some((_, newest))) = (side, device.newest()) else { return false };
    newest.lineage().playthrough == side.lineage().playthrough
        || side.meta.rank() > newest.meta.rank()
}

/// The order that makes `save` the newest once the group is settled, unless it is that already.
///
/// It must also outrank the loser that it replaces. A device that is still playing that one
/// would otherwise take the winner for an old save, and play on without a conflict.
fn order_to_lead(device: &Device<'_>, pairs: &[Pair], save: &Side) -> Option<u64> {
    let here = device.saves().map(|(_, it)| &*it.meta);
    let news = || pairs.iter().flat_map(|pair| &pair.news);
    let coming = news().filter(|news| news.file.is_some()).map(|news| &news.meta);
    let mut others = here.chain(coming).filter(|it| it.lineage.revision != save.lineage().revision);
    if save.lineage().is_played() && others.all(|other| other.rank() < save.meta.rank()) {
        return None;
    }
    let played = news().map(|news| news.lineage()).filter(|lineage| lineage.is_played());
    Some(device.order_above(played.map(|lineage| lineage.order)))
}
