//! Writes a file that is too large for memory.

use std::hash::Hasher;
use std::io::Write;

use twox_hash::XxHash3_64;

use super::seal::StreamSealer;
use super::{Meta, WriteOptions, framing, header};
use crate::Result;

/// Takes the next bytes of a body.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Writes a whole file whose body is the `len` bytes that `body` gives. That is called twice,
/// since the body's checksum comes before it.
pub(crate) fn stream_save(
    meta: &Meta,
    len: u64,
    body: &dyn Fn(Sink<'_>) -> Result<()>,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let record = meta.encode_record()?;
    let header = framing::encode_header(header::FORMAT, meta, record.len(), len, options)?;
    let mut front = [&header, &record[..], meta.thumbnail.as_deref().unwrap_or_default()].concat();
    let sealer = options.key.as_ref().map(|key| StreamSealer::new(&mut front, key)).transpose()?;
    let stored_body = |sink: Sink<'_>| match &sealer {
        Some(sealer) => sealer.seal(body, sink),
        None => body(sink),
    };

    let mut checksum = XxHash3_64::new();
    stored_body(&mut |bytes| {
        checksum.write(bytes);
        Ok(())
    })?;
    header::write_checksums(&mut front, Some(checksum.finish()));
    out.write_all(&front)?;
    stored_body(&mut |bytes| Ok(out.write_all(bytes)?))
}
