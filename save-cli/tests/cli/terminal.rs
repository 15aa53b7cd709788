//! What `savetool` shows on a terminal.

use std::fs::File;
use std::io::Read;

use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

use super::*;

/// Adds what `screen` shows to `shown` until that contains `wanted`.
fn read_until(screen: &mut File, shown: &mut Vec<u8>, wanted: &str) {
    while !String::from_utf8_lossy(shown).contains(wanted) {
        let mut more = [0; 256];
        let len = screen.read(&mut more).unwrap_or(0);
        assert!(len > 0, "no {wanted:?} in {:?}", String::from_utf8_lossy(shown));
        shown.extend_from_slice(&more[..len]);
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
    let (mut screen, mut shown) = (File::from(screen), Vec::new());
    read_until(&mut screen, &mut shown, "checking standard input (1 of 1)");
    child.stdin.take().unwrap().write_all(&folder.read("a.save")).unwrap();
    read_until(&mut screen, &mut shown, "\x1b[32m");
    assert!(child.wait().unwrap().success());
}
