//! An HTTP service that runs for as long as the run does.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::process::{self, Child, GLANCE, Output, Program, ending};

const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub struct Service {
    child: Mutex<Child>,
}

fn is_listening(port: u16) -> bool {
    let loopback = [
        SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        SocketAddr::from((Ipv6Addr::LOCALHOST, port)),
    ];
    TcpStream::connect(&loopback[..]).is_ok()
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
        .local_addr()?
        .port())
}

impl Service {
    /// Starts the service, and returns once it accepts connections.
    pub fn start(program: &Program, port: u16, limit: Duration) -> Result<Self> {
        if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err() {
            bail!(
                "port {port} is taken, so the tasks would reach another service. \
                 Stop that one, or leave `port` out and listen on $PORT"
            );
        }
        let service = Service {
            child: Mutex::new(program.start(Output::Logged)?),
        };
        let started = Instant::now();
        while !is_listening(port) && !process::is_interrupted() {
            if let Some(end) = service.how_it_ended() {
                bail!(end);
            }
            if started.elapsed() > limit {
                bail!(
                    "the service did not listen on port {port} within {} s. \
                     Make it listen on $PORT, or set `port`. Its log ends:\n{}",
                    limit.as_secs_f64(),
                    ending(&service.log(), 15)
                );
            }
            std::thread::sleep(GLANCE);
        }
        Ok(service)
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn log(&self) -> String {
        self.child().log.text()
    }

    /// Says how the service ended, once it has.
    pub fn how_it_ended(&self) -> Option<String> {
        let status = self.child().status()?;
        // Its last words may still be in the pipe.
        std::thread::sleep(GLANCE);
        Some(format!(
            "the service ended ({status}). `serve` must stay in the foreground. Its log ends:\n{}",
            ending(&self.log(), 15)
        ))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child().terminate(TIME_TO_STOP);
    }
}
