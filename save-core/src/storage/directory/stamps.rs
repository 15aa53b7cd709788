//! Gives files their [stamps](Entry::STAMPS), from what the file system records of them.
//!
//! Its clock moves in ticks, and a second change within one tick may leave no trace. So a file
//! gets a stamp only once the tick of its last change is over.

use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::storage::Entry;

/// Linux ticks at least every 10 ms, and Windows every 16.
const FINE_TICK: Duration = Duration::from_millis(20);
/// FAT counts in steps of two seconds, and HFS+ and some shares in whole ones.
const COARSE_TICK: Duration = Duration::from_secs(3);
/// With more files than this in their tick, as after a folder was unpacked, waiting for its end
/// is better than having them all read twice.
const MOST_IN_FINE_TICK: usize = 64;

/// What differs after any change to a file.
#[derive(Hash)]
struct Traces {
    len: u64,
    /// When its bytes were written, and when anything about it changed. Programs that copy files
    /// set the first back.
    times: [SystemTime; 2],
    /// Which file has the name. Each save puts a new one there.
    identity: u64,
}

pub(super) fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let files = traces_in(folder)?;
    // What counts is that the tick is over before the caller reads, not before the listing.
    let mut now = SystemTime::now();
    let in_fine_tick = files.iter().filter(|(_, file)| file.open_tick(now) == Some(FINE_TICK));
    if in_fine_tick.count() > MOST_IN_FINE_TICK {
        std::thread::sleep(FINE_TICK);
        now = SystemTime::now();
    }
    let mut stamps = Vec::new();
    for (name, file) in files {
        if file.open_tick(now).is_none() {
            let stamp = BuildHasherDefault::<DefaultHasher>::new().hash_one(file);
            stamps.push(Entry { name, size: stamp });
        }
    }
    Ok(stamps)
}

fn traces_in(folder: &Path) -> io::Result<Vec<(String, Traces)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        // A file that cannot be examined gets no stamp, and reading it will tell what is wrong.
        if let Ok(name) = entry.file_name().into_string()
            && let Ok(file) = fs::metadata(entry.path())
            && let Some(traces) = Traces::of(&file)
        {
            files.push((name, traces));
        }
    }
    Ok(files)
}

impl Traces {
    fn of(file: &Metadata) -> Option<Self> {
        // Some drivers record no time, and give 0 for it.
        let modified = file.modified().ok().filter(|time| *time > SystemTime::UNIX_EPOCH)?;
        #[cfg(unix)]
        let (changed, identity) = {
            use std::os::unix::fs::MetadataExt;
            let since =
                Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
            (SystemTime::UNIX_EPOCH.checked_add(since)?, file.ino())
        };
        #[cfg(not(unix))]
        let (changed, identity) = (file.created().unwrap_or(modified), 0);
        file.is_file().then_some(Self { len: file.len(), times: [modified, changed], identity })
    }

    /// The length of the tick in which the file last changed, if that may not be over.
    fn open_tick(&self, now: SystemTime) -> Option<Duration> {
        let mut open = None;
        for time in self.times {
            let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let tick = if since_epoch.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
            // A time far ahead is from another device's clock, and a change here would replace it.
            let distance = now.duration_since(time).unwrap_or_else(|ahead| ahead.duration());
            if distance < tick {
                open = open.max(Some(tick));
            }
        }
        open
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_is_as_long_as_the_file_system_needs() {
        let at = |millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
        for (modified, changed, now, open) in [
            (50_001, 50_001, 50_010, Some(FINE_TICK)),
            (50_001, 50_001, 50_030, None),
            (10_001, 50_001, 50_010, Some(FINE_TICK)),
            (50_000, 50_001, 51_900, Some(COARSE_TICK)),
            (50_000, 50_000, 54_000, None),
            (90_001, 10_001, 50_000, None),
        ] {
            let file = Traces { len: 0, times: [at(modified), at(changed)], identity: 0 };
            assert_eq!(file.open_tick(at(now)), open, "{modified}, {changed}, {now}");
        }
    }
}
