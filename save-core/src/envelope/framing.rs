//! Puts a body between its header and checksums, and takes it out again.

use std::hash::Hasher;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::header::{self, Header, Part};
use super::{Meta, ReadOptions, WriteOptions, seal};
use crate::{Result, prefetch};

/// Below this many bytes, waking another thread to copy or check them costs more than it saves.
const PARALLEL_COPY_BYTES: usize = 1 << 20;
/// So many bytes are still in cache for their checksum after they were copied.
const HOT_BYTES: usize = 128 << 10;

/// A whole file, whose body is `parts` one after the other. It is in format 1, which every release
/// reads: this is for the record of a deletion, which has nothing that came later.
pub fn write(meta: &Meta, parts: &[&[u8]], options: &WriteOptions) -> Result<Vec<u8>> {
    write_format(1, meta, parts, &|| Ok(Vec::new()), options)
}

/// A whole file, whose body is `ready` and then what `rest` makes while those are copied.
pub(crate) fn write_save(
    meta: &Meta,
    ready: &[&[u8]],
    rest: &(dyn Fn() -> Result<Vec<Bytes>> + Sync),
    options: &WriteOptions,
) -> Result<Vec<u8>> {
    write_format(header::FORMAT, meta, ready, rest, options)
}

fn write_format(
    format: u16,
    meta: &Meta,
    ready: &[&[u8]],
    rest: &(dyn Fn() -> Result<Vec<Bytes>> + Sync),
    options: &WriteOptions,
) -> Result<Vec<u8>> {
    let record = meta.encode_record()?;
    let thumbnail = meta.thumbnail.as_deref().unwrap_or_default();
    let front = [&[0; header::LEN], &record[..], thumbnail];
    let ready_len: usize = ready.iter().map(|part| part.len()).sum();
    // It is allocated here, where it will be freed, with a guess at the room for the rest.
    let is_early = options.key.is_none() && ready_len >= PARALLEL_COPY_BYTES;
    let mut early = is_early.then(|| Unsealed::new(&front, ready_len + ready_len / 8));
    // This thread copies, so that the file ends up in its cache.
    let rest = match &mut early {
        Some(file) => options.threads.join(|| file.extend(ready), rest).1,
        None => rest(),
    };
    let rest = rest?;

    let rest_len: usize = rest.iter().map(Bytes::len).sum();
    let plain_len = ready_len + rest_len;
    let header = encode_header(format, meta, record.len(), plain_len as u64, options)?;
    if let Some(key) = &options.key {
        let parts = Vec::from_iter(ready.iter().copied().chain(rest.iter().map(|part| &**part)));
        let front = [&header, &record[..], thumbnail].concat();
        let mut file = seal::seal(&front, &parts, key, options.threads)?;
        header::write_checksums(&mut file, None);
        return Ok(file);
    }
    let mut file = early.unwrap_or_else(|| {
        let mut file = Unsealed::new(&front, plain_len);
        file.extend(ready);
        file
    });
    file.bytes.reserve_exact(rest_len);
    file.extend(&rest);
    file.bytes[..header::LEN].copy_from_slice(&header);
    header::write_checksums(&mut file.bytes, Some(file.body.finish()));
    Ok(file.bytes)
}

/// The header for a body of `plain_len` bytes before encryption, without checksums or seal.
pub(super) fn encode_header(
    format: u16,
    meta: &Meta,
    record_len: usize,
    plain_len: u64,
    options: &WriteOptions,
) -> Result<[u8; header::LEN]> {
    let body_len = if options.key.is_some() { seal::sealed_len(plain_len) } else { plain_len };
    let thumbnail_len = meta.thumbnail.as_ref().map_or(0, Bytes::len);
    let since_epoch = meta.saved_at.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
    let header = Header {
        format,
        encrypted: options.key.is_some(),
        data_version: meta.data_version,
        saved_at_nanos: since_epoch.map_or(0, nanos),
        play_time_nanos: nanos(meta.play_time),
        lengths: [record_len as u64, thumbnail_len as u64, body_len],
    };
    header.encode()
}

fn nanos(span: Duration) -> u64 {
    u64::try_from(span.as_nanos()).unwrap_or(u64::MAX)
}

/// The bytes of an unencrypted file so far, and the checksum of its body.
struct Unsealed {
    bytes: Vec<u8>,
    body: XxHash3_64,
}

impl Unsealed {
    fn new(front: &[&[u8]], room: usize) -> Self {
        let mut bytes =
            Vec::with_capacity(front.iter().map(|part| part.len()).sum::<usize>() + room);
        for part in front {
            bytes.extend_from_slice(part);
        }
        Self { bytes, body: XxHash3_64::new() }
    }

    fn extend(&mut self, parts: &[impl AsRef<[u8]>]) {
        let mut hashed = self.bytes.len();
        let mut pieces = parts.iter().flat_map(|part| part.as_ref().chunks(HOT_BYTES)).peekable();
        while let Some(piece) = pieces.next() {
            if let Some(next) = pieces.peek() {
                prefetch::start_of(next);
            }
            self.bytes.extend_from_slice(piece);
            if self.bytes.len() - hashed >= HOT_BYTES {
                self.body.write(&self.bytes[hashed..]);
                hashed = self.bytes.len();
            }
        }
        self.body.write(&self.bytes[hashed..]);
    }
}

/// The metadata and the body of a whole file. An unencrypted body is not copied.
pub(crate) fn read(file: Bytes, options: &ReadOptions) -> Result<(Meta, Bytes)> {
    let checked = check_whole(&file)?;
    open(file, checked, options)
}

/// [`read`] of a copy, which is made while the checksums are compared.
pub(crate) fn read_copy(file: &[u8], options: &ReadOptions) -> Result<(Meta, Bytes)> {
    let threads = options.threads.when(file.len() >= PARALLEL_COPY_BYTES);
    let (copy, checked) = threads.join(|| Bytes::copy_from_slice(file), || check_whole(file));
    open(copy, checked?, options)
}

fn open(
    file: Bytes,
    (header, meta): (Header, Meta),
    options: &ReadOptions,
) -> Result<(Meta, Bytes)> {
    let body = header.range(Part::Body);
    if header.encrypted {
        Ok((meta, seal::open(file, body.start, options)?))
    } else {
        options.accept_unencrypted()?;
        Ok((meta, file.slice(body)))
    }
}

/// Compares every checksum, which needs no key, and returns the metadata.
pub(crate) fn verify(file: &[u8]) -> Result<Meta> {
    Ok(check_whole(file)?.1)
}

/// The metadata of a whole file, without a look at the body.
pub(crate) fn read_meta(file: &[u8]) -> Result<Meta> {
    decode_meta(&Header::decode(file, file.len() as u64)?, file, true)
}

/// Where the body begins, in a file whose front [`peek`] has accepted.
pub(crate) fn body_start(front: &[u8]) -> u64 {
    Header::from_fields(front).range(Part::Body).start as u64
}

/// What the front of a file says.
#[derive(Debug)]
pub(crate) struct Front {
    /// The metadata.
    pub meta: Meta,
    /// Whether the body is encrypted.
    pub encrypted: bool,
    /// Why reading would refuse the file with these keys, if it would.
    pub access: Result<()>,
}

/// The outcome of a look at the front of a file.
#[derive(Debug)]
pub(crate) enum Peek {
    /// Call again with this many bytes from the start of the file.
    Need(usize),
    /// The front was long enough.
    Found(Box<Front>),
}

/// The metadata in the first bytes of a file of `size` bytes. With `options` that includes the
/// thumbnail, and their keys are tried.
pub(crate) fn peek(front: &[u8], size: u64, options: Option<&ReadOptions>) -> Result<Peek> {
    if front.len() < header::LEN && (front.len() as u64) < size {
        return Ok(Peek::Need(header::LEN));
    }
    let header = Header::decode(front, size)?;
    let end = header.range(if options.is_some() { Part::Thumbnail } else { Part::Record }).end;
    let Some(front) = front.get(..end) else { return Ok(Peek::Need(end)) };
    let meta = decode_meta(&header, front, options.is_some())?;
    let access = match options {
        Some(options) if header.encrypted => seal::authenticate(front, options),
        Some(options) => options.accept_unencrypted(),
        None => Ok(()),
    };
    Ok(Peek::Found(Box::new(Front { meta, encrypted: header.encrypted, access })))
}

/// Makes the checksums right again after a test or a fuzzer has changed `file`.
pub fn fix_checksums(file: &mut [u8]) {
    header::write_checksums(file, None);
}

fn check_whole(file: &[u8]) -> Result<(Header, Meta)> {
    let header = Header::decode(file, file.len() as u64)?;
    let meta = decode_meta(&header, file, true)?;
    header.checked(file, Part::Body)?;
    Ok((header, meta))
}

fn decode_meta(header: &Header, front: &[u8], with_thumbnail: bool) -> Result<Meta> {
    let record = Meta::decode_record(header.checked(front, Part::Record)?)?;
    let thumbnail = if with_thumbnail { header.checked(front, Part::Thumbnail)? } else { &[] };
    // A copy, so that metadata does not keep a whole file in memory.
    let thumbnail = (!thumbnail.is_empty()).then(|| Bytes::copy_from_slice(thumbnail));
    Ok(with_header_fields(Meta { thumbnail, ..record }, header))
}

pub(super) fn with_header_fields(meta: Meta, header: &Header) -> Meta {
    let saved_at = SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(header.saved_at_nanos));
    Meta {
        saved_at: if header.saved_at_nanos == 0 { None } else { saved_at },
        play_time: Duration::from_nanos(header.play_time_nanos),
        data_version: header.data_version,
        ..meta
    }
}
