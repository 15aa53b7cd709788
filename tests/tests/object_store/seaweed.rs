//! A SeaweedFS server in a temporary folder. `weed` must be on the `PATH`.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use save_hecs::cloud::{ObjectStoreProvider, Provider};
use save_hecs::store::block_on;

pub const KEY_ID: &str = "test-key-id";
pub const SECRET: &str = "test-secret";
const SERVICES: [&str; 4] = ["s3", "master", "volume", "filer"];

pub struct Seaweed {
    folder: tempfile::TempDir,
    /// HTTP and gRPC, for each of `SERVICES`.
    ports: [[u16; 2]; 4],
    process: Option<Child>,
}

/// A port that is free, and stays so until SeaweedFS has started or restarted on it. One that the
/// system chose could be given to a mock server meanwhile, so these lie below those that it gives out.
fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Two runs of the tests on one machine begin at different ports.
    let first = 10_000 + std::process::id() % 200 * 100;
    for _ in 0..100 {
        let port = u16::try_from(first + TRIED.fetch_add(1, Ordering::Relaxed)).unwrap();
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
    panic!("no port from {first} on is free");
}

impl Seaweed {
    pub fn start() -> Self {
        let ports = SERVICES.map(|_| [free_port(), free_port()]);
        let mut server = Self { folder: tempfile::tempdir().unwrap(), ports, process: None };
        server.resume(|provider| block_on(provider.upload("probe", "probe".into())).is_ok());
        server
    }

    pub fn provider(&self, folder: &str, secret: &str) -> ObjectStoreProvider {
        ObjectStoreProvider::s3(crate::s3(self.port(), KEY_ID, secret), folder).unwrap()
    }

    pub fn port(&self) -> u16 {
        self.ports[0][0]
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Starts it again on the same data and ports.
    pub fn restart(&mut self) {
        self.resume(|provider| block_on(provider.download("probe")).is_ok_and(|it| it.is_some()));
    }

    fn resume(&mut self, works: impl Fn(&ObjectStoreProvider) -> bool) {
        let log = self.folder.path().join("log");
        let mut command = Command::new("weed");
        command
            .args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"])
            .args(["-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-volume.max=32"])
            .args(["-s3.port.iceberg=0", "-volume.minFreeSpace=0"])
            .envs([("AWS_ACCESS_KEY_ID", KEY_ID), ("AWS_SECRET_ACCESS_KEY", SECRET)])
            .current_dir(self.folder.path())
            .stderr(File::create(&log).unwrap());
        for (service, [http, grpc]) in SERVICES.iter().zip(self.ports) {
            command
                .args([format!("-{service}.port={http}"), format!("-{service}.port.grpc={grpc}")]);
        }
        self.process = Some(command.spawn().expect("`weed` is on the PATH"));

        let (provider, began) = (self.provider("health", SECRET), Instant::now());
        while !works(&provider) {
            let is_late = began.elapsed() > Duration::from_secs(120);
            assert!(!is_late, "no answer:\n{}", std::fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.kill();
    }
}
