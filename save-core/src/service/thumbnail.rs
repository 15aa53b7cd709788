//! Turns a frame of the game into the small JPEG of a save menu, and back.

use std::ops::Range;

use bytes::Bytes;
use jpeg_encoder::{ColorType, Encoder};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::{Error, ErrorKind, Result};

const WIDTH: u16 = 320;
const HEIGHT: u16 = 180;
const MAX_BYTES: usize = 50_000;
/// Tried in turn. Only noise needs more than the first.
const QUALITIES: [u8; 4] = [85, 60, 30, 5];
/// Keeps a foreign picture from claiming gigabytes.
const MAX_DECODED_SIDE: usize = 2048;

/// A picture with four bytes to a pixel: red, green, blue, alpha. Cheap to clone.
///
/// ```
/// use save_hecs::service::Frame;
///
/// let screen = Frame::new(1280, 720, vec![200; 1280 * 720 * 4])?;
/// let jpeg = screen.to_thumbnail()?;
/// let small = Frame::from_thumbnail(&jpeg)?;
/// assert_eq!((small.width(), small.height()), (320, 180));
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone)]
pub struct Frame {
    width: u32,
    height: u32,
    rgba: Bytes,
    bottom_up: bool,
}

impl Frame {
    /// A frame whose rows run from top to bottom. The pixels are not copied.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`] if there are no pixels, or not `width` times `height` of them.
    pub fn new(width: u32, height: u32, rgba: impl Into<Bytes>) -> Result<Self> {
        let rgba: Bytes = rgba.into();
        let needed = u128::from(width) * u128::from(height) * 4;
        let found = rgba.len();
        if found == 0 || found as u128 != needed {
            let message = format!("{found} bytes do not make a {width}x{height} RGBA frame");
            return Err(Error::new(ErrorKind::Mismatch, message));
        }
        Ok(Self { width, height, rgba, bottom_up: false })
    }

    /// Says that the rows run from bottom to top, as OpenGL reads them.
    #[must_use]
    pub fn bottom_up(self) -> Self {
        Self { bottom_up: true, ..self }
    }

    /// Decodes a save's thumbnail for display.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Corrupt`] unless it is a JPEG of at most 2048 pixels a side.
    pub fn from_thumbnail(jpeg: &[u8]) -> Result<Self> {
        let options = DecoderOptions::default()
            .jpeg_set_out_colorspace(ColorSpace::RGBA)
            .set_max_width(MAX_DECODED_SIDE)
            .set_max_height(MAX_DECODED_SIDE);
        let decode = || {
            let mut decoder = JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
            let rgba = decoder.decode().map_err(|error| Error::new(ErrorKind::Corrupt, error))?;
            let info = decoder.info().unwrap_or_default();
            Self::new(info.width.into(), info.height.into(), rgba)
        };
        Error::catch_panic(decode).map_err(|error| {
            let message = format!("the thumbnail cannot be read: {}", error.message().trim_end());
            Error::new(ErrorKind::Corrupt, message)
        })
    }

    /// The middle of the frame as a 320x180 JPEG of at most 50 KB. Alpha is ignored.
    ///
    /// The service does this behind the game thread.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsavable`] if the encoder fails.
    pub fn to_thumbnail(&self) -> Result<Bytes> {
        let rgb = self.shrink();
        for quality in QUALITIES {
            let mut jpeg = Vec::new();
            Encoder::new(&mut jpeg, quality)
                .encode(&rgb, WIDTH, HEIGHT, ColorType::Rgb)
                .map_err(|error| Error::new(ErrorKind::Unsavable, error))?;
            if jpeg.len() <= MAX_BYTES {
                return Ok(jpeg.into());
            }
        }
        Err(Error::new(ErrorKind::Unsavable, "the thumbnail does not fit in 50 KB"))
    }

    /// Pixels in a row.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// Rows.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// The pixels.
    pub fn rgba(&self) -> &[u8] {
        &self.rgba
    }

    /// Crops to the thumbnail's shape and averages the pixels under each of its own.
    fn shrink(&self) -> Vec<u8> {
        let width = u64::from(self.width);
        let height = u64::from(self.height);
        let columns = spans(width, height * u64::from(WIDTH) / u64::from(HEIGHT), WIDTH);
        let mut rows = spans(height, width * u64::from(HEIGHT) / u64::from(WIDTH), HEIGHT);
        if self.bottom_up {
            rows.reverse();
        }
        let (pixels, _) = self.rgba.as_chunks::<4>();
        let mut rgb = Vec::with_capacity(rows.len() * columns.len() * 3);
        for band in rows {
            for span in &columns {
                let mut sum = [0u64; 3];
                for y in band.clone() {
                    for pixel in &pixels[y * self.width as usize..][span.clone()] {
                        sum = std::array::from_fn(|i| sum[i] + u64::from(pixel[i]));
                    }
                }
                let count = (band.len() * span.len()) as u64;
                rgb.extend(sum.map(|sum| ((sum + count / 2) / count) as u8));
            }
        }
        rgb
    }
}

impl std::fmt::Debug for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Frame({}x{})", self.width, self.height)
    }
}

/// Cuts the middle `used` of `length` pixels into `count` spans, none empty.
fn spans(length: u64, used: u64, count: u16) -> Vec<Range<usize>> {
    let used = used.clamp(1, length);
    let edge = |i: u16| ((length - used) / 2 + used * u64::from(i) / u64::from(count)) as usize;
    (0..count).map(|i| edge(i)..edge(i + 1).max(edge(i) + 1)).collect()
}
