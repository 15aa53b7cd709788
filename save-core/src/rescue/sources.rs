//! The backups and the packs beside a damaged save. None is read until it is needed.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;

use super::finder::Label;
use super::mend::Mended;
use super::parts::{Parts, Scene};
use super::{Backup, Options, Report};
use crate::envelope::{BitSearch, Meta, ReadOptions, Remains};
use crate::packs::{PackFolder, PackedRemains};
use crate::{Error, Escaped, Result, file};

pub(super) struct Sources<'a> {
    options: &'a Options,
    /// One for each of [`Options::backups`].
    backups: OnceCell<Vec<Result<Contents>>>,
    /// By name. A save and its backups share most.
    packs: RefCell<HashMap<String, Option<Bytes>>>,
}

/// What a backup has. It may be damaged too, so a piece counts only by the checksum that it gives.
struct Contents {
    meta: Meta,
    is_whole: bool,
    body: Bytes,
    pieces: HashMap<Label, Vec<Bytes>>,
    /// Those in its packs, or else in itself.
    scenes: Vec<Scene>,
}

/// A backup whose body is the very one that the damaged save had.
pub(super) struct Twin<'a> {
    path: &'a PathBuf,
    contents: &'a Contents,
}

impl Twin<'_> {
    pub fn has_all(&self, pieces: &[(Label, Bytes)]) -> bool {
        let ours = &self.contents.pieces;
        pieces.iter().all(|(label, bytes)| ours.get(label).is_some_and(|it| it.contains(bytes)))
    }

    pub fn into_mended(self) -> Mended {
        (self.contents.body.clone(), [self.path.clone()].into())
    }
}

impl<'a> Sources<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, backups: OnceCell::new(), packs: RefCell::default() }
    }

    pub fn read_options(&self) -> &ReadOptions {
        &self.options.read
    }

    fn backups(&self) -> impl Iterator<Item = (&PathBuf, &Contents)> {
        let paths = &self.options.backups;
        let read = self.backups.get_or_init(|| paths.iter().map(|path| self.open(path)).collect());
        paths.iter().zip(read).filter_map(|(path, contents)| Some((path, contents.as_ref().ok()?)))
    }

    fn open(&self, path: &Path) -> Result<Contents> {
        let file = file::to_file(fs::read(path)?.into())?;
        let damage = file::verify(&file).err();
        let search = BitSearch::none();
        let remains = Remains::read(&file, &self.options.read, &search, &Vec::new)?;
        let parts = Parts::by_lengths(&remains.body, !remains.meta.packs.is_empty(), &|_| false);
        let parts = parts.map_err(|error| damage.clone().unwrap_or(error))?;

        let mut is_whole = damage.is_none();
        let mut pieces = parts.labelled()?;
        let mut scenes = Vec::from_iter(parts.scenes().filter(|_| !parts.is_root).cloned());
        if let Some(root) = parts.root()? {
            let found = PackedRemains::read(root, &remains.meta.packs, self, &search)?;
            is_whole &= found.gaps.is_empty();
            for section in found.sections {
                is_whole &= section.bytes.is_some();
                let (name, data_version) = (section.name, section.data_version);
                pieces.extend(section.bytes.clone().map(|it| (Label::Scene(name.clone()), it)));
                scenes.push(Scene { name, data_version, bytes: section.bytes });
            }
        }
        let mut by_label: HashMap<Label, Vec<Bytes>> = HashMap::new();
        for (label, bytes) in pieces {
            by_label.entry(label).or_default().push(bytes);
        }
        Ok(Contents { meta: remains.meta, is_whole, body: remains.body, pieces: by_label, scenes })
    }

    /// All that the backups have under `label`.
    pub fn pieces(&self, label: &Label) -> impl Iterator<Item = (&PathBuf, &Bytes)> {
        self.backups().flat_map(move |(path, contents)| {
            contents.pieces.get(label).into_iter().flatten().map(move |bytes| (path, bytes))
        })
    }

    /// The stored sections of each backup.
    pub fn scenes(&self) -> impl Iterator<Item = (&PathBuf, &[Scene])> {
        self.backups().map(|(path, contents)| (path, &contents.scenes[..]))
    }

    pub fn metadata(&self) -> Vec<Meta> {
        self.backups().map(|(_, contents)| contents.meta.clone()).collect()
    }

    pub fn has_backups(&self) -> bool {
        self.backups().next().is_some()
    }

    pub fn twin(&self, remains: &Remains) -> Option<Twin<'_>> {
        let (path, contents) = self.backups().find(|(_, it)| remains.confirms(&it.body))?;
        Some(Twin { path, contents })
    }

    /// The latest that is whole, and is not known to be of another playthrough than `remains`.
    fn whole_backup(&self, remains: Option<&Remains>) -> Option<Backup> {
        // It is 0 if the metadata is lost, or if no slot has held the save.
        let ours = remains.map(|it| it.meta.lineage.playthrough).filter(|it| it.0 != 0);
        let age = |meta: &Meta| (meta.lineage.order, meta.saved_at);
        let mut latest: Option<Backup> = None;
        for (path, Contents { meta, is_whole, .. }) in self.backups() {
            if *is_whole
                && ours.is_none_or(|ours| ours == meta.lineage.playthrough)
                && latest.as_ref().is_none_or(|latest| age(&latest.meta) < age(meta))
            {
                let is_same_playthrough = ours.is_some();
                latest =
                    Some(Backup { path: path.clone(), meta: meta.clone(), is_same_playthrough });
            }
        }
        latest
    }

    /// The `message` of a rescue that has failed, and what there is instead.
    pub fn with_advice(&self, message: &str, remains: Option<&Remains>) -> String {
        let Some(Backup { path, is_same_playthrough, .. }) = self.whole_backup(remains) else {
            return format!("{message}; no backup of it that is whole was found");
        };
        let doubt = if is_same_playthrough { "" } else { ", but may be of another playthrough" };
        format!("{message}; the backup {} is whole{doubt}", Escaped(&path.to_string_lossy()))
    }

    /// Says what became of the backups, once `report` has all its losses.
    pub fn add_to(&self, report: &mut Report, remains: &Remains) {
        if !report.losses.is_empty() || report.is_unchecked {
            report.whole_backup = self.whole_backup(Some(remains));
        }
        for (path, read) in
            self.options.backups.iter().zip(self.backups.get().into_iter().flatten())
        {
            if let Err(error) = read {
                report.backups_passed_over.push((path.clone(), error.clone()));
            }
        }
    }
}

impl PackFolder for Sources<'_> {
    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        let Some(folder) = &self.options.packs else { return Ok(None) };
        if let Some(known) = self.packs.borrow().get(name) {
            return Ok(known.clone());
        }
        let bytes = match fs::read(folder.join(name)) {
            Ok(bytes) => Some(Bytes::from(bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(Error::from(error).prefixed(format_args!("its pack {name}"))),
        };
        self.packs.borrow_mut().insert(name.to_owned(), bytes.clone());
        Ok(bytes)
    }

    fn names_with_size(&self, size: u64) -> Result<Vec<String>> {
        let Some(folder) = &self.options.packs else { return Ok(Vec::new()) };
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.metadata()?.len() == size {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }
}
