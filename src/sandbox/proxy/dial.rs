//! Connecting to a host that has several addresses, of which some may never answer.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use super::PATIENCE;

/// How long one address has to itself before the next is tried beside it, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);

/// The first connection that any of the addresses accepts.
pub fn connect(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let (report, outcomes) = channel();
    let mut failure = io::Error::other("the name has no address");
    for address in in_turns(addresses) {
        let report = report.clone();
        let attempt = move || drop(report.send(TcpStream::connect_timeout(&address, PATIENCE)));
        thread::Builder::new().spawn(attempt)?;
        match outcomes.recv_timeout(HEAD_START) {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => failure = error,
            Err(_) => {}
        }
    }
    drop(report);
    for outcome in outcomes {
        match outcome {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// IPv4 and IPv6 by turns, so that a family with no route costs one head start.
fn in_turns(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let mut counts = [0, 0];
    let mut ranked = Vec::from_iter(addresses.into_iter().map(|address| {
        let count = &mut counts[usize::from(address.is_ipv4())];
        *count += 1;
        (*count, address)
    }));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, address)| address).collect()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn an_address_that_does_not_answer_is_overtaken() {
        let [full, open] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = [&full, &open].map(|it| it.local_addr().unwrap());
        // Once its queue is full, a listener drops what arrives.
        nix::sys::socket::listen(&full, nix::sys::socket::Backlog::new(1).unwrap()).unwrap();
        let try_once = |_| TcpStream::connect_timeout(&addresses[0], HEAD_START).ok();
        let queued = Vec::from_iter((0..8).map_while(try_once));
        assert!(queued.len() < 8);

        thread::scope(|scope| {
            let dialled = scope.spawn(|| connect(addresses.to_vec()).unwrap().peer_addr().unwrap());
            // If the first address were still the only one in play, making room would let it win.
            thread::sleep(HEAD_START * 8);
            queued.iter().for_each(|_| drop(full.accept()));
            assert_eq!(dialled.join().unwrap(), addresses[1]);
        });
    }
}
