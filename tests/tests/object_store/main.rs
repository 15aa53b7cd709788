//! The object store provider and storage, against servers that the tests start on loopback.
//!
//! Every client is given its credentials, or it would look for them on the network.

mod bucket;
mod example;
mod mock;
mod quirks;
mod seaweed;
mod secrets;
mod two_clients;
mod two_servers;

use save_hecs::cloud::object_store::aws::AmazonS3Builder;

fn s3(port: u16, key_id: &str, secret: &str) -> AmazonS3Builder {
    AmazonS3Builder::new()
        .with_endpoint(format!("http://127.0.0.1:{port}"))
        .with_allow_http(true)
        .with_region("us-east-1")
        .with_bucket_name("saves")
        .with_access_key_id(key_id)
        .with_secret_access_key(secret)
}

/// These share one SeaweedFS, which takes longer to start than they do to run.
#[test]
fn a_real_server_serves_wrong_clocks_and_rival_game_servers() {
    let seaweed = seaweed::Seaweed::start();
    quirks::a_device_whose_clock_is_wrong_signs_by_the_servers(&seaweed);
    example::racing_servers_lose_no_write(&seaweed);
    example::no_item_is_lost_or_doubled_when_servers_are_killed_or_replaced(&seaweed);
}
