//! A disk that fails on cue, and that loses, tears and reorders whatever was not synced.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::file_system::FileSystem;
use crate::storage::{Entry, Prefix};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Read,
    List,
    Age,
    LinkTarget,
    MakeFolder,
    Create,
    Write,
    Sync,
    SyncFolder,
    Rename,
    Link,
    Remove,
    Lock,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Fault {
    #[default]
    None,
    /// The call with this number fails.
    Error(usize),
    /// The process dies in the call with this number: none has an effect afterwards.
    Death(usize),
    /// The next so many calls of one kind fail.
    Repeated(Call, ErrorKind, usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Folder,
    File(usize),
}

type Names = BTreeMap<PathBuf, Node>;
/// Changes to names in one folder that reach the disk together or not at all.
type NameChange = Vec<(PathBuf, Option<Node>)>;

#[derive(Clone, Default)]
struct File {
    bytes: Vec<u8>,
    is_synced: bool,
    written_at: Duration,
}

#[derive(Clone, Default)]
pub struct State {
    files: Vec<File>,
    names: Names,
    durable_names: Names,
    unsynced: Vec<NameChange>,
    /// Symbolic links to absolute paths. A test makes them, so they are durable.
    pub symbolic_links: BTreeMap<PathBuf, PathBuf>,
    pub now: Duration,
    pub calls: Vec<Call>,
    pub fault: Fault,
    /// Calls of this kind do nothing: a sync as if the code left it out, a link as on FAT,
    /// a lock as on NFS without its daemon.
    pub ignored: Option<Call>,
    /// A write fails if the files would take more bytes than this.
    pub capacity: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Disk(Arc<Mutex<State>>);

fn apply(names: &mut Names, change: &NameChange) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), *node),
            None => names.remove(path),
        };
    }
}

impl State {
    fn change(&mut self, change: NameChange) {
        apply(&mut self.names, &change);
        self.unsynced.push(change);
    }

    fn file(&self, path: &Path) -> io::Result<usize> {
        match self.names.get(path) {
            Some(&Node::File(file)) => Ok(file),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    /// The bytes of the files that have a name. Hard links count once.
    pub fn used_bytes(&self) -> usize {
        let files = BTreeSet::from_iter(self.names.keys().filter_map(|path| self.file(path).ok()));
        files.into_iter().map(|file| self.files[file].bytes.len()).sum()
    }

    fn has_folder(&self, path: &Path) -> bool {
        path.parent().is_none() || self.names.get(path) == Some(&Node::Folder)
    }
}

impl Disk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// A separate disk in the same state, as the next process finds it.
    pub fn after_kill(&self) -> Self {
        let state = State { calls: Vec::new(), fault: Fault::None, ..self.state().clone() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Seed 0 loses every unsynced name and seed 1 none; the others keep a random choice.
    pub fn after_power_loss(&self, seed: u64) -> Self {
        let disk = self.after_kill();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut state = disk.state();
        for change in std::mem::take(&mut state.unsynced) {
            if seed == 1 || (seed > 1 && random.bool()) {
                apply(&mut state.durable_names, &change);
            }
        }
        state.names = state.durable_names.clone();
        let mut reachable = state.names.clone();
        reachable.retain(|path, _| path.ancestors().skip(1).all(|above| state.has_folder(above)));
        state.names = reachable.clone();
        state.durable_names = reachable;

        for file in state.files.iter_mut().filter(|file| !file.is_synced) {
            if random.bool() {
                file.bytes.truncate(random.usize(..=file.bytes.len()));
            }
            for sector in file.bytes.chunks_mut(32) {
                match random.u8(..4) {
                    0 => sector.fill(0),
                    1 => random.fill(sector),
                    _ => {}
                }
            }
            file.is_synced = true;
        }
        drop(state);
        disk
    }

    pub fn file_names(&self) -> Vec<PathBuf> {
        let state = self.state();
        state.names.keys().filter(|path| state.file(path).is_ok()).cloned().collect()
    }

    pub fn damage(&self, path: &str) {
        let mut state = self.state();
        let file = state.file(Path::new(path)).unwrap();
        state.files[file].bytes.pop();
    }

    fn call(&self, call: Call) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        let number = state.calls.len();
        state.calls.push(call);
        match &mut state.fault {
            Fault::Error(at) if *at == number => Err(io::Error::other("injected")),
            Fault::Death(at) if *at <= number => Err(io::Error::other("dead")),
            Fault::Repeated(which, kind, left @ 1..) if *which == call => {
                *left -= 1;
                Err((*kind).into())
            }
            _ => Ok(state),
        }
    }
}

impl FileSystem for Disk {
    type File = usize;
    type Lock = ();

    fn read(&self, path: &Path, range: std::ops::Range<u64>) -> io::Result<Prefix> {
        let state = self.call(Call::Read)?;
        let path = state.symbolic_links.get(path).map_or(path, PathBuf::as_path);
        let whole = &state.files[state.file(path)?].bytes;
        let size = whole.len() as u64;
        Ok(Prefix {
            bytes: whole[size.min(range.start) as usize..size.min(range.end) as usize]
                .to_vec()
                .into(),
            size,
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let state = self.call(Call::List)?;
        if !state.has_folder(folder) {
            return Err(ErrorKind::NotFound.into());
        }
        let inside = state.names.iter().filter(|(path, _)| path.parent() == Some(folder));
        let entries = inside.map(|(path, node)| {
            let name = path.file_name().unwrap().to_str().unwrap().to_owned();
            match *node {
                Node::Folder => Entry { name: name + "/", size: 0 },
                Node::File(file) => Entry { name, size: state.files[file].bytes.len() as u64 },
            }
        });
        let mut entries: Vec<Entry> = entries.collect();
        for (link, target) in &state.symbolic_links {
            if link.parent() == Some(folder)
                && let Ok(file) = state.file(target)
            {
                let name = link.file_name().unwrap().to_str().unwrap().to_owned();
                entries.push(Entry { name, size: state.files[file].bytes.len() as u64 });
            }
        }
        Ok(entries)
    }

    fn age(&self, path: &Path) -> io::Result<Duration> {
        let state = self.call(Call::Age)?;
        Ok(state.now - state.files[state.file(path)?].written_at)
    }

    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        Ok(self.call(Call::LinkTarget)?.symbolic_links.get(path).cloned())
    }

    fn ensure_folder(&self, folder: &Path) -> io::Result<bool> {
        let mut state = self.call(Call::MakeFolder)?;
        let missing: Vec<_> = folder.ancestors().filter(|path| !state.has_folder(path)).collect();
        for path in missing.iter().rev() {
            state.change(vec![(path.into(), Some(Node::Folder))]);
        }
        Ok(!missing.is_empty())
    }

    fn create_new(&self, path: &Path) -> io::Result<usize> {
        let mut state = self.call(Call::Create)?;
        assert!(state.has_folder(path.parent().unwrap()) && !state.names.contains_key(path));
        let file = state.files.len();
        let written_at = state.now;
        state.files.push(File { written_at, ..File::default() });
        state.change(vec![(path.into(), Some(Node::File(file)))]);
        Ok(file)
    }

    fn write(&self, file: &mut usize, bytes: &[u8]) -> io::Result<()> {
        // In halves, so that a fault can fall in the middle.
        for half in bytes.chunks(bytes.len() / 2 + 1) {
            let mut state = self.call(Call::Write)?;
            if state.capacity.is_some_and(|capacity| state.used_bytes() + half.len() > capacity) {
                return Err(ErrorKind::StorageFull.into());
            }
            state.files[*file].bytes.extend(half);
        }
        Ok(())
    }

    fn sync(&self, file: &usize) -> io::Result<()> {
        let mut state = self.call(Call::Sync)?;
        state.files[*file].is_synced = state.ignored != Some(Call::Sync);
        Ok(())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.call(Call::SyncFolder)?;
        if state.ignored != Some(Call::SyncFolder) {
            for change in
                state.unsynced.extract_if(.., |change| change[0].0.parent() == Some(folder))
            {
                apply(&mut state.durable_names, &change);
            }
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call(Call::Rename)?;
        assert_eq!(from.parent(), to.parent());
        assert!(!state.symbolic_links.contains_key(to), "a link was replaced");
        let file = Node::File(state.file(from)?);
        state.change(vec![(from.into(), None), (to.into(), Some(file))]);
        Ok(())
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call(Call::Link)?;
        assert!(!state.symbolic_links.contains_key(from), "a link got a second name");
        if state.ignored == Some(Call::Link) || state.names.contains_key(to) {
            return Err(ErrorKind::Unsupported.into());
        }
        let file = Node::File(state.file(from)?);
        state.change(vec![(to.into(), Some(file))]);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call(Call::Remove)?;
        state.file(path)?;
        state.change(vec![(path.into(), None)]);
        Ok(())
    }

    fn lock(&self, _: &Path) -> io::Result<()> {
        if self.call(Call::Lock)?.ignored != Some(Call::Lock) {
            return Ok(());
        }
        #[cfg(unix)]
        return Err(io::Error::from_raw_os_error(libc::ENOLCK));
        #[cfg(not(unix))]
        Err(ErrorKind::Unsupported.into())
    }

    fn is_passing(&self, error: &io::Error) -> bool {
        error.kind() == ErrorKind::ResourceBusy
    }

    fn pause(&self, _: Duration) {}
}
