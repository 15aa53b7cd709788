//! `export`.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};

use indicatif::HumanBytes;
use save_core::file::{Format, ReadOptions, WriteOptions};
use save_core::json;
use save_core::parallel::Threads;

use crate::arguments::Export;
use crate::input::Input;
use crate::output::Output;
use crate::report::{self, Report};
use crate::sizes;

/// Any editor opens JSON of up to this many bytes.
const HANDY_BYTES: u64 = 10 << 20;
/// JSON of values that hardly compress is up to about this many times the save.
const USUAL_GROWTH: u64 = 20;

pub fn run(arguments: &Export, reading: &ReadOptions) -> Result<Report, String> {
    let output = Output::new(&arguments.output, arguments.force)?;
    let input = Input::read(&arguments.file, reading)?;
    let selection = arguments.narrowing.selection();
    let written = Cell::new(0);
    output.write_with(input.path, &|out| {
        let mut out = BufWriter::new(Counting { out, bytes: &written });
        if selection.is_all() {
            let options = WriteOptions { format: Format::Json, ..Default::default() };
            input.snapshot.write_to(&mut out, &options)?;
        } else {
            json::write_part(input.snapshot.body(Threads::All)?, &selection, &mut out)?;
        }
        Ok(out.flush()?)
    })?;
    if selection.is_all() && written.get() > HANDY_BYTES {
        explain_size(&input, written.get())?;
    }
    Ok(Report::default())
}

/// A save compresses what repeats, such as terrain, to almost nothing. JSON spells out each value.
fn explain_size(input: &Input<'_>, written: u64) -> Result<(), String> {
    let summary = input.overview()?.summary;
    let growth = written / sizes::total(&summary).max(1);
    // Besides its contents, each value has its key and about this much white space.
    let weight = |key: &sizes::KeySize| {
        key.unpacked.saturating_add(key.values * (key.title.len() as u64 + 12))
    };
    let heaviest = sizes::by_key(&summary).into_iter().max_by_key(weight).and_then(|it| it.key);
    if let Some(key) = heaviest.filter(|_| growth > USUAL_GROWTH) {
        report::warn(&format!(
            "the JSON has {}, {growth} times the save, which compresses values that repeat. The \
             largest key is {key:?}. Export a part with --without {key:?}, --entity or --scene; \
             `savetool import --into` puts it back",
            HumanBytes(written),
        ));
    }
    Ok(())
}

struct Counting<'a> {
    out: &'a mut dyn Write,
    bytes: &'a Cell<u64>,
}

impl Write for Counting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.out.write(bytes)?;
        self.bytes.set(self.bytes.get() + len as u64);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
