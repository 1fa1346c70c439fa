//! `make demo`: Lockstep at work on real clusters, until Ctrl-C.

mod stage;
mod story;

use std::time::Duration;

use stage::Stage;
use tokio::{signal, time::sleep};

#[tokio::main]
async fn main() {
    let show = async {
        let stage = Stage::set_up().await;
        story::tell(&stage).await;
        while stage.daemon.process().exit_status().is_none() {
            sleep(Duration::from_secs(1)).await;
        }
        panic!("the daemon has stopped");
    };
    // Whichever ends first drops the stage, which stops every server.
    tokio::select! {
        () = show => {}
        _ = signal::ctrl_c() => println!("\nStopped."),
    }
}
