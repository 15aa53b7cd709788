//! The example server on SeaweedFS, killed and replaced in the middle of trades.

use std::io::{BufRead, BufReader, Lines, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use save_hecs::ErrorKind;
use save_hecs::cloud::ObjectStorage;
use save_hecs::store::{Expect, Storage, block_on};

use crate::seaweed::{KEY_ID, SECRET, Seaweed};

const PLACE: &str = "s3://saves/worlds/one";
const ITEMS: usize = 120;

fn command(seaweed: &Seaweed, place: &str, task: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_s3-server"));
    command.args([place, task]).env_clear().envs([
        ("AWS_ENDPOINT", &*format!("http://127.0.0.1:{}", seaweed.port())),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", KEY_ID),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ]);
    command
}

#[track_caller]
fn output_of(mut command: Command) -> Vec<String> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout.lines().map(Result::unwrap).collect()
}

/// The number in `round 7: ...`.
fn round_of(line: &str) -> usize {
    line["round ".len()..].split(':').next().unwrap().parse().unwrap()
}

struct Server {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    /// The round that it loaded.
    began_at: usize,
    /// What it has told the players since.
    told: Vec<String>,
}

impl Server {
    fn start(seaweed: &Seaweed) -> Self {
        let mut command = command(seaweed, PLACE, "2000");
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut server = Self { process, output, began_at: 0, told: Vec::new() };
        server.began_at = round_of(&server.next_line());
        server
    }

    fn next_line(&mut self) -> String {
        match self.output.next() {
            Some(line) => line.unwrap(),
            None => panic!("the server has stopped: {}", self.wait_for_end()),
        }
    }

    /// Returns while the item has left the seller, and is on its way to the buyer.
    fn play_into_a_trade(&mut self) {
        while self.told.len() < 3 || !self.told.last().unwrap().contains("is selling") {
            let line = self.next_line();
            self.told.push(line);
        }
    }

    /// Returns its error.
    fn wait_for_end(&mut self) -> String {
        self.told.extend(self.output.by_ref().map(Result::unwrap));
        let mut error = String::new();
        self.process.stderr.as_mut().unwrap().read_to_string(&mut error).unwrap();
        error
    }

    fn last_told(&self) -> usize {
        round_of(self.told.last().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Checks that each item exists once, and returns the round and where they are.
#[track_caller]
fn audit(seaweed: &Seaweed, place: &str) -> Vec<String> {
    let lines = output_of(command(seaweed, place, "items"));
    let items = lines[1..].iter().map(|line| line.split(' ').next().unwrap().parse().unwrap());
    assert_eq!(Vec::<usize>::from_iter(items), Vec::from_iter(0..ITEMS), "{lines:#?}");
    lines
}

pub fn no_item_is_lost_or_doubled_when_servers_are_killed_or_replaced(seaweed: &Seaweed) {
    let mut told = Vec::new();
    let mut server = Server::start(seaweed);
    // The delays spread the kills over the requests of the save that delivers the item.
    for delay in [Some(0), Some(8), None, Some(16), Some(24), None, Some(40)] {
        server.play_into_a_trade();
        if let Some(millis) = delay {
            std::thread::sleep(Duration::from_millis(millis));
            server.process.kill().unwrap();
            server.wait_for_end();
            audit(seaweed, PLACE);
        }
        let next = Server::start(seaweed);
        if delay.is_none() {
            let error = server.wait_for_end();
            assert!(error.contains("another server has the saves"), "{error}");
        }
        // A round can be saved and not yet told, but never the reverse.
        assert!([0, 1].map(|more| server.last_told() + more).contains(&next.began_at));
        told.append(&mut server.told);
        server = next;
    }
    drop(server);

    // All of that has made no difference to a server on a folder that nothing disturbed.
    let survived = audit(seaweed, PLACE);
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    let undisturbed = output_of(command(seaweed, folder, &round_of(&survived[0]).to_string()));
    assert_eq!(survived, audit(seaweed, folder));
    assert!(told.is_sorted_by(|a, b| round_of(a) < round_of(b)), "{told:#?}");
    for line in &told {
        assert_eq!(*line, undisturbed[round_of(line)]);
    }
}

/// Shows that the store's conditions also hold for requests that arrive together.
pub fn racing_servers_lose_no_write(seaweed: &Seaweed) {
    let open = || ObjectStorage::new(seaweed.provider("race", SECRET));
    let write_until_replaced = |name: usize| {
        let (storage, mut written) = (open(), Vec::new());
        for count in 0..5 {
            let key = format!("{name}-{count}");
            match block_on(storage.write(&key, key.clone().into(), Expect::Absent)) {
                Ok(()) => written.push(key),
                Err(error) => assert_eq!(error.kind(), ErrorKind::TakenOver, "{error}"),
            }
        }
        written
    };
    let written = std::thread::scope(|scope| {
        let writers = [0, 1, 2, 3].map(|name| scope.spawn(move || write_until_replaced(name)));
        writers.map(|writer| writer.join().unwrap()).concat()
    });
    assert!(written.len() >= 5);
    let last = open();
    for key in written {
        assert_eq!(block_on(last.read(&key)).unwrap().unwrap().bytes, key);
    }
}
