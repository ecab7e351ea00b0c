//! A relay on loopback that stands for a slow or distant network.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use kube::Config;

#[derive(Clone, Copy)]
pub struct Quality {
    /// For each connection, in each direction.
    pub bits_per_second: f64,
    /// There and back.
    pub delay: Duration,
}

pub const UNLIMITED: Quality = Quality {
    bits_per_second: f64::INFINITY,
    delay: Duration::ZERO,
};

pub struct Link {
    pub url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    received: AtomicUsize,
    /// The clients' connections. No other is made while this is locked.
    open: Mutex<Vec<TcpStream>>,
}

impl Link {
    /// A link to the config's server.
    pub fn to(server: &Config, quality: Quality) -> Result<Self> {
        let upstream = server
            .cluster_url
            .authority()
            .context("the server has no address")?
            .to_string();
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let link = Self {
            url: format!("https://{}", listener.local_addr()?),
            state: Arc::default(),
        };
        let state = link.state.clone();
        thread::spawn(move || -> io::Result<()> {
            for client in listener.incoming() {
                let client = client?;
                state
                    .open
                    .lock()
                    .expect("nothing panics under it")
                    .push(client.try_clone()?);
                let server = TcpStream::connect(&upstream)?;
                // TCP's handshake takes a round trip, and on loopback none.
                let connected = Instant::now() + quality.delay;
                carry(
                    client.try_clone()?,
                    server.try_clone()?,
                    quality,
                    connected,
                    Arc::default(),
                )?;
                carry(server, client, quality, connected, state.clone())?;
            }
            Ok(())
        });
        Ok(link)
    }

    /// How many bytes have come from the server since this was last asked.
    pub fn take_received(&self) -> usize {
        self.state.received.swap(0, Ordering::Relaxed)
    }

    /// How many connections have been made since the last cut.
    pub fn connections(&self) -> usize {
        self.state
            .open
            .lock()
            .expect("nothing panics under it")
            .len()
    }

    /// Breaks all connections, and keeps new ones waiting until the result is dropped.
    pub fn cut(&self) -> impl Drop {
        let mut open = self.state.open.lock().expect("nothing panics under it");
        for client in open.drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
        open
    }
}

/// Copies one direction. Each piece arrives once those before it have been sent, and it has travelled.
fn carry(
    mut from: TcpStream,
    mut to: TcpStream,
    quality: Quality,
    connected: Instant,
    state: Arc<State>,
) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (send, pieces) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        let mut is_free_at = connected;
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            state.received.fetch_add(length, Ordering::Relaxed);
            is_free_at = is_free_at.max(Instant::now())
                + Duration::from_secs_f64(length as f64 * 8.0 / quality.bits_per_second);
            if send
                .send((is_free_at + quality.delay / 2, buffer[..length].to_vec()))
                .is_err()
            {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (arrival, piece) in pieces {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            if to.write_all(&piece).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
