//! A child's output, read in a way that can be given up. A daemon that inherits the pipe never closes it.

use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Weak};

use tokio::net::unix::pipe::Receiver;
use tokio::runtime::{Builder, Runtime};

use super::interrupt::GLANCE;

/// This many pipes are drained after their child has gone, so that a daemon which all conversations share can go on
/// printing. The rest are closed, as each takes a file descriptor and a thread.
const MOST_ORPHANS: usize = 32;
static ORPHANS: AtomicUsize = AtomicUsize::new(0);

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build()
});

/// The reading end of a child's standard output or error.
pub struct Pipe {
    receiver: Receiver,
    runtime: &'static Runtime,
    /// It is alive for as long as the child is.
    child: Weak<()>,
    is_orphan: bool,
}

impl Pipe {
    pub fn new(pipe: impl Into<OwnedFd>, child: Weak<()>) -> io::Result<Self> {
        let runtime = RUNTIME.as_ref().map_err(|error| error.kind())?;
        let _inside = runtime.enter();
        Ok(Pipe {
            receiver: Receiver::from_owned_fd(pipe.into())?,
            runtime,
            child,
            is_orphan: false,
        })
    }

    fn is_given_up(&mut self) -> bool {
        if self.is_orphan || self.child.strong_count() > 0 {
            return false;
        }
        self.is_orphan = true;
        ORPHANS.fetch_add(1, Relaxed) >= MOST_ORPHANS
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.is_given_up() {
                return Err(ErrorKind::BrokenPipe.into());
            }
            match self.receiver.try_read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            let wait = async { tokio::time::timeout(GLANCE, self.receiver.readable()).await };
            if let Ok(readable) = self.runtime.block_on(wait) {
                readable?;
            }
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        if self.is_orphan {
            ORPHANS.fetch_sub(1, Relaxed);
        }
    }
}
