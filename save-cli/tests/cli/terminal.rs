//! What `savetool` shows on a terminal.

use std::fs::File;
use std::io::Read;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

use super::*;

/// What `screen` shows, as it comes. A thread reads it, so that waiting can have a limit.
fn watch(mut screen: File) -> Receiver<Vec<u8>> {
    let (sender, pieces) = mpsc::channel();
    std::thread::spawn(move || {
        let mut piece = [0; 256];
        while let Ok(len @ 1..) = screen.read(&mut piece)
            && sender.send(piece[..len].to_vec()).is_ok()
        {}
    });
    pieces
}

/// Adds what `screen` shows to `shown` until that contains `wanted`.
fn read_until(screen: &Receiver<Vec<u8>>, shown: &mut Vec<u8>, wanted: &str) {
    while !String::from_utf8_lossy(shown).contains(wanted) {
        let Ok(more) = screen.recv_timeout(Duration::from_secs(60)) else {
            panic!("no {wanted:?} in {:?}", String::from_utf8_lossy(shown));
        };
        shown.extend(more);
    }
}

#[test]
fn long_work_shows_progress_and_the_verdict_has_colour() {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let terminal = || ioctl_tiocgptpeer(&screen, flags).unwrap();
    let folder = Folder::new();
    let mut command = folder.command("verify -");
    command.env("TERM", "xterm").env_remove("CLICOLOR").stdout(terminal()).stderr(terminal());
    let mut child = command.spawn().unwrap();
    drop(command);

    // The work lasts for as long as its input is held back.
    let screen = File::from(screen);
    let (pieces, mut shown) = (watch(screen.try_clone().unwrap()), Vec::new());
    read_until(&pieces, &mut shown, "checking standard input (1 of 1)");
    child.stdin.take().unwrap().write_all(&folder.read("a.save")).unwrap();
    read_until(&pieces, &mut shown, "\x1b[32m");
    assert!(child.wait().unwrap().success());
}
