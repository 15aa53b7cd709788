//! A part of a save to JSON. It reads as the whole would with all else cut out, and says at its top
//! that it is a part.

use std::io::Write;

use super::{Lines, push_integer, push_pretty, write_stored};
use crate::Result;
use crate::body::Body;
use crate::envelope::WriteOptions;
use crate::json::VERSION;
use crate::json::part::PartText;
use crate::stored::Selection;

/// Writes what `selection` takes of `body`, one section at a time.
///
/// # Errors
///
/// [`NotFound`](crate::ErrorKind::NotFound), before anything is written, if the selection names
/// what the save lacks. Otherwise as [`Snapshot::write_to`](crate::Snapshot::write_to).
pub fn write_part(body: &Body, selection: &Selection, to: &mut dyn Write) -> Result<()> {
    let options = &WriteOptions::default();
    selection.check(&[(&body.world, body.stored.view())], options.threads)?;
    let mut out = Lines::default();
    out.open(b'{');
    push_integer(out.member("save-hecs"), VERSION.into());
    push_pretty(out.member("part"), &PartText::new(body, selection)?);
    let picked = selection.pick(&body.world, true)?;
    let budget = super::budget(body, options);
    super::section::write(&mut out, &body.world, Some(&picked), options, &budget)?;
    write_stored(&mut out, body, Some(selection), options, budget, Some(&mut *to))?;
    out.close(b'}');
    out.text.push(b'\n');
    Ok(to.write_all(&out.text)?)
}
