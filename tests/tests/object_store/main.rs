//! The object store provider, against servers that the tests start on loopback.
//!
//! Every client is given its credentials, or it would look for them on the network.

mod mock;
mod quirks;
mod seaweed;
mod secrets;
mod two_clients;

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
